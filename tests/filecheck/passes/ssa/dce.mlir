// RUN: cubelet-opt %s -p ssa-dce | filecheck %s

// CHECK:      %finite = ssa.compute is_finite(%s)
// CHECK-NEXT: ssa.check %finite
// CHECK-NEXT: ssa.jump ^loop(%x)
// CHECK-NEXT: ^loop(%live: !ssa.tensor<f32[n]>):
// CHECK-NEXT: %next = ssa.compute exp(%live)
// CHECK-NEXT: ssa.branch %more, ^loop(%next), ^done
ssa.func @dead_cycle(%x: !ssa.tensor<f32[n]>, %s: !ssa.tensor<f32[]>, %more: !ssa.tensor<i1[]>) {
  %finite = ssa.compute is_finite(%s)
  ssa.check %finite else value "not finite"
  %start = ssa.compute neg(%x)
  ssa.jump ^loop(%start, %x)
^loop(%dead: !ssa.tensor<f32[n]>, %live: !ssa.tensor<f32[n]>):
  %unused = ssa.compute add(%dead, %live)
  %next = ssa.compute exp(%live)
  ssa.branch %more, ^loop(%unused, %next), ^done
^done:
  ssa.return %next
}
