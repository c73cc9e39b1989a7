// RUN: %run-both %s matrix=[[2,1],[1,3]] start=[1,0] rounds=3 | filecheck %s
// RUN: cubelet-opt %s -p lower-to-expr,expr-estimate,expr-fuse -o %t.mlir
// RUN: %run-both %t.mlir matrix=[[2,1],[1,3]] start=[1,0] rounds=3 | filecheck %s

// Powers of a matrix times a vector, and the largest element of each, in a list that grows.
// CHECK: [15.0, 20.0]
// CHECK: [2.0, 5.0, 20.0]
ssa.func @powers(%matrix: !ssa.tensor<f32[n, n]>, %start: !ssa.tensor<f32[n]>, %rounds: !ssa.tensor<i64[]> scalar) {
  %zero = ssa.load_constant 0 : !ssa.tensor<i64[]>
  %one = ssa.load_constant 1 : !ssa.tensor<i64[]>
  %none = ssa.load_constant [] : !ssa.tensor<f32[0]>
  ssa.jump ^test
^test:
  %i = ssa.phi [%zero, ^entry], [%next, ^body] : !ssa.tensor<i64[]>
  %v = ssa.phi [%start, ^entry], [%w, ^body] : !ssa.tensor<f32[n]>
  %peaks = ssa.phi [%none : !ssa.tensor<f32[0]>, ^entry], [%longer : !ssa.tensor<f32[k + 1]>, ^body] : !ssa.tensor<f32[k]>
  %more = ssa.compute lt(%i, %rounds)
  ssa.branch %more, ^body, ^done
^body:
  %column = ssa.compute reshape(%v) {shape = [n, 1]}
  %product = ssa.compute matmul(%matrix, %column)
  %w = ssa.compute reshape(%product) {shape = [n]}
  %peak = ssa.compute reduce(%product) {kind = "max", axes = [0]}
  %longer = ssa.compute concat(%peaks, %peak) {axis = 0}
  %next = ssa.compute add(%i, %one)
  ssa.jump ^test
^done:
  ssa.return %v, %peaks
}
