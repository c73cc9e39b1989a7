// RUN: cubelet-opt %s -p ssa-phis-to-arguments | filecheck %s
// RUN: cubelet-opt %s -p ssa-phis-to-arguments,ssa-arguments-to-phis | cubelet-opt | filecheck %s --check-prefix PHIS

// The two phis swap their values, so neither may see the other's new one.
// CHECK:      ssa.jump ^loop(%x, %y)
// CHECK-NEXT: ^loop(%a: !ssa.tensor<f32[n]>, %b: !ssa.tensor<f32[n]>):
// CHECK-NEXT: ssa.branch %more, ^loop(%b, %a), ^done(%a)
// CHECK-NEXT: ^done(%result: !ssa.tensor<f32[k]>):
// CHECK-NEXT: ssa.return %result

// PHIS:      ssa.jump ^loop{{$}}
// PHIS-NEXT: ^loop:
// PHIS-NEXT: %a = ssa.phi [%x, ^entry], [%b, ^loop]
// PHIS-NEXT: %b = ssa.phi [%y, ^entry], [%a, ^loop]
// PHIS-NEXT: ssa.branch %more, ^loop, ^done{{$}}
// PHIS-NEXT: ^done:
// PHIS-NEXT: %result = ssa.phi [%a : !ssa.tensor<f32[n]>, ^loop] : !ssa.tensor<f32[k]>
ssa.func @swap(%x: !ssa.tensor<f32[n]>, %y: !ssa.tensor<f32[n]>, %more: !ssa.tensor<i1[]>) {
  ssa.jump ^loop
^loop:
  %a = ssa.phi [%b, ^loop], [%x, ^entry] : !ssa.tensor<f32[n]>
  %b = ssa.phi [%y, ^entry], [%a, ^loop] : !ssa.tensor<f32[n]>
  ssa.branch %more, ^loop, ^done
^done:
  %result = ssa.phi [%a : !ssa.tensor<f32[n]>, ^loop] : !ssa.tensor<f32[k]>
  ssa.return %result
}
