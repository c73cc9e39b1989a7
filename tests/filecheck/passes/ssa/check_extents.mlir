// RUN: cubelet-opt %s -p ssa-check-extents | filecheck %s

// CHECK-LABEL: @proved
// CHECK-NOT: ssa.check
ssa.func @proved(%x: !ssa.tensor<f32[n, m]>) {
  %flipped = ssa.compute view(%x) {at = [d1, m - 1 - d0], shape = [m, n]}
  %even = ssa.compute view(%x) {at = [2 * d0, d1], shape = [floor_div(n + 1, 2), min(m, 3)]}
  %flat = ssa.compute reshape(%x) {shape = [m * n]}
  ssa.return %flipped, %even, %flat
}

// CHECK-LABEL: @open
// CHECK:      ssa.check {{.*}} else index "the positions {} to {} exceed the extent {}"
// CHECK-NEXT: %fourth = ssa.compute view
// CHECK-NEXT: %again = ssa.compute view
// CHECK:      ssa.check {{.*}} else value "cannot reshape {} elements into {}"
// CHECK-NEXT: %pairs = ssa.compute reshape
// CHECK:      ssa.check {{.*}} else value "an extent cannot be negative, but is {}"
// CHECK-NEXT: %short = ssa.compute iota
ssa.func @open(%x: !ssa.tensor<f32[n]>) {
  %fourth = ssa.compute view(%x) {at = [3], shape = []}
  %again = ssa.compute view(%x) {at = [3], shape = []}
  %pairs = ssa.compute reshape(%x) {shape = [floor_div(n, 2), 2]}
  %short = ssa.compute iota() {axis = 0, shape = [n - 9]}
  ssa.return %fourth, %again, %pairs, %short
}

// CHECK-LABEL: @promised
// CHECK-NOT: ssa.check
ssa.func @promised(%x: !ssa.tensor<f32[n]>) unchecked {
  %fourth = ssa.compute view(%x) {at = [3], shape = []}
  ssa.return %fourth
}
