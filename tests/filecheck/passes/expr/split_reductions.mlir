// RUN: cubelet-opt %s -p expr-split-reductions | filecheck %s

// CHECK-LABEL: @everything
// CHECK-NEXT: %[[PARTS:\w+]] = expr.node partial_reduce(%x) {axes = [0], kind = "max", run = 32768}
// CHECK-NEXT: expr.node reduce(%[[PARTS]]) {axes = [0], kind = "max"} : !ssa.tensor<f32[]>
ssa.func @everything(%x: !ssa.tensor<f32[n]>) {
  %y = expr.node reduce(%x) {kind = "max", axes = [0]} : !ssa.tensor<f32[]>
  ssa.return %y
}

// CHECK-LABEL: @few_columns_but_many_rows
// CHECK-NEXT: partial_reduce(%x) {axes = [0], kind = "add", run = 8192} : !ssa.tensor<f32[123, 4]>
// CHECK-NEXT: reduce(
// CHECK-NEXT: expr.node reduce(%x) {axes = [1], kind = "add"}
ssa.func @few_columns_but_many_rows(%x: !ssa.tensor<f32[1000000, 4]>) {
  %columns = expr.node reduce(%x) {kind = "add", axes = [0]} : !ssa.tensor<f32[4]>
  %rows = expr.node reduce(%x) {kind = "add", axes = [1]} : !ssa.tensor<f32[1000000]>
  ssa.return %columns, %rows
}
