// RUN: cubelet-opt %s -p kernel-resolve-divergence | filecheck %s

// Nothing is needed under a uniform condition, or where the other units go to their end.
// CHECK-LABEL: kernel.func @in_step
// CHECK-NOT:     scf.while
kernel.func @in_step(%c: i1, %n: i64) cube_dim [8] {
  %t = variable.unit_pos_x
  scf.if %c {
    kernel.local_barrier
  }
  %inside = kernel.binary lt %t, %n : i64
  scf.if %inside {
    kernel.local_barrier
  }
  kernel.return
}

// CHECK-LABEL: kernel.func @two_barriers
// CHECK:         scf.while
// CHECK:           variable.atomic max
// CHECK-NEXT:      kernel.local_barrier
// CHECK:           "divergent barriers: this unit waits here, and others at {:label}"
// CHECK-SAME:      labels ["", "line 28", "line 30"]
kernel.func @two_barriers(%n: i64) cube_dim [8] {
  %t = variable.unit_pos_x
  %low = kernel.binary lt %t, %n : i64
  scf.if %low {
    kernel.local_barrier
  } else {
    kernel.local_barrier
  }
  kernel.return
}

// A spin loop makes one attempt in each round of the cube.
// CHECK-LABEL: kernel.func @spins
// CHECK:         scf.while
// CHECK:           variable.atomic swap
// CHECK:           variable.atomic max
// CHECK-NEXT:      kernel.local_barrier
kernel.func @spins(%lock: !variable.array<?xi32, output>, %i: i64) cube_dim [8] {
  %one = variable.constant_scalar 1 : i32
  scf.while () : () -> () {
    %old = variable.atomic swap %lock[%i] flat (%one : i32) : !variable.array<?xi32, output> -> i32
    %held = kernel.binary eq %old, %one : i32
    scf.condition(%held)
  } do {
    scf.yield
  }
  kernel.return
}
