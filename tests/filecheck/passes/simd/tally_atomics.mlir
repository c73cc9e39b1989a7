// RUN: cubelet-opt %s -p simd-tally-atomics | filecheck %s

!out = !variable.array<?xi32, output>

// CHECK-LABEL: simd.func @counts
// CHECK-NEXT:    %[[OWN:\w+]], %[[OPEN:\w+]] = simd.tally add %bins : {{.*}} -> !variable.array<4096xi32, shared>
// CHECK-NEXT:    scf.if %[[OPEN]] {
// CHECK-NEXT:      simd.atomic sub %[[OWN]][%i]
// CHECK-NEXT:    } else {
// CHECK-NEXT:      simd.atomic sub %bins[%i]
simd.func @counts(%bins: !out, %i: i64, %n: i32) cube_dim [1] {
  %old = simd.atomic sub %bins[%i] (%n : i32) : !out -> i32
  simd.return
}

// An old value that is used, a load, and a second kind of update each see the order of updates.
// CHECK-LABEL: simd.func @observed
// CHECK-NOT:     simd.tally
simd.func @observed(%a: !out, %b: !out, %c: !out, %i: i64) cube_dim [1] {
  %n = simd.load %b[%i] : !out -> i32
  %ticket = simd.atomic add %a[%i] (%n : i32) : !out -> i32
  %0 = simd.atomic add %b[%i] (%ticket : i32) : !out -> i32
  %1 = simd.atomic add %c[%i] (%n : i32) : !out -> i32
  %2 = simd.atomic max %c[%i] (%n : i32) : !out -> i32
  simd.return
}
