// RUN: %diagnostics

func.func @f() {
  // expected-error @below {{expected a scalar or a vector of scalars, but got index}}
  %r = variable.local_array : !variable.array<4xindex, local>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{expected m x n x k and a scalar type}}
  %r = variable.matrix : !variable.matrix<a, 8x8xf32, row_major>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{256 is not a value of u8}}
  %r = variable.constant_scalar 256 : ui8
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{0.5 is not a value of i32}}
  %r = variable.constant_scalar 0.5 : i32
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{expected a scalar or a vector of scalars}}
  %r = variable.constant_scalar 1 : index
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{the number of values does not match vector<4xi32>}}
  %r = variable.constant_scalar [1, 2] : vector<4xi32>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{variable.global_scalar must be inside a kernel}}
  %r = variable.global_scalar 0 : f32
  func.return
}

// -----

kernel.func @k() cube_dim [8] {
  // expected-error @below {{the kernel has no input parameter number 0}}
  %r = variable.global_input_array 0 : !variable.array<?xf32, input>
  kernel.return
}

// -----

kernel.func @k(%out: !variable.array<?xf32, output>) cube_dim [8] {
  %length = variable.shape %out, 0 : !variable.array<?xf32, output>
  // expected-error @below {{the result must be !variable.array<?xf32, output>}}
  %r = variable.global_output_array 0 : !variable.array<?xi32, output>
  kernel.return
}

// -----

func.func @f() {
  // expected-error @below {{expected a scalar or a vector of scalars, but got index}}
  %r = variable.local : !variable.cell<index>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{a local scalar cannot hold a vector; use variable.local}}
  %r = variable.local_scalar : !variable.cell<vector<4xf32>>
  func.return
}

// -----

func.func @f(%cell: !variable.cell<f32>) {
  // expected-error @below {{the result must be f32, but is i32}}
  %r = variable.get %cell : !variable.cell<f32> -> i32
  func.return
}

// -----

func.func @f(%cell: !variable.cell<f32>, %i: i64) {
  // expected-error @below {{the value must be f32, but is i64}}
  variable.set %cell, %i : !variable.cell<f32>, i64
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{variable.shared_memory gives a dense shared array}}
  %r = variable.shared_memory : !variable.array<4xf32, shared, strided>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{only a shared array of rank 1 can be sized at launch}}
  %r = variable.local_array : !variable.array<?xf32, local>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{a local array has at most 524288 bytes, not 4000000}}
  %r = variable.local_array : !variable.array<1000000xf32, local>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{expected 1 indices, but got 2}}
  %r = variable.read %in[%i, %i] : !variable.array<?xf32, input> -> f32
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{the array holds f32, not i32}}
  %r = variable.read %in[%i] : !variable.array<?xf32, input> -> i32
  func.return
}

// -----

func.func @f(%strided: !variable.array<?xf32, input, strided>, %i: i64) {
  // expected-error @below {{the array holds f32, not vector<4xf32>}}
  %r = variable.read %strided[%i] : !variable.array<?xf32, input, strided> -> vector<4xf32>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64, %x: f32) {
  // expected-error @below {{an input array cannot be written; declare it as output}}
  variable.write %in[%i], %x : !variable.array<?xf32, input>, f32
  func.return
}

// -----

func.func @f(%out: !variable.array<?xf32, output>, %i: i64, %x: f32) {
  // expected-error @below {{unknown atomic 'mul'}}
  %r = variable.atomic mul %out[%i] (%x : f32) : !variable.array<?xf32, output> -> f32
  func.return
}

// -----

func.func @f(%out: !variable.array<?xf32, output>, %i: i64) {
  // expected-error @below {{atomic 'add' takes 1 values}}
  %r = variable.atomic add %out[%i] : !variable.array<?xf32, output> -> f32
  func.return
}

// -----

func.func @f(%out: !variable.array<?xf32, output>, %i: i64, %x: f32) {
  // expected-error @below {{atomic 'xor' is not defined on !variable.array<?xf32, output>}}
  %r = variable.atomic xor %out[%i] (%x : f32) : !variable.array<?xf32, output> -> f32
  func.return
}

// -----

func.func @f(%ints: !variable.array<?xi32, output>, %i: i64) {
  // expected-error @below {{a value of an atomic must be i32, but is i64}}
  %r = variable.atomic add %ints[%i] (%i : i64) : !variable.array<?xi32, output> -> i32
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>) {
  // expected-error @below {{an array of rank 1 has no axis 1}}
  %r = variable.shape %in, 1 : !variable.array<?xf32, input>
  func.return
}

// -----

func.func @f(%cube: !variable.array<?x?x?xf32, input>, %i: i64) {
  // expected-error @below {{the result must be !variable.array<?x?x?xf32, input, rows>}}
  %r = variable.slice %cube[%i to %i] axis 1 : !variable.array<?x?x?xf32, input> -> !variable.array<?x?x?xf32, input>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{a view of rank 3 needs as many extents and strides}}
  %r = variable.view %in[%i] shape(%i) strides(%i) : !variable.array<?xf32, input> -> !variable.array<?x?x?xf32, input>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{a view of a input array cannot be output}}
  %r = variable.view %in[%i] shape(%i) strides(%i) : !variable.array<?xf32, input> -> !variable.array<?xf32, output>
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{vector<4xf32> is made of 1 or 4 scalars}}
  %r = variable.make_item %x, %x : f32, f32 -> vector<4xf32>
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{a scalar of the item must be f32, but is i64}}
  %r = variable.make_item %i : i64 -> vector<4xf32>
  func.return
}

// -----

func.func @f(%v: vector<4xf32>, %i: i64) {
  // expected-error @below {{the result must be f32, but is i32}}
  %r = variable.item_get %v[%i] : vector<4xf32> -> i32
  func.return
}

// -----

func.func @f(%v: vector<4xf32>, %i: i64) {
  // expected-error @below {{the scalar must be f32, but is i64}}
  %r = variable.item_set %v[%i], %i : vector<4xf32>, i64 -> vector<4xf32>
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{unknown subcube function 'sub'}}
  %r = variable.subcube_reduce sub %x : f32 -> f32
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{'xor' is not defined on f32}}
  %r = variable.subcube_reduce xor %x : f32 -> f32
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{unknown scan 'backward'}}
  %r = variable.subcube_scan backward add %x : f32 -> f32
  func.return
}

// -----

func.func @f(%x: f32, %i: i64) {
  // expected-error @below {{unknown shuffle 'left'}}
  %r = variable.subcube_shuffle left %x, %i : f32 -> f32
  func.return
}

// -----

func.func @f(%x: f32, %i: i64) {
  // expected-error @below {{the result must be f32, but is f64}}
  %r = variable.subcube_shuffle up %x, %i : f32 -> f64
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{m, n and k must be from 1 to 64}}
  %r = variable.matrix : !variable.matrix<a, 8x65x8xf32, row_major>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{a fragment holds numbers, not i1}}
  %r = variable.matrix : !variable.matrix<a, 8x8x8xi1, row_major>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %d: f64) {
  // expected-error @below {{the value must be f32, but is f64}}
  variable.matrix_fill %a, %d : !variable.matrix<a, 8x8x8xf32, row_major>, f64
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{unknown layout 'undefined'}}
  variable.matrix_load undefined %a, %in[%i, %i] : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.array<?xf32, input>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %cube: !variable.array<?x?x?xf32, input>, %i: i64) {
  // expected-error @below {{expected an array of f32 of rank 1 or 2}}
  variable.matrix_load row_major %a, %cube[%i, %i] : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.array<?x?x?xf32, input>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %local: !variable.array<4xf32, local>, %i: i64) {
  // expected-error @below {{a subcube's fragment cannot move to or from one unit's array}}
  variable.matrix_load row_major %a, %local[%i, %i] : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.array<4xf32, local>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{a row_major fragment cannot be loaded as col_major}}
  variable.matrix_load col_major %a, %in[%i, %i] : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.array<?xf32, input>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{an input array cannot be written}}
  variable.matrix_store row_major %a, %in[%i, %i] : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.array<?xf32, input>
  func.return
}

// -----

func.func @f(%b: !variable.matrix<b, 8x8x8xf32, row_major>, %a: !variable.matrix<a, 8x8x8xf32, row_major>, %acc: !variable.matrix<accumulator, 8x8x8xf32, undefined>) {
  // expected-error @below {{the fragments must be an a, a b and two accumulators}}
  variable.matrix_execute %b, %a, %acc, %acc : !variable.matrix<b, 8x8x8xf32, row_major>, !variable.matrix<a, 8x8x8xf32, row_major>, !variable.matrix<accumulator, 8x8x8xf32, undefined>, !variable.matrix<accumulator, 8x8x8xf32, undefined>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %b: !variable.matrix<b, 8x8x8xf32, row_major>, %acc: !variable.matrix<accumulator, 8x8x8xf32, undefined>, %small: !variable.matrix<accumulator, 4x8x8xf32, undefined>) {
  // expected-error @below {{the fragments must have the same m, n and k}}
  variable.matrix_execute %a, %b, %acc, %small : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.matrix<b, 8x8x8xf32, row_major>, !variable.matrix<accumulator, 8x8x8xf32, undefined>, !variable.matrix<accumulator, 4x8x8xf32, undefined>
  func.return
}

// -----

func.func @f(%a: !variable.matrix<a, 8x8x8xf32, row_major>, %b: !variable.matrix<b, 8x8x8xf32, row_major>, %iacc: !variable.matrix<accumulator, 8x8x8xi32, undefined>) {
  // expected-error @below {{cannot multiply f32 by f32, and add i32 to give i32}}
  variable.matrix_execute %a, %b, %iacc, %iacc : !variable.matrix<a, 8x8x8xf32, row_major>, !variable.matrix<b, 8x8x8xf32, row_major>, !variable.matrix<accumulator, 8x8x8xi32, undefined>, !variable.matrix<accumulator, 8x8x8xi32, undefined>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{variable.unit_pos must be inside a kernel}}
  %r = variable.unit_pos
  func.return
}

// -----

// expected-error @below {{an array has at most 64 axes, not 65}}
func.func private @f(!variable.array<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32, input>)

// -----

func.func @f(%v: vector<4xf32>, %i: i64, %s: f32) {
  // expected-error @below {{the result must}}
  %w = variable.item_set %v[%i], %s : vector<4xf32>, f32 -> vector<2xf32>
  func.return
}

// -----

func.func @f(%x: !variable.array<?xi32, input>, %i: i64, %n: i32) {
  // expected-error @below {{an input array cannot be written}}
  %old = variable.atomic add %x[%i] (%n : i32) : !variable.array<?xi32, input> -> i32
  func.return
}

// -----

func.func @f(%y: !variable.array<?xf32, output>, %i: i64) {
  // expected-error @below {{the array holds f32, not i64}}
  variable.write %y[%i], %i : !variable.array<?xf32, output>, i64
  func.return
}

// -----

func.func @f(%x: !variable.array<?xi32, input>) {
  // expected-error @below {{expected 1 indices, but got 0}}
  %old = variable.atomic load %x[] : !variable.array<?xi32, input> -> i32
  func.return
}

// -----

func.func @f(%x: !variable.array<?xi32, input>, %i: i64) {
  // expected-error @below {{has no axis 1}}
  %s = variable.slice %x[%i to %i] axis 1 : !variable.array<?xi32, input> -> !variable.array<?xi32, input>
  func.return
}

// -----

kernel.func @k(%v: f32) cube_dim [4] {
  // expected-error @below {{the result must}}
  %sum = variable.subcube_reduce add %v : f32 -> f64
  kernel.return
}

// -----

!F = !variable.array<?xf32, output>
!W = !variable.array<256xui32, input>
func.func @f(%c: !F, %w: !W, %i: i64, %adds: i1) {
  // expected-error @below {{m and n must be 16 or 32}}
  variable.tile_product 8 by 32 %c[%i] adds %adds, rounded %w[%i], rounded %w[%i] steps %i ahead %w[%i] : !F, !W, !W, !W
  func.return
}

// -----

!F = !variable.array<?xf32, output>
!W = !variable.array<256xui32, input>
func.func @f(%c: !F, %w: !W, %i: i64, %adds: i1) {
  // expected-error @below {{cannot multiply i8 by rounded to give f32}}
  variable.tile_product 16 by 16 %c[%i] adds %adds, i8 %w[%i], rounded %w[%i] steps %i ahead %w[%i] : !F, !W, !W, !W
  func.return
}

// -----

!F = !variable.array<?xf32, output>
!W = !variable.array<256xui32, input>
func.func @f(%c: !F, %w: !W, %i: i64, %adds: i1) {
  // expected-error @below {{unknown form 'f16'}}
  variable.tile_product 16 by 16 %c[%i] adds %adds, f16 %w[%i], f16 %w[%i] steps %i ahead %w[%i] : !F, !W, !W, !W
  func.return
}

// -----

!F = !variable.array<?xf32, output>
!W = !variable.array<256xui32, local>
func.func @f(%c: !F, %w: !W, %i: i64, %adds: i1) {
  // expected-error @below {{a subcube's tiles cannot lie in one unit's array}}
  variable.tile_product 16 by 16 %c[%i] adds %adds, rounded %w[%i], rounded %w[%i] steps %i ahead %w[%i] : !F, !W, !W, !W
  func.return
}

// -----

!words = !variable.array<?xui32, input>
func.func @f(%c: !variable.array<?xf32, input>, %a: !words, %i: i64, %more: i1) {
  // expected-error @below {{an input array cannot be written}}
  variable.tile_product 32 by 32 %c[%i] adds %more, bf16x3 %a[%i], bf16x3 %a[%i] steps %i ahead %a[%i]
      : !variable.array<?xf32, input>, !words, !words, !words
  func.return
}
