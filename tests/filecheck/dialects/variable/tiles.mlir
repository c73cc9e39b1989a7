// RUN: %roundtrip

!F = !variable.array<?xf32, output>
!W = !variable.array<?xui32, input>

// CHECK: variable.tile_product 16 by 32 %c[%i] adds %adds, bf16x3 %w[%i], bf16x1 %w[%i] steps %i ahead %w[%i] : !variable.array<?xf32, output>, !variable.array<?xui32, input>,
kernel.func @tiles(%c: !F, %w: !W, %i: i64, %adds: i1) cube_dim [32] {
  variable.tile_product 16 by 32 %c[%i] adds %adds, bf16x3 %w[%i], bf16x1 %w[%i] steps %i ahead %w[%i] : !F, !W, !W, !W
  kernel.return
}
