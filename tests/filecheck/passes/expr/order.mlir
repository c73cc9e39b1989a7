// RUN: cubelet-opt %s -p ssa-to-expr,expr-estimate,expr-fuse,expr-order | filecheck %s
// RUN: cubelet-opt %s -p 'ssa-to-expr,expr-estimate,expr-fuse,expr-order{strategy=least_compute}' | filecheck %s --check-prefix SOURCE

// Each large scan is reduced before the next is made.
// CHECK: %a = expr.group
// CHECK: %s = expr.group
// CHECK: %b = expr.group
// CHECK: %t = expr.group
// SOURCE: %a = expr.group
// SOURCE: %b = expr.group
// SOURCE: %s = expr.group
ssa.func @two_chains(%x: !ssa.tensor<f32[n, m]>, %y: !ssa.tensor<f32[n, m]>) {
  %a = ssa.compute scan(%x) {kind = "add", axis = 0}
  %b = ssa.compute scan(%y) {kind = "add", axis = 0}
  %s = ssa.compute reduce(%a) {kind = "max", axes = [1]}
  %t = ssa.compute reduce(%b) {kind = "max", axes = [1]}
  ssa.return %s, %t
}
