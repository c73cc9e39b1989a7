// RUN: %diagnostics -p mlir-to-kernel --remarks

func.func @odd_width(%x: i32) {
  // expected-error @below {{the type i7 is not supported}}
  %r = arith.trunci %x : i32 to i7
  return
}

// -----

// expected-error @below {{must hold integers or floats}}
func.func @element(%x: memref<4xvector<2xf32>>) {
  return
}

// -----

// expected-error @below {{needs the default or a strided layout}}
func.func @layout(%x: memref<4xf32, affine_map<(i) -> (3 - i)>>) {
  return
}

// -----

func.func @address(%x: memref<4xf32>) {
  // expected-error @below {{'memref.extract_aligned_pointer_as_index' is not supported}}
  %r = "memref.extract_aligned_pointer_as_index"(%x) : (memref<4xf32>) -> index
  return
}

// -----

memref.global @state : memref<f32> = dense<0.0>
func.func @mutable_global() {
  // expected-error @below {{@state must be a constant memref.global with a value}}
  %r = memref.get_global @state : memref<f32>
  return
}

// -----

memref.global constant @pair : memref<2xf32> = dense<[1.0, 2.0]>
func.func @global_type() {
  // expected-error @below {{its type is not that of @pair}}
  %r = memref.get_global @pair : memref<3xf32>
  return
}

// -----

func.func @atomic(%x: memref<f32>, %v: f32) {
  // expected-error @below {{it needs an index for each axis, and one of addf}}
  %r = memref.atomic_rmw mulf %v, %x[] : (f32, memref<f32>) -> f32
  return
}

// -----

func.func @cast(%x: memref<4xf32>) {
  // expected-error @below {{the result's rank or element type does not follow from the operands}}
  %r = memref.cast %x : memref<4xf32> to memref<2x2xf32>
  return
}

// -----

func.func @subview(%x: memref<4x4xf32>) {
  // expected-error @below {{it needs an offset, a size and a stride for each axis}}
  %r = memref.subview %x[0] [2] [1] : memref<4x4xf32> to memref<2xf32>
  return
}

// -----

func.func @reshape(%x: memref<4x4xf32, strided<[8, 1]>>) {
  // expected-error @below {{its source needs the default layout}}
  %r = memref.collapse_shape %x [[0, 1]] : memref<4x4xf32, strided<[8, 1]>> into memref<16xf32>
  return
}

// -----

func.func @heap_in_a_loop(%n: index) {
  // expected-remark @below {{runs as scalar code on one thread: it holds a memref.alloc}}
  scf.parallel (%i) = (%n) to (%n) step (%n) {
    %a = memref.alloc(%n) : memref<?xf32>
    memref.dealloc %a : memref<?xf32>
  }
  return
}

// -----

func.func @other_dialect(%x: memref<4xf32>) -> f32 {
  // expected-error @below {{no pattern lowers affine.load}}
  %r = affine.load %x[0] : memref<4xf32>
  return %r : f32
}

// -----

// expected-error @below {{expected a memref type}}
memref.global constant @g : f32 = dense<1.0>
