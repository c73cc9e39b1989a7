// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p 'lower-to-kernel{cpu=x86-64-v3}' | filecheck %s

// Two equal groups are one kernel, whose cube is a subcube of two vectors.
// CHECK:      kernel.func @[[KERNEL:matmul.0]]({{.*}}) cube_dim [16, 1, 1] subcube_dim 16 lockstep unchecked
// CHECK:        variable.matrix : !variable.matrix<accumulator, 1x16x1xf32, row_major>
// CHECK:        kernel.loop
// CHECK:          variable.matrix_execute
// CHECK-NOT:  kernel.func
// CHECK:      func.func @layers(%x: !variable.array<?x?xf32, input>, %w: !variable.array<?xf32, input>) -> !variable.array<?x?xf32, output>
// CHECK-SAME:   weights = [
// CHECK:        kernel.assert {{.*}} else mismatch "'x' must have the shape [12, 16], not [{}, {}]"
// CHECK:        kernel.allocate
// CHECK:        kernel.launch @[[KERNEL]]
// CHECK:        kernel.allocate
// CHECK:        kernel.launch @[[KERNEL]]
ssa.func @layers(%x: !ssa.tensor<f32[12, 16]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[16, 16]>
  %a = ssa.compute matmul(%x, %w)
  %b = ssa.compute matmul(%a, %w)
  ssa.return %b
}

// -----
// CHECK:      kernel.func @div.0({{.*}}) cube_dim
// CHECK:        variable.write {{.*}} flat streaming
// CHECK:      func.func @scalars_stay_on_the_host(
// CHECK:        kernel.unary sqrt %s : f32
// CHECK-NEXT:   kernel.binary gt
ssa.func @scalars_stay_on_the_host(%x: !ssa.tensor<f32[8000000]>, %s: !ssa.tensor<f32[]> scalar) {
  %root = ssa.compute sqrt(%s)
  %more = ssa.compute gt(%root, %s)
  %y = ssa.compute div(%x, %s)
  ssa.return %y, %more
}

// -----
// CHECK: kernel.func @copy.0({{.*}}) cube_dim [8, 8, 1]
ssa.func @transposes_in_squares(%x: !ssa.tensor<f32[n, m]>) {
  %y = ssa.compute view(%x) {at = [d1, d0]} : !ssa.tensor<f32[m, n]>
  ssa.return %y
}

// -----
ssa.func @wrong_rows(%x: !ssa.tensor<f32[6]>) {
  %y = expr.group rows 4 (%a = %x) {
    // expected-error @below {{this node cannot be cut into 4 rows}}
    %b = expr.node neg(%a) : !ssa.tensor<f32[6]> metadata {place = "memory"}
    expr.yield %b
  }
  ssa.return %y
}
