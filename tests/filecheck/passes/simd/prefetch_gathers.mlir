// RUN: cubelet-opt %s -p simd-prefetch-gathers | filecheck %s
// RUN: cubelet-opt %s -t 'asm{cpu=x86-64-v3}' | filecheck %s --check-prefix ASM

!indices = !variable.array<?xi32, input>
!flags = !variable.array<?xi1, input>

// The look ahead stops at the last index. Nothing branches on the second gather.
// CHECK:      %[[LENGTH:\w+]] = variable.shape %order, 0
// CHECK:      %[[LAST:\w+]] = simd.compute sub %[[LENGTH]]
// CHECK:        %[[AHEAD:\w+]] = simd.compute min %{{\w+}}, %[[LAST]]
// CHECK-NEXT:   %[[COMING:\w+]] = simd.load %order[%[[AHEAD]]]
// CHECK-NEXT:   %[[WIDE:\w+]] = simd.compute cast %[[COMING]]
// CHECK-NEXT:   variable.prefetch %marked[%[[WIDE]]] : !variable.array<?xi1, input>
// CHECK-NOT:    variable.prefetch
// ASM:        prefetcht
simd.func @visit(%order: !indices, %marked: !flags, %n: i64) cube_dim [1] {
  %zero = simd.constant 0 : i64
  %one = simd.constant 1 : i64
  %end = scf.while (%i = %zero) : (i64) -> i64 {
    %go = simd.compute lt %i, %n : i64
    scf.condition(%go) %i : i64
  } do {
  ^body(%i: i64):
    %narrow = simd.load %order[%i] : !indices -> i32
    %j = simd.compute cast %narrow : i32 to i64
    %is_marked = simd.load %marked[%j] : !flags -> i1
    %shown = simd.load %order[%j] : !indices -> i32
    scf.if %is_marked {
      simd.print "{}" (%shown : i32)
    }
    %next = simd.compute add %i, %one : i64
    scf.yield %next : i64
  }
  simd.return
}
