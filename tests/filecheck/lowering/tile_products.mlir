// RUN: cubelet-opt %s -p 'ssa-to-expr{cpu=sapphirerapids}' | filecheck %s
// RUN: cubelet-opt %s -t 'asm{cpu=sapphirerapids}' | filecheck %s --check-prefix AMX
// RUN: cubelet-opt %s -t 'asm{cpu=sapphirerapids precision=fma}' | filecheck %s --check-prefix FMA

// AMX: tdpbf16ps
// AMX: ldtilecfg
// AMX: vfmadd
// FMA-NOT: {{tdpbf16ps|ldtilecfg}}

// CHECK-LABEL: @many_rows
// CHECK: expr.node pack({{.*}}) {form = "bf16x3", purpose = "panels"}
// CHECK: expr.node matmul{{.*}} {left = "bf16x3", packed = true, right = "bf16x3", tile = [32, 32, 192], unit = "tiles"}
ssa.func @many_rows(%x: !ssa.tensor<f32[128, 256]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[256, 256]>
  %y = ssa.compute matmul(%x, %w)
  ssa.return %y
}

// With few rows, the time would go into reading the weight, which pieces make larger.
// CHECK-LABEL: @perhaps_few_rows
// CHECK: expr.node pack({{.*}}) {purpose = "panels"}
// CHECK: expr.node matmul{{.*}} packed = false, {{.*}} unit = "tiles"}
ssa.func @perhaps_few_rows(%x: !ssa.tensor<f32[n, 256]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[256, 256]>
  %y = ssa.compute matmul(%x, %w)
  ssa.return %y
}
