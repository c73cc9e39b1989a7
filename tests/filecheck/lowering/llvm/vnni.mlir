// RUN: cubelet-opt %s -t 'asm{cpu=cascadelake}' | filecheck %s --check-prefixes CHECK,WIDE
// RUN: cubelet-opt %s -t 'asm{cpu=alderlake}' | filecheck %s --check-prefixes CHECK,NARROW
// RUN: not cubelet-opt %s -t 'asm{cpu=x86-64-v2}' 2>&1 | filecheck %s --check-prefix PLAIN

!I = !variable.array<?xi32, output>
!W = !variable.array<?xui32, input>

// CHECK-LABEL: tile_product.32x32.u8.i8:
// WIDE-COUNT-16:  vpdpbusd {{.*}}%zmm
// NARROW-COUNT-8: {vex} vpdpbusd {{.*}}%ymm
// CHECK-NOT:      {{vpdpbusd|ldtilecfg}}
// PLAIN: the CPU x86-64-v2 has no unit for u8 tiles
kernel.func @bytes(%c: !I, %w: !W, %i: i64, %adds: i1) cube_dim [32] {
  variable.tile_product 32 by 32 %c[%i] adds %adds, u8 %w[%i], i8 %w[%i] steps %i ahead %w[%i] : !I, !W, !W, !W
  kernel.return
}
