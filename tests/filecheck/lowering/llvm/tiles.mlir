// RUN: cubelet-opt %s -t 'asm{cpu=sapphirerapids}' | filecheck %s

!F = !variable.array<?xf32, output>
!I = !variable.array<?xi32, output>
!W = !variable.array<?xui32, input>

// Six products on 14 loads, the smallest first. The left factor passes by the cache.
// CHECK-LABEL: tile_product.32x32.bf16x3.bf16x3:
// CHECK-NOT:     ldtilecfg
// CHECK-COUNT-4: tilezero
// CHECK:         tileloaddt1 {{.*}}, %tmm4
// CHECK:         tileloadd {{.*}}, %tmm6
// CHECK:         tdpbf16ps %tmm6, %tmm4, %tmm0
// CHECK:         tileloadd {{.*}}, %tmm7
// CHECK:         tdpbf16ps %tmm7, %tmm4, %tmm1
// CHECK:         tileloaddt1 {{.*}}, %tmm5
// CHECK:         tdpbf16ps %tmm6, %tmm5, %tmm2
// CHECK:         tdpbf16ps %tmm7, %tmm5, %tmm3
// CHECK-COUNT-10: tileloadd
// CHECK-NOT:     tileloadd
// CHECK-COUNT-4: tilestored
// CHECK-NOT:     tilerelease
// CHECK:         vaddps

// The tiles are set up once for all cubes, again after Python may have run, and then released.
// CHECK-LABEL: run.kernel.split:
// CHECK:     ldtilecfg
// CHECK:     .LBB
// CHECK-NOT: ldtilecfg
// CHECK:     callq tile_product.32x32.bf16x3.bf16x3
// CHECK:     callq cubelet_print
// CHECK:     ldtilecfg
// CHECK:     tilerelease
// CHECK:     retq
kernel.func @split(%c: !F, %w: !W, %i: i64, %adds: i1) cube_dim [32] {
  variable.tile_product 32 by 32 %c[%i] adds %adds, bf16x3 %w[%i], bf16x3 %w[%i] steps %i ahead %w[%i] : !F, !W, !W, !W
  %first = variable.subcube_elect
  kernel.if %first {
    kernel.print "done"
    kernel.end_if
  }
  kernel.return
}

// CHECK-LABEL: tile_product.16x32.u8.i8:
// CHECK:     tdpbusd %tmm6, %tmm4, %tmm0
// CHECK:     tdpbusd %tmm7, %tmm4, %tmm1
// CHECK-NOT: tdpb
// CHECK-LABEL: run.kernel.bytes:
kernel.func @bytes(%c: !I, %w: !W, %i: i64, %adds: i1) cube_dim [32] {
  variable.tile_product 16 by 32 %c[%i] adds %adds, u8 %w[%i], i8 %w[%i] steps %i ahead %w[%i] : !I, !W, !W, !W
  kernel.return
}

// CHECK-LABEL: run.kernel.without_tiles:
// CHECK-NOT: {{ldtilecfg|tilerelease}}
// CHECK:     retq
kernel.func @without_tiles() cube_dim [1] {
  kernel.return
}
