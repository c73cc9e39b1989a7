// RUN: cubelet-opt %s -t 'llvm{cpu=x86-64-v2}' | filecheck %s --check-prefixes CHECK,SSE
// RUN: cubelet-opt %s -t 'llvm{cpu=x86-64-v3}' | filecheck %s --check-prefixes CHECK,AVX2
// RUN: cubelet-opt %s -t 'llvm{cpu=x86-64-v4}' | filecheck %s --check-prefixes CHECK,AVX512

!A = !variable.array<?xf32, output>
!S = !variable.array<100xf32, shared>
!L = !variable.array<16xf32, local>
!V = vector<16xf32>
!J = vector<16xi32>
!M = vector<16xi1>

// CHECK-LABEL: define {{.*}} @func.masked_load(
// SSE:           br i1 {{.*}} !prof
// SSE:           load <16 x float>, ptr {{%\w+}}, align 4
// SSE:           call preserve_allcc void @copy_lanes.i32(ptr
// AVX2:          @llvm.masked.load(ptr align 4
// AVX512:        @llvm.masked.load(ptr align 4
func.func @masked_load(%x: !A, %i: i64, %m: !M) -> !V {
  %v = simd.load %x[%i] : !A -> !V if %m : !M
  func.return %v : !V
}

// CHECK-LABEL: define {{.*}} @func.masked_store(
// SSE:           store <16 x float>
// SSE:           call preserve_allcc void @copy_lanes.i32(ptr
// AVX2:          br i1 {{.*}} !prof
// AVX2:          store <16 x float>
// AVX2:          @llvm.masked.store(
// AVX512-NOT:    br i1
// AVX512:        @llvm.masked.store(
func.func @masked_store(%x: !A, %i: i64, %v: !V, %m: !M) {
  simd.store %x[%i], %v : !A, !V if %m : !M
  func.return
}

// CHECK-LABEL: define {{.*}} @func.constant_mask(
// CHECK-NOT:     llvm.masked
// CHECK:         load <5 x float>
// CHECK:         store <5 x float>
func.func @constant_mask(%x: !A, %i: i64, %j: i64) {
  %m = simd.constant [0, 1, 1, 1, 1, 1, 0, 0] : vector<8xi1>
  %v = simd.load %x[%i] : !A -> vector<8xf32> if %m : vector<8xi1>
  simd.store %x[%j], %v : !A, vector<8xf32> if %m : vector<8xi1>
  func.return
}

// CHECK-LABEL: define {{.*}} @func.on_the_stack(
// CHECK:         alloca [64 x i8]
// CHECK:         load <16 x float>
// CHECK-NEXT:    %[[OLD:\w+]] = freeze <16 x float>
// CHECK:         select <16 x i1> {{.*}}, <16 x float> %[[OLD]]
func.func @on_the_stack(%v: !V, %m: !M) -> !V {
  %zero = simd.constant 0 : i64
  %a = simd.stack : !L
  simd.store %a[%zero], %v : !L, !V if %m : !M
  %w = simd.load %a[%zero] : !L -> !V
  func.return %w : !V
}

// CHECK-LABEL: define {{.*}} @func.gather(
// SSE:           select <16 x i1> {{.*}}, <16 x ptr>
// SSE-NOT:       br i1
// SSE-COUNT-16:  load float
// AVX2-COUNT-2:  @llvm.x86.avx2.gather.d.d.256(
// AVX512:        @llvm.masked.gather(<16 x ptr> align 4
func.func @gather(%x: !A, %i: i64, %j: !J, %m: !M) -> !V {
  %v = simd.gather %x[%i + %j] : !A, !J -> !V if %m : !M
  func.return %v : !V
}

// CHECK-LABEL: define {{.*}} @func.scatter(
// SSE-NOT:       br i1
// SSE-COUNT-16:  store float
// AVX2-NOT:      br i1
// AVX2-COUNT-16: store float
// AVX512:        @llvm.masked.scatter(
func.func @scatter(%x: !A, %i: i64, %j: !J, %v: !V, %m: !M) {
  simd.scatter %x[%i + %j], %v : !A, !J, !V if %m : !M
  func.return
}

// CHECK-LABEL: define {{.*}} @func.permute(
// SSE:           and <16 x i32> {{%\w+}}, splat (i32 15)
// AVX2-COUNT-4:  @llvm.x86.avx2.permd(
// AVX512:        @llvm.x86.avx512.permvar.si.512(
func.func @permute(%v: !V, %j: !J) -> !V {
  %w = simd.permute %v[%j] : !V, !J -> !V
  func.return %w : !V
}

// Each shared array has an alias tag of its own, and a margin of 4096 bytes after it.
// CHECK-LABEL: define {{.*}} @run.kernel.nearby({{.*}} ptr noalias align 64 %scratch
// CHECK:         getelementptr i8, ptr %scratch, i64 0
// CHECK:         getelementptr i8, ptr %scratch, i64 4544
// CHECK:         load <16 x float>, ptr {{%\w+}}, align 4, !tbaa ![[A:\d+]]
// CHECK-NOT:     !tbaa ![[A]]{{$}}
// SSE:           select <16 x i1>
// AVX2:          select <16 x i1>
// AVX512:        @llvm.masked.store(
// CHECK:       @kernel.nearby = global {{.*}} { ptr @run.kernel.nearby, i64 9088,
simd.func @nearby(%i: i64, %on: i1) cube_dim [16] {
  %a = variable.shared_memory : !S
  %b = variable.shared_memory : !S
  %m = simd.splat %on : i1 -> !M
  %v = simd.load %a[%i] nearby : !S -> !V if %m : !M
  simd.store %b[%i] nearby, %v : !S, !V if %m : !M
  simd.return
}
