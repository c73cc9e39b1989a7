// RUN: %run-both %s --entry scale --count 2 x=[1,2,3] y=zeros:3 a=2.5 | filecheck %s
// RUN: %run-both %s --entry scale a=-inf [0,1,nan] ones:3 | filecheck %s --check-prefix SPECIAL
// RUN: %run-both %s m=arange flag=true | filecheck %s --check-prefix RESULTS
// RUN: %fail-both %s --entry scale --count 2 x=ones:4 y=zeros:3 a=1 2>&1 | filecheck %s --check-prefix FAULT
// RUN: cubelet-opt %s -p lower-to-variable | cubelet-run - --entry scale --count 2 [1,2,3] zeros:3 2.5 | filecheck %s
// RUN: cubelet-opt %s -p lower-to-simd | cubelet-run - --entry scale --count 2 [1,2,3] zeros:3 2.5 | filecheck %s

!in = !variable.array<?xf32, input>
!out = !variable.array<?xf32, output>
kernel.func @scale(%x: !in, %y: !out, %a: f32) cube_dim [2] {
  %i = variable.absolute_pos
  %n = variable.shape %x, 0 : !in
  %inside = kernel.binary lt %i, %n : i64
  %v = kernel.load_global %x[%i] if %inside : !in -> f32
  %w = kernel.binary mul %a, %v : f32
  // FAULT: run.mlir:17:3: error: index 3 is out of bounds for 'y' with extent 3
  kernel.store_global %y[%i], %w if %inside : !out, f32
  kernel.return
}

// CHECK:        y = [2.5, 5.0, 7.5]
// SPECIAL:      y = [nan, -inf, 1.0]

func.func @main(%m: memref<2x2xbf16>, %flag: i1) -> (memref<2x2xbf16>, i1) {
  return %m, %flag : memref<2x2xbf16>, i1
}

// RESULTS:      result0 = {{\[}}[0.0, 1.0], [2.0, 3.0]]
// RESULTS-NEXT: result1 = true
