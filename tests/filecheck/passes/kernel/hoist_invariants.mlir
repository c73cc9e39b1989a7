// RUN: cubelet-opt %s -p kernel-hoist-invariants | filecheck %s

// CHECK-LABEL: kernel.func @counted
// CHECK:         %[[ENTERS:\w+]] = kernel.binary lt %start, %stop
// CHECK-NEXT:    scf.if %[[ENTERS]] {
// CHECK:           %[[FIRST:\w+]] = kernel.binary add %start, %shift
// CHECK-NEXT:      kernel.check_index %[[FIRST]], %n in "ramp"
// CHECK:           kernel.assert %{{\w+}} else index "index {} is out of bounds for ramp with extent {}" (%n, %n :
// CHECK-NEXT:      kernel.check_index %shift, %n in "invariant"
// CHECK:         scf.while
// CHECK-NOT:       "{{ramp|invariant}}"
// CHECK:           kernel.check_index %square, %n in "other"
kernel.func @counted(%start: i64, %stop: i64, %shift: i64, %n: i64) cube_dim [1] {
  %one = variable.constant_scalar 1 : i64
  %last = scf.while (%i = %start) : (i64) -> i64 {
    %go = kernel.binary lt %i, %stop : i64
    scf.condition(%go) %i : i64
  } do {
  ^body(%i: i64):
    %shifted = kernel.binary add %i, %shift : i64
    kernel.check_index %shifted, %n in "ramp"
    kernel.check_index %shift, %n in "invariant"
    %square = kernel.binary mul %i, %i : i64
    kernel.check_index %square, %n in "other"
    %next = kernel.binary add %i, %one : i64
    scf.yield %next : i64
  }
  kernel.return
}
