// RUN: cubelet-opt %s -p 'kernel-choose-lanes{cpu=x86-64-v3}' | filecheck %s
// RUN: cubelet-opt %s -p 'kernel-choose-lanes{cpu=x86-64-v4}' | filecheck %s --check-prefix=WIDE

!floats = !variable.array<?xf32, output>
!indices = !variable.array<?xi64, input>

kernel.func @blocks(%a: !floats, %next: !indices) cube_dim [16, 16] {
  %pitch = variable.constant_scalar 17 : i64
  // CHECK: to [16, 16, 1] lanes [16, 2, 1]
  // WIDE:  to [16, 16, 1] lanes [16, 4, 1]
  kernel.units [0, 0, 0] to [16, 16, 1] {
    %x = variable.unit_pos_x
    %v = variable.read %a[%x] flat : !floats -> f32
    variable.write %a[%x] flat, %v : !floats, f32
  }
  // Memory runs along y, so the block is square.
  // CHECK: to [16, 16, 1] lanes [8, 8, 1]
  kernel.units [0, 0, 0] to [16, 16, 1] {
    %x = variable.unit_pos_x
    %y = variable.unit_pos_y
    %row = kernel.binary mul %x, %pitch : i64
    %at = kernel.binary add %row, %y : i64
    %v = variable.read %a[%at] flat : !floats -> f32
    variable.write %a[%x] flat, %v : !floats, f32
  }
  // Chasing pointers gains nothing from vectors.
  // CHECK: to [16, 16, 1] lanes [1, 1, 1]
  kernel.units [0, 0, 0] to [16, 16, 1] {
    %x = variable.unit_pos_x
    %end = scf.while (%i = %x) : (i64) -> i64 {
      %go = kernel.binary lt %i, %pitch : i64
      scf.condition(%go) %i : i64
    } do {
    ^body(%i: i64):
      %following = variable.read %next[%i] flat : !indices -> i64
      scf.yield %following : i64
    }
  }
  kernel.return
}
