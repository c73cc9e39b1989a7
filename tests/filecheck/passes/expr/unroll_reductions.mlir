// RUN: cubelet-opt %s -p expr-unroll-reductions | filecheck %s

// CHECK-LABEL: @pairs
// CHECK-NEXT: %[[FIRST:\w+]] = expr.node view(%x) {at = [d0, 0]
// CHECK-NEXT: %[[SECOND:\w+]] = expr.node view(%x) {at = [d0, 1]
// CHECK-NEXT: expr.node max(%[[FIRST]], %[[SECOND]])
// CHECK-NEXT: expr.node reduce(%x) {axes = [0], kind = "max"}
ssa.func @pairs(%x: !ssa.tensor<f32[n, 2]>) {
  %rows = expr.node reduce(%x) {kind = "max", axes = [1]} : !ssa.tensor<f32[n]>
  %columns = expr.node reduce(%x) {kind = "max", axes = [0]} : !ssa.tensor<f32[2]>
  ssa.return %rows, %columns
}
