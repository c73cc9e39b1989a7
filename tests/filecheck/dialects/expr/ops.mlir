// RUN: %roundtrip

// CHECK-LABEL: @nodes
ssa.func @nodes(%x: !ssa.tensor<f32[n, m]>) {
  // CHECK-NEXT: expr.node exp(%x) : !ssa.tensor<f32[n, m]> on "cpu" memory 4*m*n cost 20*m*n in_place
  %e = expr.node exp(%x) : !ssa.tensor<f32[n, m]> on "cpu" memory 4*n*m cost 20*n*m in_place
  // CHECK-NEXT: expr.node view(%e) {at = [d1, d0]} : !ssa.tensor<f32[m, n]>
  %t = expr.node view(%e) {at = [d1, d0]} : !ssa.tensor<f32[m, n]>
  // CHECK-NEXT: expr.node cast(%t) : !ssa.tensor<f16[m, n]> metadata {cut = "why", order = [1, 0]}
  %h = expr.node cast(%t) : !ssa.tensor<f16[m, n]> metadata {order = [1, 0], cut = "why"}
  // CHECK-NEXT: expr.node pack(%h) {purpose = "rows"}
  %p = expr.node pack(%h) {purpose = "rows"} : !ssa.tensor<f16[m, n]>
  // CHECK-NEXT: expr.node partial_reduce(%x) {axes = [0], kind = "add", run = 64} : !ssa.tensor<f32[floor_div(n + 63, 64), m]>
  %s = expr.node partial_reduce(%x) {kind = "add", axes = [0], run = 64} : !ssa.tensor<f32[floor_div(n + 63, 64), m]>
  ssa.return %s
}

// CHECK-LABEL: @groups
ssa.func @groups(%x: !ssa.tensor<f32[n, 4]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[4]>
  // CHECK: %packed = expr.group ahead rows 4 (%v = %w) {
  %packed = expr.group ahead rows 4 (%v = %w) {
    %p = expr.node pack(%v) {purpose = "panels"} : !ssa.tensor<f32[4]> metadata {place = "memory"}
    expr.yield %p
  }
  // CHECK: %sums, %negated = expr.group rows n (%a = %x) {
  %sums, %negated = expr.group rows n (%a = %x) {
    %s = expr.node reduce(%a) {kind = "add", axes = [1]} : !ssa.tensor<f32[n]> metadata {place = "memory", slot = 0}
    %g = expr.node neg(%a) : !ssa.tensor<f32[n, 4]> metadata {place = "memory", into = 0}
    // CHECK: expr.yield %s, %g
    expr.yield %s, %g
  }
  ssa.return %negated
}
