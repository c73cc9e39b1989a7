// RUN: cubelet-opt %s -p ssa-fold-constants,ssa-dce | filecheck %s

// CHECK-LABEL: @integers_wrap
// CHECK-NEXT: %sum = ssa.load_constant -1794967296 : !ssa.tensor<i32[]>
// CHECK-NEXT: %total = ssa.load_constant 44 : !ssa.tensor<i8[]>
// CHECK-NEXT: ssa.return
ssa.func @integers_wrap() {
  %a = ssa.load_constant 2000000000 : !ssa.tensor<i32[]>
  %b = ssa.load_constant 500000000 : !ssa.tensor<i32[]>
  %sum = ssa.compute add(%a, %b)
  %factors = ssa.load_constant [100, 3] : !ssa.tensor<i8[2]>
  %total = ssa.compute reduce(%factors) {kind = "mul", axes = [0]}
  %holds = ssa.compute gt(%a, %b)
  ssa.check %holds else error "never"
  ssa.return %sum, %total
}

// Compiled code might round these otherwise, and the bad index must raise when it runs.
// CHECK-LABEL: @left_alone
// CHECK: exp(%x)
// CHECK: reduce(%x)
// CHECK: gather(%x, %i)
// CHECK: view(%i) {at = []}
ssa.func @left_alone() {
  %x = ssa.load_constant [0.1, 0.2, 0.3] : !ssa.tensor<f32[3]>
  %i = ssa.load_constant 3 : !ssa.tensor<i64[]>
  %e = ssa.compute exp(%x)
  %s = ssa.compute reduce(%x) {kind = "add", axes = [0]}
  %g = ssa.compute gather(%x, %i)
  %wide = ssa.compute view(%i) {at = [], shape = [100]}
  ssa.return %e, %s, %g, %wide
}
