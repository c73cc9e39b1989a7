// RUN: cubelet-opt %s -p variable-expand-matrices | filecheck %s

// CHECK-LABEL: @one_unit_holds_rows_as_items
// CHECK-COUNT-2: variable.local : !variable.cell<vector<4xf32>>
// CHECK:         variable.read %x[{{.*}} -> vector<4xf32>
// CHECK-COUNT-2: kernel.ternary mul_add {{.*}} : vector<4xf32>
// CHECK-NOT:     mul_add
kernel.func @one_unit_holds_rows_as_items(%x: !variable.array<?x?xf32, input>, %i: i64) cube_dim [1] {
  %c = variable.matrix : !variable.matrix<accumulator, 2x4x1xf32, undefined>
  %a = variable.matrix : !variable.matrix<a, 2x4x1xf32, row_major>
  %b = variable.matrix : !variable.matrix<b, 2x4x1xf32, row_major>
  variable.matrix_load row_major %b, %x[%i, %i] : !variable.matrix<b, 2x4x1xf32, row_major>, !variable.array<?x?xf32, input>
  variable.matrix_execute %a, %b, %c, %c : !variable.matrix<a, 2x4x1xf32, row_major>, !variable.matrix<b, 2x4x1xf32, row_major>, !variable.matrix<accumulator, 2x4x1xf32, undefined>, !variable.matrix<accumulator, 2x4x1xf32, undefined>
  kernel.return
}

// All units of a subcube agree on its number, so they share out the columns.
// CHECK-LABEL: @whole_subcubes
// CHECK:     variable.local : !variable.cell<f32>
// CHECK-NOT: subcube_elect
// CHECK:     kernel.return
kernel.func @whole_subcubes(%v: f32, %n: i64) cube_dim [64] {
  %c = variable.matrix : !variable.matrix<accumulator, 1x32x1xf32, undefined>
  %unit = variable.unit_pos
  %width = variable.subcube_dim
  %subcube = kernel.binary floor_div %unit, %width : i64
  %inside = kernel.binary lt %subcube, %n : i64
  kernel.if %inside {
    variable.matrix_fill %c, %v : !variable.matrix<accumulator, 1x32x1xf32, undefined>, f32
    kernel.end_if
  }
  kernel.return
}

// CHECK-LABEL: @some_units_have_left
// CHECK:      variable.shared_memory : !variable.array<64xf32, shared>
// CHECK:      %[[FIRST:\w+]] = variable.subcube_elect
// CHECK-NEXT: kernel.if %[[FIRST]]
// CHECK:        variable.write {{.*}} flat, %v
kernel.func @some_units_have_left(%v: f32, %n: i64) cube_dim [64] {
  %c = variable.matrix : !variable.matrix<accumulator, 1x32x1xf32, undefined>
  %unit = variable.unit_pos
  %outside = kernel.binary ge %unit, %n : i64
  kernel.if %outside {
    kernel.return
  }
  variable.matrix_fill %c, %v : !variable.matrix<accumulator, 1x32x1xf32, undefined>, f32
  kernel.return
}
