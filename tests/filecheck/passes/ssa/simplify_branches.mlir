// RUN: cubelet-opt %s -p ssa-simplify-branches,ssa-dce | filecheck %s

// CHECK-LABEL: @decided
// CHECK-NEXT: %b = ssa.compute log(%x)
// CHECK-NEXT: ssa.return %b
// CHECK-NEXT: }
ssa.func @decided(%x: !ssa.tensor<f32[n]>) {
  %no = ssa.load_constant false : !ssa.tensor<i1[]>
  ssa.branch %no, ^then, ^else
^then:
  %a = ssa.compute exp(%x)
  ssa.jump ^join(%a)
^else:
  %b = ssa.compute log(%x)
  ssa.jump ^join(%b)
^join(%y: !ssa.tensor<f32[n]>):
  ssa.return %y
}

// CHECK-LABEL: @empty_block
// CHECK-NEXT: ssa.branch %c, ^else, ^join(%x)
ssa.func @empty_block(%x: !ssa.tensor<f32[n]>, %c: !ssa.tensor<i1[]>) {
  %not = ssa.compute not(%c)
  ssa.branch %not, ^then, ^else
^then:
  ssa.jump ^join(%x)
^else:
  %b = ssa.compute log(%x)
  ssa.jump ^join(%b)
^join(%y: !ssa.tensor<f32[n]>):
  ssa.return %y
}

// CHECK-LABEL: @invariant_argument
// CHECK:      ^loop(%sum: !ssa.tensor<f32[n]>):
// CHECK-NEXT: add(%sum, %x)
ssa.func @invariant_argument(%x: !ssa.tensor<f32[n]>, %more: !ssa.tensor<i1[]>) {
  ssa.jump ^loop(%x, %x)
^loop(%step: !ssa.tensor<f32[n]>, %sum: !ssa.tensor<f32[n]>):
  %next = ssa.compute add(%sum, %step)
  ssa.branch %more, ^loop(%step, %next), ^done
^done:
  ssa.return %next
}
