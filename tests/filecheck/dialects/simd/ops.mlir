// RUN: %roundtrip

simd.func @vectors(%s: f32, %i: i64) cube_dim [8] {
  %lanes = simd.constant [3, 2, 1, 0] : vector<4xi32>
  %ones = simd.constant 1.0 : vector<4xf32>
  %v = simd.splat %s : f32 -> vector<4xf32>
  %mask = simd.compute lt %v, %ones : vector<4xf32>
  %chosen = simd.compute where %mask, %v, %ones : vector<4xf32>
  %bits = simd.compute bitcast %v : vector<4xf32> to vector<4xui32>
  %five = simd.concat %v, %s : vector<4xf32>, f32 -> vector<5xf32>
  %two = simd.shuffle %five [4, -1] : vector<5xf32>
  %reversed = simd.permute %v[%lanes] : vector<4xf32>, vector<4xi32> -> vector<4xf32>
  %one = simd.extract %v[%i] : vector<4xf32> -> f32
  %some = simd.mask_test any %mask : vector<4xi1>
  %word = simd.mask_bits %mask : vector<4xi1>
  %squares = simd.lookup "\00\01\04\09"[%lanes] : vector<4xi32> -> vector<4xi8>
  %high = simd.lookup "\FF\FE\C3\A9"[%i] : i64 -> ui16
  simd.return
}

// CHECK:      simd.func @vectors(%s: f32, %i: i64) cube_dim [8, 1, 1] {
// CHECK-NEXT:   %lanes = simd.constant [3, 2, 1, 0] : vector<4xi32>
// CHECK-NEXT:   %ones = simd.constant 1.0 : vector<4xf32>
// CHECK-NEXT:   %v = simd.splat %s : f32 -> vector<4xf32>
// CHECK-NEXT:   %mask = simd.compute lt %v, %ones : vector<4xf32>
// CHECK-NEXT:   %chosen = simd.compute where %mask, %v, %ones : vector<4xf32>
// CHECK-NEXT:   %bits = simd.compute bitcast %v : vector<4xf32> to vector<4xui32>
// CHECK-NEXT:   %five = simd.concat %v, %s : vector<4xf32>, f32 -> vector<5xf32>
// CHECK-NEXT:   %two = simd.shuffle %five [4, -1] : vector<5xf32>
// CHECK-NEXT:   %reversed = simd.permute %v[%lanes] : vector<4xf32>, vector<4xi32> -> vector<4xf32>
// CHECK-NEXT:   %one = simd.extract %v[%i] : vector<4xf32> -> f32
// CHECK-NEXT:   %some = simd.mask_test any %mask : vector<4xi1>
// CHECK-NEXT:   %word = simd.mask_bits %mask : vector<4xi1>
// CHECK-NEXT:   %squares = simd.lookup "\00\01\04\09"[%lanes] : vector<4xi32> -> vector<4xi8>
// CHECK-NEXT:   %high = simd.lookup "\FF\FE\C3\A9"[%i] : i64 -> ui16
// CHECK-NEXT:   simd.return
// CHECK-NEXT: }

// -----

!array = !variable.array<?xi32, output>
simd.func @memory(%x: !array, %i: i64) cube_dim [8] {
  %stack = simd.stack : !variable.array<72xf32, local>
  %mask = simd.constant [true, false] : vector<2xi1>
  %s = simd.load %x[%i] : !array -> i32
  %v = simd.load %x[%i] nearby : !array -> vector<2xi32> if %mask : vector<2xi1>
  simd.store %x[%i], %s : !array, i32
  simd.store %x[%i] nearby, %v : !array, vector<2xi32> if %mask : vector<2xi1>
  %g = simd.gather %x[%i + %v] : !array, vector<2xi32> -> vector<2xi32> if %mask : vector<2xi1>
  simd.scatter %x[%i + %v], %g : !array, vector<2xi32>, vector<2xi32>
  %old = simd.atomic add %x[%i] (%s : i32) : !array -> i32
  %own, %is_open = simd.tally max %x : !array -> !variable.array<64xi32, shared>
  simd.print "{}\n" (%old : i32)
  simd.fail index in %i "index {} is out of bounds" (%i : i64)
  simd.return
}

// CHECK:      simd.func @memory(%x: !variable.array<?xi32, output>, %i: i64) cube_dim [8, 1, 1] {
// CHECK-NEXT:   %stack = simd.stack : !variable.array<72xf32, local>
// CHECK-NEXT:   %mask = simd.constant [true, false] : vector<2xi1>
// CHECK-NEXT:   %s = simd.load %x[%i] : !variable.array<?xi32, output> -> i32
// CHECK-NEXT:   %v = simd.load %x[%i] nearby : !variable.array<?xi32, output> -> vector<2xi32> if %mask : vector<2xi1>
// CHECK-NEXT:   simd.store %x[%i], %s : !variable.array<?xi32, output>, i32
// CHECK-NEXT:   simd.store %x[%i] nearby, %v : !variable.array<?xi32, output>, vector<2xi32> if %mask : vector<2xi1>
// CHECK-NEXT:   %g = simd.gather %x[%i + %v] : !variable.array<?xi32, output>, vector<2xi32> -> vector<2xi32> if %mask : vector<2xi1>
// CHECK-NEXT:   simd.scatter %x[%i + %v], %g : !variable.array<?xi32, output>, vector<2xi32>, vector<2xi32>
// CHECK-NEXT:   %old = simd.atomic add %x[%i] (%s : i32) : !variable.array<?xi32, output> -> i32
// CHECK-NEXT:   %own, %is_open = simd.tally max %x : !variable.array<?xi32, output> -> !variable.array<64xi32, shared>
// CHECK-NEXT:   simd.print "{}\0A" (%old : i32)
// CHECK-NEXT:   simd.fail index in %i "index {} is out of bounds" (%i : i64)
// CHECK-NEXT:   simd.return
// CHECK-NEXT: }
