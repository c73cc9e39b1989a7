// RUN: cubelet-opt %s -t 'llvm{cpu=x86-64-v3}' | filecheck %s --check-prefix LLVM
// RUN: cubelet-opt %s -t 'asm{cpu=x86-64-v3}' | filecheck %s --check-prefix AVX2
// RUN: cubelet-opt %s -t 'asm{cpu=x86-64-v4}' | filecheck %s --check-prefix AVX512
// RUN: cubelet-opt %s -t 'asm{cpu=neoverse-n1}' | filecheck %s --check-prefix NEON

// A mask goes around the loop in lanes as wide as those compared, and is never packed.
// LLVM:      loop{{\d+}}:
// LLVM:        phi <32 x float>
// LLVM-NOT:    phi <32 x i1>
// LLVM:        @llvm.arithmetic.fence(

// AVX2-NOT:  {{vpack|vpmovzx|vpmovsx}}
// AVX2:      vfmadd{{.*}}%ymm
// AVX2-NOT:  {{vpack|vpmovzx|vpmovsx}}
// AVX2:      vtestps %ymm
// AVX2-NOT:  {{vpack|vpmovzx|vpmovsx}}

// AVX512-NOT: %ymm
// AVX512:     vfmadd{{.*}}%zmm
// AVX512:     kortest
// AVX512-NOT: %ymm

// NEON-NOT:  {{uzp1|xtn|shll}}
// NEON:      fmla v{{\d+}}.4s
// NEON-NOT:  {{uzp1|xtn|shll}}
// NEON:      {{[us]m..v}} s{{\d+}}, v{{\d+}}.4s
// NEON-NOT:  {{uzp1|xtn|shll}}

!V = vector<32xf32>
!I = vector<32xi32>
!M = vector<32xi1>
!In = !variable.array<?xf32, input>
!Out = !variable.array<?xi32, output>

simd.func @escape(%re: !In, %im: !In, %y: !Out, %limit: i32) cube_dim [32] {
  %cube = variable.cube_pos_x
  %width = simd.constant 32 : i64
  %at = simd.compute mul %cube, %width : i64
  %cr = simd.load %re[%at] : !In -> !V
  %ci = simd.load %im[%at] : !In -> !V
  %origin = simd.constant 0.0 : !V
  %four = simd.constant 4.0 : !V
  %none = simd.constant 0 : !I
  %one = simd.constant 1 : !I
  %all = simd.constant true : !M
  %limits = simd.splat %limit : i32 -> !I
  %0, %1, %count, %2 = scf.while (%a = %origin, %b = %origin, %n = %none, %alive = %all)
      : (!V, !V, !I, !M) -> (!V, !V, !I, !M) {
    %bb = simd.compute mul %b, %b : !V
    %norm = simd.compute mul_add %a, %a, %bb : !V
    %inside = simd.compute le %norm, %four : !V
    %early = simd.compute lt %n, %limits : !I
    %both = simd.compute and %inside, %early : !M
    %active = simd.compute and %both, %alive : !M
    %some = simd.mask_test any %active : !M
    scf.condition(%some) %a, %b, %n, %active : !V, !V, !I, !M
  } do {
  ^body(%p: !V, %q: !V, %k: !I, %on: !M):
    %qq = simd.compute mul %q, %q : !V
    %shift = simd.compute sub %cr, %qq : !V
    %next_p = simd.compute mul_add %p, %p, %shift : !V
    %twice = simd.compute add %p, %p : !V
    %next_q = simd.compute mul_add %twice, %q, %ci : !V
    %more = simd.compute add %k, %one : !I
    %next_k = simd.compute where %on, %more, %k : !I
    scf.yield %next_p, %next_q, %next_k, %on : !V, !V, !I, !M
  }
  simd.store %y[%at], %count : !Out, !I
  simd.return
}
