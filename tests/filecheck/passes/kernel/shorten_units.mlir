// RUN: cubelet-opt %s -p kernel-shorten-units,kernel-simplify | filecheck %s

!out = !variable.array<?xi64, output>

// CHECK-LABEL: kernel.func @guards
kernel.func @guards(%y: !out) cube_dim [256] {
  %c40 = variable.constant_scalar 40 : i64
  // CHECK:      kernel.units [0, 0, 0] to [40, 1, 1] {
  // CHECK-NOT:    scf.if
  kernel.units [0, 0, 0] to [256, 1, 1] {
    %t = variable.unit_pos_x
    %low = kernel.binary lt %t, %c40 : i64
    scf.if %low {
      variable.write %y[%t] flat, %t : !out, i64
    }
  }
  // All units have work here, so the piece is cut around the vector in which the guard changes.
  // CHECK:      kernel.units [0, 0, 0] to [32, 1, 1] {
  // CHECK-NOT:    scf.if
  // CHECK:      kernel.units [32, 0, 0] to [64, 1, 1] {
  // CHECK:        scf.if
  // CHECK:      kernel.units [64, 0, 0] to [256, 1, 1] {
  // CHECK-NOT:    scf.if
  kernel.units [0, 0, 0] to [256, 1, 1] {
    %t = variable.unit_pos_x
    %low = kernel.binary lt %t, %c40 : i64
    scf.if %low {
      variable.write %y[%t] flat, %t : !out, i64
    } else {
      variable.write %y[%t] flat, %c40 : !out, i64
    }
  }
  // CHECK:      kernel.units [0, 0, 0] to [1, 1, 1] {
  kernel.units [0, 0, 0] to [256, 1, 1] {
    variable.write %y[%c40] flat, %c40 : !out, i64
  }
  kernel.return
}
