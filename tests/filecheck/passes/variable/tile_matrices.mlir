// RUN: cubelet-opt %s -p 'variable-tile-matrices{cpu=sapphirerapids}' | filecheck %s --check-prefixes CHECK,SPLIT
// RUN: cubelet-opt %s -p 'variable-tile-matrices{cpu=sapphirerapids precision=bf16}' | filecheck %s --check-prefixes CHECK,ROUNDED
// RUN: cubelet-opt %s -p 'variable-tile-matrices{cpu=sapphirerapids precision=fma}' | filecheck %s --check-prefixes CHECK,PLAIN
// RUN: cubelet-opt %s -p 'variable-tile-matrices{cpu=cascadelake}' | filecheck %s --check-prefixes CHECK,PLAIN

!A = !variable.matrix<a, 32x16x32xf32, row_major>
!B = !variable.matrix<b, 32x16x32xf32, row_major>
!C = !variable.matrix<accumulator, 32x16x32xf32, undefined>
!X = !variable.array<?x?xf32, output>

// CHECK-LABEL: @large
// SPLIT:       variable.subcube_reduce min
// SPLIT:       variable.tile_product 32 by 16 {{.*}} bf16x3 {{.*}} bf16x3
// SPLIT:       mul_add
// ROUNDED-NOT: variable.subcube_reduce
// ROUNDED:     variable.tile_product 32 by 16 {{.*}} rounded {{.*}} rounded
// ROUNDED-NOT: mul_add
// PLAIN:       variable.matrix_execute
kernel.func @large(%x: !X, %i: i64) cube_dim [32] {
  %a = variable.matrix : !A
  %b = variable.matrix : !B
  %c = variable.matrix : !C
  variable.matrix_load row_major %a, %x[%i, %i] : !A, !X
  variable.matrix_execute %a, %b, %c, %c : !A, !B, !C, !C
  kernel.return
}

// A packed factor cannot be stored, and its partners follow it.
// CHECK-LABEL: @a_factor_is_stored
// CHECK-COUNT-2: variable.matrix_execute
kernel.func @a_factor_is_stored(%x: !X, %i: i64) cube_dim [32] {
  %a = variable.matrix : !A
  %other = variable.matrix : !A
  %b = variable.matrix : !B
  %c = variable.matrix : !C
  variable.matrix_execute %other, %b, %c, %c : !A, !B, !C, !C
  variable.matrix_execute %a, %b, %c, %c : !A, !B, !C, !C
  variable.matrix_store row_major %a, %x[%i, %i] : !A, !X
  kernel.return
}

// CHECK-LABEL: @too_few_units
// CHECK: variable.matrix_execute
kernel.func @too_few_units() cube_dim [40] {
  %a = variable.matrix : !A
  %b = variable.matrix : !B
  %c = variable.matrix : !C
  variable.matrix_execute %a, %b, %c, %c : !A, !B, !C, !C
  kernel.return
}
