// RUN: cubelet-opt %s -p expr-split-reductions | filecheck %s

// CHECK-LABEL: @everything
// CHECK-NEXT: %[[PARTS:\w+]] = expr.node partial_reduce(%x) {axes = [0], kind = "max", run = 16384}
// CHECK-NEXT: expr.node reduce(%[[PARTS]]) {axes = [0], kind = "max"} : !ssa.tensor<f32[]>
ssa.func @everything(%x: !ssa.tensor<f32[n]>) {
  %y = expr.node reduce(%x) {kind = "max", axes = [0]} : !ssa.tensor<f32[]>
  ssa.return %y
}

// CHECK-LABEL: @few_columns_but_many_rows
// CHECK-NEXT: partial_reduce(%x) {axes = [0], kind = "add", run = 4096} : !ssa.tensor<f32[245, 4]>
// CHECK-NEXT: reduce(
// CHECK-NEXT: expr.node reduce(%x) {axes = [1], kind = "add"}
ssa.func @few_columns_but_many_rows(%x: !ssa.tensor<f32[1000000, 4]>) {
  %columns = expr.node reduce(%x) {kind = "add", axes = [0]} : !ssa.tensor<f32[4]>
  %rows = expr.node reduce(%x) {kind = "add", axes = [1]} : !ssa.tensor<f32[1000000]>
  ssa.return %columns, %rows
}

// CHECK-LABEL: @search
// CHECK-NEXT: %[[PARTS:\w+]] = expr.node partial_reduce(%x) {axes = [0], kind = "min", run = 4096}
// CHECK-NEXT: arg_reduce(%[[PARTS]])
// CHECK:      %[[PART:\w+]] = expr.node gather(%x, {{.*}}) : !ssa.tensor<f32[4096]>
// CHECK-NEXT: arg_reduce(%[[PART]])
ssa.func @search(%x: !ssa.tensor<f32[1000000]>) {
  %y = expr.node arg_reduce(%x) {kind = "min", axis = 0} : !ssa.tensor<i64[]>
  ssa.return %y
}
