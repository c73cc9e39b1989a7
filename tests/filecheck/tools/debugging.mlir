// RUN: cubelet-opt %s -p dce,kernel-to-variable,dce --print-ir-after-all -o %t 2>&1 | filecheck %s
// RUN: cubelet-opt %s -p lower-to-simd --print-ir-after=kernel-to-variable -o %t 2>&1 | filecheck %s --check-prefix ONE
// RUN: cubelet-opt %s -p lower-to-simd --time-passes -o %t 2>&1 | filecheck %s --check-prefix TIME
// RUN: %diagnostics --remarks -p lower-to-simd -o %t
// RUN: cubelet-opt --list-passes | filecheck %s --check-prefix LIST
// RUN: cubelet-opt %s -t llvm | filecheck %s --check-prefix LLVM
// RUN: cubelet-opt %s -p lower-to-simd | cubelet-opt -t 'llvm{optimize=true}' | filecheck %s --check-prefix LLVM
// RUN: cubelet-opt %s -t 'asm{cpu=neoverse-n1}' | filecheck %s --check-prefix ARM

kernel.func @pick(%at: !variable.array<?xi64, input>, %y: !variable.array<?xf32, output>) cube_dim [64] {
  %i = variable.absolute_pos
  %j = kernel.load_global %at[%i] : !variable.array<?xi64, input> -> i64
  // expected-remark @below {{gather}}
  %v = kernel.load_global %y[%j] : !variable.array<?xf32, output> -> f32
  %w = kernel.binary mul %v, %v : f32
  kernel.store_global %y[%i], %w : !variable.array<?xf32, output>, f32
  kernel.return
}

// CHECK:      // dce changed nothing
// CHECK-NEXT: // IR after kernel-to-variable
// CHECK:      variable.read
// CHECK:      // dce changed nothing

// ONE:        // IR after kernel-to-variable
// ONE-NOT:    //

// TIME:       {{\d+\.\d+}} ms kernel-to-variable
// TIME:       {{\d+\.\d+}} ms total

// LIST:       mlir-to-kernel
// LIST-NEXT:  Turns ordinary MLIR into host functions and kernels.
// LIST:       lower-to-simd{cpu="" sanitize=false {{.*}}strategy="balanced"
// LIST:       From xDSL:
// LIST:       canonicalize

// LLVM:       fmul <{{\d+}} x float>

// ARM:        fmul v{{\d+}}.4s
