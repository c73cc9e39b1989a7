// RUN: cubelet-opt %s -p 'ssa-to-expr{cpu=x86-64-v3}' | filecheck %s

// CHECK-LABEL: @narrow_floats_widen
// CHECK-NEXT: %[[WIDE:\w+]] = expr.node cast(%x) : !ssa.tensor<f32[n]>
// CHECK-NEXT: %[[SUM:\w+]] = expr.node reduce(%[[WIDE]])
// CHECK-NEXT: expr.node cast(%[[SUM]]) : !ssa.tensor<f16[]>
ssa.func @narrow_floats_widen(%x: !ssa.tensor<f16[n]>) {
  %sum = ssa.compute reduce(%x) {kind = "add", axes = [0]}
  ssa.return %sum
}

// CHECK-LABEL: @a_batch_is_more_rows
// CHECK: %[[A:\w+]] = expr.node pack({{.*}}) {purpose = "rows"} : !ssa.tensor<f32[b*s, 8]>
// CHECK: expr.node pad({{.*}}) {high = [0, 12], low = [0, 0]}
// CHECK: expr.node pack({{.*}}) {purpose = "panels"} : !ssa.tensor<f32[2, 8, 16]>
// CHECK: expr.node matmul(%[[A]], {{.*}}) : !ssa.tensor<f32[b*s, 20]>
ssa.func @a_batch_is_more_rows(%x: !ssa.tensor<f32[b, s, 8]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[8, 20]>
  %each = ssa.compute view(%w) {at = [d1, d2]} : !ssa.tensor<f32[b, 8, 20]>
  %y = ssa.compute matmul(%x, %each)
  ssa.return %y
}

// CHECK-LABEL: @one_row_is_a_reduction
// CHECK-NOT: matmul
// CHECK: %[[TERMS:\w+]] = expr.node mul({{.*}}) : !ssa.tensor<f32[1, k, n]>
// CHECK-NEXT: expr.node reduce(%[[TERMS]]) {axes = [1], kind = "add"}
ssa.func @one_row_is_a_reduction(%x: !ssa.tensor<f32[1, k]>, %w: !ssa.tensor<f32[k, n]>) {
  %y = ssa.compute matmul(%x, %w)
  ssa.return %y
}

// CHECK-LABEL: @a_convolution_multiplies_windows
// CHECK: expr.node pack({{.*}}) {purpose = "image"} : !ssa.tensor<f32[1, 12, 8]>
// CHECK: expr.node view({{.*}}) {at = [0, d4, 2*d2 + d3]} : !ssa.tensor<f32[1, 1, 5, 3, 8]>
// CHECK: expr.node matmul({{.*}}) : !ssa.tensor<f32[5, 6]>
ssa.func @a_convolution_multiplies_windows(%x: !ssa.tensor<f32[1, 8, 10]>, %w: !ssa.tensor<f32[6, 8, 3]>) {
  %y = ssa.compute conv(%x, %w) {strides = [2], dilations = [1], low = [1], high = [1]}
  ssa.return %y
}
