// RUN: cubelet-opt %s --split-input-file -p 'simd-expand-math{cpu=x86-64-v3}' | filecheck %s
// RUN: cubelet-opt %s --split-input-file -p 'simd-expand-math{cpu=x86-64-v3},simd-expand-math{cpu=x86-64-v3}' | filecheck %s
// RUN: cubelet-opt %s --split-input-file -p 'simd-expand-math{cpu=x86-64-v2}' | filecheck %s --check-prefix OLD
// RUN: cubelet-opt %s --split-input-file -p 'simd-expand-math{cpu=x86-64-v3}' --print-debuginfo | filecheck %s --check-prefix PLACE

// A long expansion is built once for each type and width. A primitive stays.
// CHECK-LABEL: func.func @shared(
// CHECK-NEXT:    %[[A:\w+]] = func.call @cubelet.exp.8xf32(%x)
// CHECK-NEXT:    %[[B:\w+]] = simd.compute sqrt %[[A]]
// CHECK-NEXT:    func.call @cubelet.exp.8xf32(%[[B]])
// CHECK-NEXT:    func.call @cubelet.exp.f64(%s)
// CHECK:       func.func private @cubelet.exp.8xf32(
// CHECK:         simd.compute mul_add
// CHECK-NOT:   @cubelet.exp.8xf32
// CHECK:       func.func private @cubelet.exp.f64(
// CHECK-NOT:   func.func
// PLACE:       func.call @cubelet.exp.8xf32(%x) {{.*}} loc("model.py":7:3)
func.func @shared(%x: vector<8xf32>, %s: f64) -> (vector<8xf32>, f64) {
  %a = simd.compute exp %x : vector<8xf32> loc("model.py":7:3)
  %b = simd.compute sqrt %a : vector<8xf32>
  %c = simd.compute exp %b : vector<8xf32>
  %d = simd.compute exp %s : f64
  func.return %c, %d : vector<8xf32>, f64
}

// -----

// Large angles take a cold function, a register at a time, and only if some lane has one.
// CHECK-LABEL: func.func @rare(
// CHECK:       func.func private @cubelet.sin_of_large.8xf32({{.*}} attributes {cold}
// CHECK:         simd.lookup
// CHECK:       func.func private @cubelet.sin.16xf32(
// CHECK:         %[[ANY:\w+]] = simd.mask_test any %[[LARGE:\w+]]
// CHECK-NEXT:    scf.if %[[ANY]]
// CHECK-COUNT-2:   func.call @cubelet.sin_of_large.8xf32(
// CHECK-NEXT:      %[[SLOW:\w+]] = simd.concat
// CHECK-NEXT:      simd.compute where %[[LARGE]], %[[SLOW]],
func.func @rare(%x: vector<16xf32>) -> vector<16xf32> {
  %y = simd.compute sin %x : vector<16xf32>
  func.return %y : vector<16xf32>
}

// -----

// CHECK-LABEL: func.func @by_constants(
// CHECK:         %[[Q:\w+]] = simd.compute div %x, %seven : vector<8xi32>
// CHECK-NEXT:    %[[THREE:\w+]] = simd.constant 3
// CHECK-NEXT:    simd.compute shr %[[Q]], %[[THREE]]
func.func @by_constants(%x: vector<8xi32>) -> vector<8xi32> {
  %seven = simd.constant 7 : vector<8xi32>
  %scalar = simd.constant 8 : i32
  %eight = simd.splat %scalar : i32 -> vector<8xi32>
  %q = simd.compute div %x, %seven : vector<8xi32>
  %r = simd.compute floor_div %q, %eight : vector<8xi32>
  func.return %r : vector<8xi32>
}

// -----

// CHECK-LABEL: func.func @by_variables(
// CHECK-NEXT:    func.call @cubelet.div_in_floats.8xi32(%x, %y)
// CHECK-NEXT:    simd.compute div %s, %s : i32
// CHECK:       func.func private @cubelet.div_in_floats.8xi32(
// CHECK:         simd.compute div {{.*}} : vector<8xf64>
func.func @by_variables(%x: vector<8xi32>, %y: vector<8xi32>, %s: i32) -> (vector<8xi32>, i32) {
  %q = simd.compute div %x, %y : vector<8xi32>
  %r = simd.compute div %s, %s : i32
  func.return %q, %r : vector<8xi32>, i32
}

// -----

// CHECK-LABEL: func.func @halves(
// CHECK-NEXT:    %[[WIDE:\w+]] = simd.compute cast %x : vector<8xf16> to vector<8xf32>
// CHECK-NEXT:    %[[ROOT:\w+]] = simd.compute sqrt %[[WIDE]]
// CHECK-NEXT:    simd.compute cast %[[ROOT]] : vector<8xf32> to vector<8xf16>
// OLD-LABEL:   func.func @halves(
// OLD-NOT:       simd.compute cast {{.*}}f16
// OLD:           simd.compute sqrt {{.*}} : vector<8xf32>
// OLD-NOT:       simd.compute cast {{.*}}f16
// OLD:           func.return
func.func @halves(%x: vector<8xf16>) -> vector<8xf16> {
  %y = simd.compute sqrt %x : vector<8xf16>
  func.return %y : vector<8xf16>
}

// -----

// An integer that was widened from 32 bits needs none of the work that 64 bits do.
// CHECK-LABEL: func.func @widened(
// CHECK:         %[[Y:\w+]] = simd.compute cast %x : vector<8xi32> to vector<8xf32>
// CHECK-NEXT:    func.return %[[Y]]
func.func @widened(%x: vector<8xi32>) -> vector<8xf32> {
  %wide = simd.compute cast %x : vector<8xi32> to vector<8xi64>
  %y = simd.compute cast %wide : vector<8xi64> to vector<8xf32>
  func.return %y : vector<8xf32>
}
