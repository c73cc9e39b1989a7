// RUN: cubelet-opt %s -p ssa-hoist,ssa-sink-views,ssa-dce | filecheck %s

// CHECK-LABEL: @nested
// CHECK-NEXT: %turned = ssa.compute view(%w)
// CHECK-NEXT: %once = ssa.compute matmul(%turned, %w)
// CHECK-NEXT: ssa.jump ^outer
// CHECK:      ^outer(%a
// CHECK-NEXT: %each_outer = ssa.compute add(%once, %a)
// CHECK:      ^inner(%b
// CHECK-NEXT: %[[AGAIN:\w+]] = ssa.compute view(%w)
// CHECK-NEXT: %mixed = ssa.compute mul(%b, %[[AGAIN]])
// CHECK-NEXT: %next = ssa.compute add(%mixed, %each_outer)
ssa.func @nested(%w: !ssa.tensor<f32[n, n]>, %more: !ssa.tensor<i1[]>) {
  ssa.jump ^outer(%w)
^outer(%a: !ssa.tensor<f32[n, n]>):
  ssa.jump ^inner(%a)
^inner(%b: !ssa.tensor<f32[n, n]>):
  %turned = ssa.compute view(%w) {at = [d1, d0], shape = [n, n]}
  %once = ssa.compute matmul(%turned, %w)
  %each_outer = ssa.compute add(%once, %a)
  %mixed = ssa.compute mul(%b, %turned)
  %next = ssa.compute add(%mixed, %each_outer)
  ssa.branch %more, ^inner(%next), ^latch
^latch:
  ssa.branch %more, ^outer(%next), ^done
^done:
  ssa.return %next
}

// A loop that never runs must not raise, and what an iteration may skip is not worth moving.
// CHECK-LABEL: @stays
// CHECK-NEXT: ssa.jump ^loop
// CHECK:      ^body:
// CHECK-NEXT: gather(%x, %i)
// CHECK-NEXT: view(%x) {at = [5]}
// CHECK:      ^rare:
// CHECK-NEXT: reduce(%x)
ssa.func @stays(%x: !ssa.tensor<f32[n]>, %i: !ssa.tensor<i64[]>, %s: !ssa.tensor<f32[]>, %c: !ssa.tensor<i1[]>) {
  ssa.jump ^loop(%s)
^loop(%a: !ssa.tensor<f32[]>):
  ssa.branch %c, ^body, ^done
^body:
  %picked = ssa.compute gather(%x, %i)
  %sixth = ssa.compute view(%x) {at = [5], shape = []}
  %sum = ssa.compute add(%picked, %sixth)
  ssa.branch %c, ^rare, ^loop(%sum)
^rare:
  %total = ssa.compute reduce(%x) {kind = "add", axes = [0]}
  ssa.jump ^loop(%total)
^done:
  ssa.return %a
}
