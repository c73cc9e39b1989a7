// RUN: cubelet-opt %s -p kernel-to-variable,kernel-remove-exits,variable-locals-to-ssa,kernel-simplify | filecheck %s
// RUN: %run-both %s --count 1 y=zeros:4 | filecheck %s --check-prefix=RESULT

// Each unit waits in another round of the loop, but at the same barrier.
// CHECK-COUNT-2: kernel.local_barrier copy_of 1
// RESULT: y = [0, 1, 0, 1]
kernel.func @staggered(%y: !variable.array<?xi64, output>) cube_dim [4] {
  %zero = variable.constant_scalar 0 : i64
  %one = variable.constant_scalar 1 : i64
  %two = variable.constant_scalar 2 : i64
  %t = variable.unit_pos_x
  %own = kernel.binary and %t, %one : i64
  kernel.loop %round = %zero to %two step %one {
    %waits = kernel.binary eq %round, %own : i64
    kernel.if %waits {
      kernel.local_barrier
      variable.write %y[%t], %round : !variable.array<?xi64, output>, i64
      kernel.end_if
    }
    kernel.end_loop
  }
  kernel.return
}
