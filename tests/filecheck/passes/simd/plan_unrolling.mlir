// RUN: cubelet-opt %s -p 'simd-plan-unrolling{cpu=x86-64-v3}' | filecheck %s

// Only the first loop has a known number of rounds, and 6 is its largest divisor up to 8.
// CHECK:     } attributes {unroll = 6 : i64}
// CHECK-NOT: unroll
simd.func @loops(%y: !variable.array<?xi64, output>, %n: i64) cube_dim [1] {
  %zero = simd.constant 0 : i64
  %one = simd.constant 1 : i64
  %twelve = simd.constant 12 : i64
  %known = scf.while (%i = %zero) : (i64) -> i64 {
    %go = simd.compute lt %i, %twelve : i64
    scf.condition(%go) %i : i64
  } do {
  ^body(%i: i64):
    simd.store %y[%i], %i : !variable.array<?xi64, output>, i64
    %next = simd.compute add %i, %one : i64
    scf.yield %next : i64
  }
  %unknown = scf.while (%i = %zero) : (i64) -> i64 {
    %go = simd.compute lt %i, %n : i64
    scf.condition(%go) %i : i64
  } do {
  ^body(%i: i64):
    simd.store %y[%i], %i : !variable.array<?xi64, output>, i64
    %next = simd.compute add %i, %one : i64
    scf.yield %next : i64
  }
  simd.return
}
