// RUN: %roundtrip

kernel.func @builtins() cube_dim [1] {
  %rank = variable.rank
  %width = variable.subcube_dim
  %unit_pos = variable.unit_pos
  %unit_pos_x = variable.unit_pos_x
  %unit_pos_y = variable.unit_pos_y
  %unit_pos_z = variable.unit_pos_z
  %cube_pos = variable.cube_pos
  %cube_pos_x = variable.cube_pos_x
  %cube_pos_y = variable.cube_pos_y
  %cube_pos_z = variable.cube_pos_z
  %cube_dim = variable.cube_dim
  %cube_dim_x = variable.cube_dim_x
  %cube_dim_y = variable.cube_dim_y
  %cube_dim_z = variable.cube_dim_z
  %cube_count = variable.cube_count
  %cube_count_x = variable.cube_count_x
  %cube_count_y = variable.cube_count_y
  %cube_count_z = variable.cube_count_z
  %absolute_pos = variable.absolute_pos
  %absolute_pos_x = variable.absolute_pos_x
  %absolute_pos_y = variable.absolute_pos_y
  %absolute_pos_z = variable.absolute_pos_z
  kernel.return
}

// CHECK:      kernel.func @builtins() cube_dim [1, 1, 1] {
// CHECK-NEXT:   %rank = variable.rank
// CHECK-NEXT:   %width = variable.subcube_dim
// CHECK-NEXT:   %unit_pos = variable.unit_pos
// CHECK-NEXT:   %unit_pos_x = variable.unit_pos_x
// CHECK-NEXT:   %unit_pos_y = variable.unit_pos_y
// CHECK-NEXT:   %unit_pos_z = variable.unit_pos_z
// CHECK-NEXT:   %cube_pos = variable.cube_pos
// CHECK-NEXT:   %cube_pos_x = variable.cube_pos_x
// CHECK-NEXT:   %cube_pos_y = variable.cube_pos_y
// CHECK-NEXT:   %cube_pos_z = variable.cube_pos_z
// CHECK-NEXT:   %cube_dim = variable.cube_dim
// CHECK-NEXT:   %cube_dim_x = variable.cube_dim_x
// CHECK-NEXT:   %cube_dim_y = variable.cube_dim_y
// CHECK-NEXT:   %cube_dim_z = variable.cube_dim_z
// CHECK-NEXT:   %cube_count = variable.cube_count
// CHECK-NEXT:   %cube_count_x = variable.cube_count_x
// CHECK-NEXT:   %cube_count_y = variable.cube_count_y
// CHECK-NEXT:   %cube_count_z = variable.cube_count_z
// CHECK-NEXT:   %absolute_pos = variable.absolute_pos
// CHECK-NEXT:   %absolute_pos_x = variable.absolute_pos_x
// CHECK-NEXT:   %absolute_pos_y = variable.absolute_pos_y
// CHECK-NEXT:   %absolute_pos_z = variable.absolute_pos_z
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

!in = !variable.array<?xvector<4xf16>, input>
!out = !variable.array<?x?xi32, output, rows>
kernel.func @storage(%first: !in, %second: !out, %third: f32) cube_dim [1] {
  %x = variable.global_input_array 0 : !in
  %y = variable.global_output_array 0 : !out
  %a = variable.global_scalar 0 : f32
  %item = variable.local : !variable.cell<vector<4xf32>>
  %reference = variable.local : !variable.cell<!in>
  %scalar = variable.local_scalar : !variable.cell<f32>
  variable.set %scalar, %a : !variable.cell<f32>, f32
  %value = variable.get %scalar : !variable.cell<f32> -> f32
  %tile = variable.shared_memory "tile" : !variable.array<16x16xf32, shared>
  %sized_at_launch = variable.shared_memory : !variable.array<?xf32, shared>
  %window = variable.local_array "window" : !variable.array<9xf32, local>
  kernel.return
}

// CHECK:      kernel.func @storage(%first: !variable.array<?xvector<4xf16>, input>, %second: !variable.array<?x?xi32, output, rows>, %third: f32) cube_dim [1, 1, 1] {
// CHECK-NEXT:   %x = variable.global_input_array 0 : !variable.array<?xvector<4xf16>, input>
// CHECK-NEXT:   %y = variable.global_output_array 0 : !variable.array<?x?xi32, output, rows>
// CHECK-NEXT:   %a = variable.global_scalar 0 : f32
// CHECK-NEXT:   %item = variable.local : !variable.cell<vector<4xf32>>
// CHECK-NEXT:   %reference = variable.local : !variable.cell<!variable.array<?xvector<4xf16>, input>>
// CHECK-NEXT:   %scalar = variable.local_scalar : !variable.cell<f32>
// CHECK-NEXT:   variable.set %scalar, %a : !variable.cell<f32>, f32
// CHECK-NEXT:   %value = variable.get %scalar : !variable.cell<f32> -> f32
// CHECK-NEXT:   %tile = variable.shared_memory "tile" : !variable.array<16x16xf32, shared>
// CHECK-NEXT:   %sized_at_launch = variable.shared_memory : !variable.array<?xf32, shared>
// CHECK-NEXT:   %window = variable.local_array "window" : !variable.array<9xf32, local>
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

// Every bit survives: the float just above 1, the least subnormal, -0, and a NaN's payload.
kernel.func @constants() cube_dim [1] {
  %edges = variable.constant_scalar [0x3F800001, 0x00000001, -0.0, 0.0, inf, -inf, 0xFFC01234] : vector<7xf32>
  %zeros = variable.constant_scalar [0.0, -0.0] : vector<2xf64>
  %zero = variable.constant_scalar 0 : i32
  %utf = variable.constant_scalar 43459 : ui16
  %most = variable.constant_scalar 18446744073709551615 : ui64
  %least = variable.constant_scalar -9223372036854775808 : i64
  %true = variable.constant_scalar true : i1
  %half = variable.constant_scalar 0.1 : f16
  %brain = variable.constant_scalar nan : bf16
  %byte = variable.constant_scalar 448.0 : f8E4M3FN
  kernel.return
}

// CHECK:      kernel.func @constants() cube_dim [1, 1, 1] {
// CHECK-NEXT:   %edges = variable.constant_scalar [1.0000001, 1.0e-45, -0.0, 0.0, inf, -inf, 0xFFC01234] : vector<7xf32>
// CHECK-NEXT:   %zeros = variable.constant_scalar [0.0, -0.0] : vector<2xf64>
// CHECK-NEXT:   %zero = variable.constant_scalar 0 : i32
// CHECK-NEXT:   %utf = variable.constant_scalar 43459 : ui16
// CHECK-NEXT:   %most = variable.constant_scalar 18446744073709551615 : ui64
// CHECK-NEXT:   %least = variable.constant_scalar -9223372036854775808 : i64
// CHECK-NEXT:   %true = variable.constant_scalar true : i1
// CHECK-NEXT:   %half = variable.constant_scalar 0.099975586 : f16
// CHECK-NEXT:   %brain = variable.constant_scalar 0x7FC0 : bf16
// CHECK-NEXT:   %byte = variable.constant_scalar 448.0 : f8E4M3FN
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

!array = !variable.array<?x?xi32, output>
kernel.func @memory(%x: !array, %i: i64) cube_dim [1] {
  %v = variable.read %x[%i, %i] : !array -> i32
  %run = variable.read %x[%i] flat : !array -> vector<4xi32>
  variable.write %x[%i, %i], %v : !array, i32
  variable.write %x[%i] flat, %run : !array, vector<4xi32>
  %seen = variable.atomic load %x[%i] flat : !array -> i32
  %old = variable.atomic compare_and_swap %x[%i, %i] (%v, %seen : i32, i32) : !array -> i32
  variable.prefetch %x[%i] : !array
  %n = variable.shape %x, 1 : !array
  %s = variable.stride %x, 0 : !array
  %columns = variable.slice %x[%i to %n] axis 1 : !array -> !variable.array<?x?xi32, output, rows>
  %column = variable.view %x[%i] shape(%n) strides(%s) : !array -> !variable.array<?xi32, input, strided>
  %element = variable.view %x[%i] shape() strides() : !array -> !variable.array<i32, output>
  kernel.return
}

// CHECK:      kernel.func @memory(%x: !variable.array<?x?xi32, output>, %i: i64) cube_dim [1, 1, 1] {
// CHECK-NEXT:   %v = variable.read %x[%i, %i] : !variable.array<?x?xi32, output> -> i32
// CHECK-NEXT:   %run = variable.read %x[%i] flat : !variable.array<?x?xi32, output> -> vector<4xi32>
// CHECK-NEXT:   variable.write %x[%i, %i], %v : !variable.array<?x?xi32, output>, i32
// CHECK-NEXT:   variable.write %x[%i] flat, %run : !variable.array<?x?xi32, output>, vector<4xi32>
// CHECK-NEXT:   %seen = variable.atomic load %x[%i] flat : !variable.array<?x?xi32, output> -> i32
// CHECK-NEXT:   %old = variable.atomic compare_and_swap %x[%i, %i] (%v, %seen : i32, i32) : !variable.array<?x?xi32, output> -> i32
// CHECK-NEXT:   variable.prefetch %x[%i] : !variable.array<?x?xi32, output>
// CHECK-NEXT:   %n = variable.shape %x, 1 : !variable.array<?x?xi32, output>
// CHECK-NEXT:   %s = variable.stride %x, 0 : !variable.array<?x?xi32, output>
// CHECK-NEXT:   %columns = variable.slice %x[%i to %n] axis 1 : !variable.array<?x?xi32, output> -> !variable.array<?x?xi32, output, rows>
// CHECK-NEXT:   %column = variable.view %x[%i] shape(%n) strides(%s) : !variable.array<?x?xi32, output> -> !variable.array<?xi32, input, strided>
// CHECK-NEXT:   %element = variable.view %x[%i] shape() strides() : !variable.array<?x?xi32, output> -> !variable.array<i32, output>
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

kernel.func @items_and_subcubes(%a: f32, %i: i64, %vote: i1) cube_dim [32] {
  %pair = variable.make_item %a, %a : f32, f32 -> vector<2xf32>
  %s = variable.item_get %pair[%i] : vector<2xf32> -> f32
  %changed = variable.item_set %pair[%i], %s : vector<2xf32>, f32 -> vector<2xf32>
  %sum = variable.subcube_reduce add %a : f32 -> f32
  %before = variable.subcube_scan exclusive max %i : i64 -> i64
  %bits = variable.subcube_ballot %vote
  %first = variable.subcube_elect
  %next = variable.subcube_shuffle down %a, %i : f32 -> f32
  kernel.return
}

// CHECK:      kernel.func @items_and_subcubes(%a: f32, %i: i64, %vote: i1) cube_dim [32, 1, 1] {
// CHECK-NEXT:   %pair = variable.make_item %a, %a : f32, f32 -> vector<2xf32>
// CHECK-NEXT:   %s = variable.item_get %pair[%i] : vector<2xf32> -> f32
// CHECK-NEXT:   %changed = variable.item_set %pair[%i], %s : vector<2xf32>, f32 -> vector<2xf32>
// CHECK-NEXT:   %sum = variable.subcube_reduce add %a : f32 -> f32
// CHECK-NEXT:   %before = variable.subcube_scan exclusive max %i : i64 -> i64
// CHECK-NEXT:   %bits = variable.subcube_ballot %vote
// CHECK-NEXT:   %first = variable.subcube_elect
// CHECK-NEXT:   %next = variable.subcube_shuffle down %a, %i : f32 -> f32
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

!a = !variable.matrix<a, 8x8x4xf16, row_major>
!b = !variable.matrix<b, 8x8x4xf16, col_major>
!c = !variable.matrix<accumulator, 8x8x4xf32, undefined>
!in = !variable.array<?x?xf16, input>
!out = !variable.array<?xf32, output>
kernel.func @matrices(%x: !in, %y: !out, %i: i64, %zero: f32) cube_dim [32] {
  %a = variable.matrix : !a
  %b = variable.matrix : !b
  %c = variable.matrix : !c
  variable.matrix_fill %c, %zero : !c, f32
  variable.matrix_load row_major %a, %x[%i, %i] : !a, !in
  variable.matrix_execute %a, %b, %c, %c : !a, !b, !c, !c
  variable.matrix_store col_major %c, %y[%i, %i] : !c, !out
  kernel.return
}

// CHECK:      kernel.func @matrices(%x: !variable.array<?x?xf16, input>, %y: !variable.array<?xf32, output>, %i: i64, %zero: f32) cube_dim [32, 1, 1] {
// CHECK-NEXT:   %a = variable.matrix : !variable.matrix<a, 8x8x4xf16, row_major>
// CHECK-NEXT:   %b = variable.matrix : !variable.matrix<b, 8x8x4xf16, col_major>
// CHECK-NEXT:   %c = variable.matrix : !variable.matrix<accumulator, 8x8x4xf32, undefined>
// CHECK-NEXT:   variable.matrix_fill %c, %zero : !variable.matrix<accumulator, 8x8x4xf32, undefined>, f32
// CHECK-NEXT:   variable.matrix_load row_major %a, %x[%i, %i] : !variable.matrix<a, 8x8x4xf16, row_major>, !variable.array<?x?xf16, input>
// CHECK-NEXT:   variable.matrix_execute %a, %b, %c, %c : !variable.matrix<a, 8x8x4xf16, row_major>, !variable.matrix<b, 8x8x4xf16, col_major>, !variable.matrix<accumulator, 8x8x4xf32, undefined>, !variable.matrix<accumulator, 8x8x4xf32, undefined>
// CHECK-NEXT:   variable.matrix_store col_major %c, %y[%i, %i] : !variable.matrix<accumulator, 8x8x4xf32, undefined>, !variable.array<?xf32, output>
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }
