// RUN: cubelet-opt %s --split-input-file -t 'asm{cpu=x86-64-v3}' | filecheck %s
// RUN: cubelet-opt %s --split-input-file -t 'llvm{cpu=x86-64-v4 optimize=true}' \
// RUN:   | filecheck %s --check-prefix AVX512

// Callers keep vectors in registers across this function, so it must not clear their upper halves.
// CHECK-LABEL: copy_lanes.i8:
// CHECK-NOT:     vzeroupper
// CHECK:         .size copy_lanes.i8
func.func @bytes(%x: !variable.array<?xui8, output>, %i: i64, %v: vector<32xui8>, %m: vector<32xi1>) {
  simd.store %x[%i], %v : !variable.array<?xui8, output>, vector<32xui8> if %m : vector<32xi1>
  func.return
}

// -----

// LLVM's own folding confirms the order of the permute's operands.
// CHECK-LABEL:  func.permuted:
// AVX512:       <float 1.000000e+01, float 4.000000e+01, float 2.000000e+01>
func.func @permuted() -> vector<3xf32> {
  %v = simd.constant [10.0, 20.0, 30.0, 40.0] : vector<4xf32>
  %j = simd.constant [0, 3, 1] : vector<3xi32>
  %w = simd.permute %v[%j] : vector<4xf32>, vector<3xi32> -> vector<3xf32>
  func.return %w : vector<3xf32>
}
