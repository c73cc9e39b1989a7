// RUN: cubelet-opt %s -p ssa-to-expr,expr-estimate,expr-fuse,expr-insert-copies | filecheck %s

// CHECK-LABEL: @a_parameter_takes_its_own_new_value
// CHECK:     add({{.*}} into = 0, place
// CHECK-NOT: expr.group
ssa.func @a_parameter_takes_its_own_new_value(%x: !ssa.tensor<f32[n]>, %y: !ssa.tensor<f32[n]>) updates [0] {
  %sum = ssa.compute add(%x, %y)
  ssa.return %sum
}

// CHECK-LABEL: @but_no_other
// CHECK: neg({{.*}}metadata {cut = "it is a result", place = "memory"}
ssa.func @but_no_other(%x: !ssa.tensor<f32[n]>) {
  %y = ssa.compute neg(%x)
  ssa.return %y
}

// CHECK-LABEL: @a_scatter_spares_its_source
// CHECK:      %[[COPY:\w+]] = expr.group rows n (%{{\w+}} = %x)
// CHECK-NEXT:   "its source must outlast an update"
// CHECK:      expr.group rows 1 (%{{\w+}} = %[[COPY]],
ssa.func @a_scatter_spares_its_source(%x: !ssa.tensor<f32[n]>, %v: !ssa.tensor<f32[k]>, %i: !ssa.tensor<i64[k]>) {
  %y = ssa.compute scatter(%x, %v, %i) {kind = "add"}
  ssa.return %y
}

// CHECK-LABEL: @only_the_edge_that_needs_it_copies
// CHECK:      ssa.branch %c, ^[[EDGE:\w+]], ^join(%y)
// CHECK-NEXT: ^[[EDGE]]:
// CHECK-NEXT:   %[[COPY:\w+]] = expr.group rows n (%{{\w+}} = %x)
// CHECK:        ssa.jump ^other(%[[COPY]])
// CHECK:      ^join(%r: {{.*}}):
// CHECK-NEXT:   %[[SECOND:\w+]] = expr.group
// CHECK:        ssa.return %r, %[[SECOND]]
ssa.func @only_the_edge_that_needs_it_copies(%x: !ssa.tensor<f32[n]>, %c: !ssa.tensor<i1[]> scalar) {
  %y = ssa.compute neg(%x)
  ssa.branch %c, ^other(%x), ^join(%y)
^other(%z: !ssa.tensor<f32[n]>):
  ssa.jump ^join(%z)
^join(%r: !ssa.tensor<f32[n]>):
  ssa.return %r, %r
}
