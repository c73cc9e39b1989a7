// RUN: cubelet-opt %s -p ssa-cse | filecheck %s

// CHECK-LABEL: @zeros_differ
// CHECK: ssa.return %sum, %sum, %other, %leaky, %other_leaky
ssa.func @zeros_differ(%x: !ssa.tensor<f32[n]>) {
  %zero = ssa.load_constant 0.0 : !ssa.tensor<f32[]>
  %again = ssa.load_constant 0.0 : !ssa.tensor<f32[]>
  %negative = ssa.load_constant -0.0 : !ssa.tensor<f32[]>
  %sum = ssa.compute add(%x, %zero)
  %commuted = ssa.compute add(%again, %x)
  %other = ssa.compute add(%x, %negative)
  %leaky = ssa.compute leaky_relu(%x) {alpha = 0.0}
  %other_leaky = ssa.compute leaky_relu(%x) {alpha = -0.0}
  ssa.return %sum, %commuted, %other, %leaky, %other_leaky
}

// CHECK-LABEL: @only_from_dominators
// CHECK:      ^then:
// CHECK-NEXT: %inside = ssa.compute log(%outer)
// CHECK:      ^join:
// CHECK-NEXT: %after = ssa.compute log(%outer)
ssa.func @only_from_dominators(%x: !ssa.tensor<f32[n]>, %c: !ssa.tensor<i1[]>) {
  %outer = ssa.compute exp(%x)
  ssa.branch %c, ^then, ^join
^then:
  %inner = ssa.compute exp(%x)
  %inside = ssa.compute log(%inner)
  ssa.jump ^join
^join:
  %after = ssa.compute log(%outer)
  ssa.return %after
}

// CHECK-LABEL: @barrier
// CHECK: ssa.return %a, %b
ssa.func @barrier(%x: !ssa.tensor<f32[n]>) {
  %a = ssa.compute exp(%x)
  ssa.barrier
  %b = ssa.compute exp(%x)
  ssa.return %a, %b
}
