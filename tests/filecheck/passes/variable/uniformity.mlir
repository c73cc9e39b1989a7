// RUN: cubelet-opt %s -p variable-annotate-uniformity | filecheck %s

!in = !variable.array<?xi64, input>

kernel.func @analysis(%x: !in) cube_dim [8] {
  // CHECK:      %t = variable.unit_pos_x {varying}
  // CHECK-NEXT: %c = variable.cube_pos_x{{$}}
  // CHECK-NEXT: %same = variable.read %x[%c] flat :
  // CHECK-NEXT: %own = variable.read %x[%t] flat {varying}
  %t = variable.unit_pos_x
  %c = variable.cube_pos_x
  %same = variable.read %x[%c] flat : !in -> i64
  %own = variable.read %x[%t] flat : !in -> i64
  // The counter is the same in all units that are still in the loop, but not after it.
  // CHECK:      %next = kernel.binary add %{{\w+}}, %same : i64
  // CHECK:      } attributes {varying, divergent}
  %last = scf.while (%i = %c) : (i64) -> i64 {
    %go = kernel.binary lt %i, %own : i64
    scf.condition(%go) %i : i64
  } do {
  ^body(%i: i64):
    %next = kernel.binary add %i, %same : i64
    scf.yield %next : i64
  }
  kernel.return
}
