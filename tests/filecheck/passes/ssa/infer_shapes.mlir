// RUN: cubelet-opt %s -p ssa-infer-shapes,ssa-dce | filecheck %s

// A shape goes through a tensor, as exported models have it.
// CHECK-LABEL: @shape_chain
// CHECK-NEXT: %y = ssa.compute reshape(%x) : !ssa.tensor<f32[m*n, 4]>
// CHECK-NEXT: %z = ssa.compute exp(%y) : !ssa.tensor<f32[m*n, 4]>
ssa.func @shape_chain(%x: !ssa.tensor<f32[n, m, 4]>) {
  %n = ssa.compute extent() {of = n}
  %m = ssa.compute extent() {of = m}
  %ns = ssa.compute reshape(%n) {shape = [1]}
  %ms = ssa.compute reshape(%m) {shape = [1]}
  %shape = ssa.compute concat(%ns, %ms) {axis = 0}
  %last = ssa.load_constant -1 : !ssa.tensor<i64[]>
  %picked = ssa.compute gather(%shape, %last)
  %rows = ssa.compute mul(%picked, %n)
  ssa.bind "rows" = %rows
  %y = ssa.compute reshape(%x) {shape = [rows, 4]}
  %z = ssa.compute exp(%y)
  ssa.return %z
}

// CHECK-LABEL: @may_be_negative
// CHECK:      ssa.check {{.*}} else value "an extent or a position cannot be negative
// CHECK-NEXT: iota() {axis = 0} : !ssa.tensor<i64[n - 3]>
ssa.func @may_be_negative(%x: !ssa.tensor<f32[n]>) {
  %n = ssa.compute extent() {of = n - 3}
  ssa.bind "k" = %n
  %y = ssa.compute iota() {axis = 0, shape = [k]}
  ssa.return %y
}

// CHECK-LABEL: @data_stays_unknown
// CHECK-NEXT: ssa.bind "k" = %size
ssa.func @data_stays_unknown(%size: !ssa.tensor<i64[]>) {
  ssa.bind "k" = %size
  %y = ssa.compute iota() {axis = 0, shape = [k]}
  ssa.return %y
}

// CHECK-LABEL: @loop
// CHECK: ^loop(%same: !ssa.tensor<f32[n]>, %grown: !ssa.tensor<f32[b]>):
ssa.func @loop(%x: !ssa.tensor<f32[n]>, %more: !ssa.tensor<i1[]>) {
  ssa.jump ^loop(%x, %x)
^loop(%same: !ssa.tensor<f32[a]>, %grown: !ssa.tensor<f32[b]>):
  %next = ssa.compute exp(%same)
  %longer = ssa.compute concat(%grown, %next) {axis = 0}
  ssa.branch %more, ^loop(%next, %longer), ^done
^done:
  ssa.return %longer
}
