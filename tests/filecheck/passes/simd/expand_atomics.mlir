// RUN: cubelet-opt %s -p simd-expand-atomics | filecheck %s

!F = !variable.array<?xf32, output>
!I = !variable.array<?xi32, output>
!S = !variable.array<8xi32, shared>

// CHECK-LABEL: @native(
// CHECK-NEXT:    simd.atomic add
// CHECK-NEXT:    simd.atomic swap
simd.func @native(%x: !I, %y: !F, %i: i64, %n: i32, %f: f32) cube_dim [1] {
  %a = simd.atomic add %x[%i] (%n : i32) : !I -> i32
  %b = simd.atomic swap %y[%i] (%f : f32) : !F -> f32
  simd.return
}

// CHECK-LABEL: @unlocked(
// CHECK:         %[[OLD:\w+]] = simd.load %s[%i]
// CHECK-NEXT:    %[[NEW:\w+]] = simd.compute max %[[OLD]], %n
// CHECK-NEXT:    simd.store %s[%i], %[[NEW]]
// CHECK-NEXT:    simd.store %x[%i], %[[OLD]]
simd.func @unlocked(%x: !I, %i: i64, %n: i32) cube_dim [1] {
  %s = variable.shared_memory : !S
  %old = simd.atomic max %s[%i] (%n : i32) : !S -> i32
  simd.store %x[%i], %old : !I, i32
  simd.return
}

// Bits are compared, so that a NaN ends the loop too.
// CHECK-LABEL: @retried(
// CHECK-NEXT:    %[[FIRST:\w+]] = simd.atomic load %y[%i]
// CHECK-NEXT:    scf.while (%[[OLD:\w+]] = %[[FIRST]])
// CHECK-NEXT:      %[[NEW:\w+]] = simd.compute add %[[OLD]], %f
// CHECK-NEXT:      simd.atomic compare_and_swap %y[%i] (%[[OLD]], %[[NEW]] :
// CHECK:           simd.compute ne {{.*}} : i32
simd.func @retried(%y: !F, %i: i64, %f: f32) cube_dim [1] {
  %old = simd.atomic add %y[%i] (%f : f32) : !F -> f32
  simd.return
}
