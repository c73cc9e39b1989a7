// RUN: %diagnostics

// expected-error @below {{a vectorized kernel must end with simd.return}}
simd.func @k() cube_dim [1] {
  kernel.end_if
}

// -----

func.func @f() {
  kernel.scope {
    // expected-error @below {{expects parent op 'simd.func'}}
    simd.return
  }
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{unknown fault 'oops'}}
  simd.fail oops in %i "no"
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{bad message template}}
  simd.print "{"
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{an array on the stack has at most 4096 bytes}}
  %r = simd.stack : !variable.array<1025xf32, local>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64) {
  // expected-error @below {{the value must be vector<4xf32>, but is vector<4xi32>}}
  %r = simd.load %in[%i] : !variable.array<?xf32, input> -> vector<4xi32>
  func.return
}

// -----

func.func @f(%out: !variable.array<?xf32, output>, %i: i64, %v: vector<4xf32>, %m2: vector<2xi1>) {
  // expected-error @below {{the mask must be vector<4xi1>, but is vector<2xi1>}}
  simd.store %out[%i], %v : !variable.array<?xf32, output>, vector<4xf32> if %m2 : vector<2xi1>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64, %x: f32) {
  // expected-error @below {{an input array cannot be written}}
  simd.store %in[%i], %x : !variable.array<?xf32, input>, f32
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64, %v: vector<4xf32>) {
  // expected-error @below {{expected an i32 or i64 index for each lane}}
  %r = simd.gather %in[%i + %v] : !variable.array<?xf32, input>, vector<4xf32> -> vector<4xf32>
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64, %lanes: vector<4xi32>, %v: vector<4xf32>) {
  // expected-error @below {{an input array cannot be written}}
  simd.scatter %in[%i + %lanes], %v : !variable.array<?xf32, input>, vector<4xi32>, vector<4xf32>
  func.return
}

// -----

func.func @f(%out: !variable.array<?xf32, output>, %i: i64, %x: f32) {
  // expected-error @below {{atomic 'load' takes 0 values}}
  %r = simd.atomic load %out[%i] (%x : f32) : !variable.array<?xf32, output> -> f32
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{the scalar must be f32, but is i64}}
  %r = simd.splat %i : i64 -> vector<4xf32>
  func.return
}

// -----

func.func @f(%v: vector<4xf32>, %x: f32) {
  // expected-error @below {{the parts do not add up to vector<4xf32>}}
  %r = simd.concat %v, %x : vector<4xf32>, f32 -> vector<4xf32>
  func.return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{expected lanes from -1 to 3}}
  %r = simd.shuffle %v [0, 4] : vector<4xf32>
  func.return
}

// -----

func.func @f(%t: index) {
  // expected-error @below {{expected a scalar or a vector of scalars}}
  %r = simd.shuffle %t [0] : index
  func.return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{the lanes must be vector<4xi32>, but is vector<4xf32>}}
  %r = simd.permute %v[%v] : vector<4xf32>, vector<4xf32> -> vector<4xf32>
  func.return
}

// -----

func.func @f(%v: vector<4xf32>, %i: i64) {
  // expected-error @below {{the result must be f32, but is i32}}
  %r = simd.extract %v[%i] : vector<4xf32> -> i32
  func.return
}

// -----

func.func @f(%m: vector<4xi1>) {
  // expected-error @below {{unknown test 'none'; choose any, all}}
  %r = simd.mask_test none %m : vector<4xi1>
  func.return
}

// -----

func.func @f(%wide: vector<65xi1>) {
  // expected-error @below {{a mask of more than 64 lanes does not fit an integer}}
  %r = simd.mask_bits %wide : vector<65xi1>
  func.return
}

// -----

func.func @f(%lanes: vector<4xi32>) {
  // expected-error @below {{expected an i32 or i64 index for each lane}}
  %r = simd.lookup "abcd"[%lanes] : vector<4xi32> -> f32
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{the table is not a list of f32 numbers}}
  %r = simd.lookup "abc"[%i] : i64 -> f32
  func.return
}

// -----

simd.func @f(%out: !variable.array<?xf32, output>) cube_dim [1] {
  // expected-error @below {{a tally has a fixed length and the dtype of its array}}
  %own, %is_open = simd.tally add %out : !variable.array<?xf32, output> -> !variable.array<8xi32, shared>
  simd.return
}

// -----

func.func @f() {
  // expected-error @below {{local}}
  %a = simd.stack : !variable.array<8xf32, shared>
  func.return
}

// -----

func.func @f(%y: !variable.array<?xf32, output>, %i: i64, %j: vector<4xi32>) {
  // expected-error @below {{the value must}}
  simd.scatter %y[%i + %j], %j : !variable.array<?xf32, output>, vector<4xi32>, vector<4xi32>
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{bad message template}}
  simd.fail index in %i "{} is missing"
  func.return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{the result must}}
  %w = "simd.shuffle"(%v) <{lanes = array<i64: 0, 1>}> : (vector<4xf32>) -> vector<4xf32>
  func.return
}

// -----

func.func @f(%v: vector<4xf32>, %j: vector<4xi32>) {
  // expected-error @below {{the result must}}
  %w = simd.permute %v[%j] : vector<4xf32>, vector<4xi32> -> vector<4xi32>
  func.return
}

// -----

simd.func @k(%bins: !variable.array<?xf32, output>) cube_dim [4] {
  // expected-error @below {{'xor'}}
  %own, %is_open = simd.tally xor %bins : !variable.array<?xf32, output> -> !variable.array<8xf32, shared>
  simd.return
}

// -----

simd.func @k(%bins: !variable.array<?xi32, output>) cube_dim [4] {
  // expected-error @below {{shared}}
  %own, %is_open = simd.tally add %bins : !variable.array<?xi32, output> -> !variable.array<8xi32, local>
  simd.return
}
