// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p expr-estimate | filecheck %s

// CHECK-LABEL: @fields
ssa.func @fields(%x: !ssa.tensor<f32[n, 8]>, %w: !ssa.tensor<f32[8, 3]>, %row: !ssa.tensor<f32[3]>) {
  // CHECK-NEXT: exp(%x) {{.*}} memory 32*n cost 160*n in_place
  %e = expr.node exp(%x) : !ssa.tensor<f32[n, 8]>
  // CHECK-NEXT: matmul(%e, %w) {{.*}} memory 12*n cost 24*n{{$}}
  %p = expr.node matmul(%e, %w) : !ssa.tensor<f32[n, 3]>
  // The product is spent, so only the patch is written. A parameter is not ours to overwrite.
  // CHECK-NEXT: update(%p, %row) {{.*}} memory 12*n cost 3 in_place
  %q = expr.node update(%p, %row) {at = [0, d0]} : !ssa.tensor<f32[n, 3]>
  // CHECK-NEXT: update(%w, %row) {{.*}} memory 96 cost 24{{$}}
  %r = expr.node update(%w, %row) {at = [0, d0]} : !ssa.tensor<f32[8, 3]>
  // CHECK-NEXT: neg(%x) {{.*}} memory 1 cost 99{{$}}
  %stated = expr.node neg(%x) : !ssa.tensor<f32[n, 8]> memory 1 cost 99
  ssa.return %q, %r
}

// -----
ssa.func @elsewhere(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the device "cuda:0" is not available}}
  %y = expr.node neg(%x) : !ssa.tensor<f32[4]> on "cuda:0"
  ssa.return %y
}
