// RUN: cubelet-opt %s -p kernel-peel-interior,kernel-simplify | filecheck %s

!out = !variable.array<?xf32, output>

// CHECK-LABEL: kernel.func @fill
// CHECK:         %[[LAST:\w+]] = kernel.binary add %first
// CHECK-NEXT:    %[[GUARD:\w+]] = kernel.binary lt %[[LAST]], %n
// CHECK-NEXT:    %[[BOUND:\w+]] = kernel.binary lt %[[LAST]], %length
// CHECK-NEXT:    %[[INTERIOR:\w+]] = kernel.binary and %[[GUARD]], %[[BOUND]]
// CHECK-NEXT:    scf.if %[[INTERIOR]] {
// CHECK-NEXT:      kernel.units [0, 0, 0] to [64, 1, 1] lanes [32, 1, 1] {
// CHECK-NOT:         {{scf.if|check_index}}
// CHECK:             variable.write
// CHECK:         } else {
// CHECK-NEXT:      kernel.units [0, 0, 0] to [64, 1, 1] lanes [16, 1, 1] {
// CHECK:             scf.if
// CHECK-NEXT:          kernel.check_index
kernel.func @fill(%y: !out, %n: i64, %v: f32) cube_dim [64] {
  %size = variable.constant_scalar 64 : i64
  %c = variable.cube_pos_x
  %first = kernel.binary mul %c, %size : i64
  %length = variable.shape %y, 0 : !out
  kernel.units [0, 0, 0] to [64, 1, 1] lanes [32, 1, 1] {
    %t = variable.unit_pos_x
    %i = kernel.binary add %first, %t : i64
    %inside = kernel.binary lt %i, %n : i64
    scf.if %inside {
      kernel.check_index %i, %length in "'y'"
      variable.write %y[%i] flat, %v : !out, f32
    }
  }
  kernel.return
}
