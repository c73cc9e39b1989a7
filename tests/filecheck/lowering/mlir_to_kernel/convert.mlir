// RUN: cubelet-opt %s --split-input-file -p mlir-to-kernel | filecheck %s

// An unsigned op reads its operands as unsigned, and an array that is only read is an input.
func.func @unsigned(%x: memref<?xi32, strided<[?], offset: ?>>, %i: index, %d: i32) -> i32 {
  %v = memref.load %x[%i] : memref<?xi32, strided<[?], offset: ?>>
  %q = arith.divui %v, %d : i32
  return %q : i32
}

// CHECK:      func.func @unsigned(%[[X:\w+]]: !variable.array<?xi32, input, strided>, %[[I:\w+]]: i64, %[[D:\w+]]: i32) -> i32 {
// CHECK-NEXT:   %[[V:\w+]] = variable.read %[[X]][%[[I]]] : !variable.array<?xi32, input, strided> -> i32
// CHECK-NEXT:   %[[V1:\w+]] = kernel.unary cast %[[V]] : i32 to ui32
// CHECK-NEXT:   %[[V2:\w+]] = kernel.unary cast %[[D]] : i32 to ui32
// CHECK-NEXT:   %[[V3:\w+]] = kernel.binary div %[[V1]], %[[V2]] : ui32
// CHECK-NEXT:   %[[Q:\w+]] = kernel.unary cast %[[V3]] : ui32 to i32
// CHECK-NEXT:   func.return %[[Q]] : i32
// CHECK-NEXT: }

// -----

// Constants are copied into the kernel, and other values are passed to it.
func.func @fill(%y: memref<?xf32>, %n: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %v, %y[%i] : memref<?xf32>
  }
  return
}

// CHECK:      kernel.func @fill.parallel(%[[VALUE:\w+]]: i64, %[[V:\w+]]: f32, %[[Y:\w+]]: !variable.array<?xf32, output>) cube_dim [256, 1, 1] {
// CHECK-NEXT:   %[[C:\w+]] = variable.constant_scalar 1 : i64
// CHECK-NEXT:   %[[C1:\w+]] = variable.constant_scalar 0 : i64
// CHECK-NEXT:   %[[V1:\w+]] = variable.absolute_pos_x
// CHECK-NEXT:   %[[V2:\w+]] = variable.cube_pos_y
// CHECK-NEXT:   %[[V3:\w+]] = kernel.binary mul %[[V1]], %[[C]] : i64
// CHECK-NEXT:   %[[I:\w+]] = kernel.binary add %[[C1]], %[[V3]] : i64
// CHECK-NEXT:   %[[V4:\w+]] = variable.unit_pos_x
// CHECK-NEXT:   %[[V5:\w+]] = kernel.binary lt %[[V1]], %[[VALUE]] : i64
// CHECK-NEXT:   kernel.if %[[V5]] {
// CHECK-NEXT:     variable.write %[[Y]][%[[I]]], %[[V]] : !variable.array<?xf32, output>, f32
// CHECK-NEXT:     kernel.end_if
// CHECK-NEXT:   }
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }
// CHECK:      func.func @fill(%[[Y:\w+]]: !variable.array<?xf32, output>, %[[N:\w+]]: i64, %[[V:\w+]]: f32) {
// CHECK-NEXT:   %[[C:\w+]] = variable.constant_scalar 0 : i64
// CHECK-NEXT:   %[[C1:\w+]] = variable.constant_scalar 1 : i64
// CHECK-NEXT:   %[[V1:\w+]] = variable.constant_scalar 0 : i64
// CHECK-NEXT:   %[[V2:\w+]] = variable.constant_scalar 1 : i64
// CHECK-NEXT:   %[[V3:\w+]] = variable.constant_scalar 0 : i64
// CHECK-NEXT:   %[[V4:\w+]] = kernel.binary gt %[[C1]], %[[V3]] : i64
// CHECK-NEXT:   kernel.assert %[[V4]] else error "a loop's step must be positive, but is {}" (%[[C1]] : i64)
// CHECK-NEXT:   %[[V5:\w+]] = kernel.binary sub %[[N]], %[[C]] : i64
// CHECK-NEXT:   %[[V6:\w+]] = kernel.binary max %[[V5]], %[[V1]] : i64
// CHECK-NEXT:   %[[V7:\w+]] = kernel.binary ceil_div %[[V6]], %[[C1]] : i64
// CHECK-NEXT:   %[[V8:\w+]] = variable.constant_scalar 256 : i64
// CHECK-NEXT:   %[[V9:\w+]] = kernel.binary ceil_div %[[V7]], %[[V8]] : i64
// CHECK-NEXT:   %[[V10:\w+]] = kernel.binary mul %[[V9]], %[[V2]] : i64
// CHECK-NEXT:   kernel.launch @fill.parallel[%[[V9]], %[[V2]], %[[V2]]] (%[[V7]], %[[V]], %[[Y]] : i64, f32, !variable.array<?xf32, output>)
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
