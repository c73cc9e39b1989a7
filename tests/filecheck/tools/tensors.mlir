// RUN: %run-both %s --entry row_sums arange:2x3 | filecheck %s
// RUN: cubelet-opt %s -p lower-to-llvm --check-each-pass --entry layer -o %t 2>&1 | filecheck %s --check-prefix QUIET --allow-empty
// RUN: cubelet-opt %s -p lower-to-expr,expr-estimate,expr-fuse -t dot | filecheck %s --check-prefix DOT

ssa.func @row_sums(%x: !ssa.tensor<f32[n, 3]>) {
  %squares = ssa.compute mul(%x, %x) : !ssa.tensor<f32[n, 3]>
  %sums = ssa.compute reduce(%squares) {axes = [1], kind = "add"} : !ssa.tensor<f32[n]>
  ssa.return %sums
}

// CHECK: result = [5.0, 50.0]

// DOT:      label="expr.group
// DOT:      operation = mul
// DOT-NEXT: operation = reduce
// DOT-NEXT: expr.yield

ssa.func @layer(%x: !ssa.tensor<f32[n, 5]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[5, 18]>
  %y = ssa.compute matmul(%x, %w) : !ssa.tensor<f32[n, 18]>
  ssa.return %y
}

// QUIET-NOT: warning
