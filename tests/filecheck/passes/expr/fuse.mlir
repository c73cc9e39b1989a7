// RUN: cubelet-opt %s -p ssa-to-expr,expr-estimate,expr-fuse | filecheck %s --check-prefixes CHECK,STORED
// RUN: cubelet-opt %s -p 'ssa-to-expr,expr-estimate,expr-fuse{strategy=least_memory}' | filecheck %s --check-prefixes CHECK,AGAIN
// RUN: cubelet-opt %s -p 'ssa-to-expr,expr-estimate,expr-fuse{memory_budget=100000}' | filecheck %s --check-prefixes CHECK,AGAIN
// RUN: not cubelet-opt %s -p 'expr-fuse{strategy=quick}' 2>&1 | filecheck %s --check-prefix UNKNOWN
// UNKNOWN: there is no strategy 'quick'

// CHECK-LABEL: @rows_fuse
// CHECK-NEXT: expr.group rows n (
// CHECK-NEXT:   reduce({{.*}} place = "cube"
// CHECK-NEXT:   view(
// CHECK-NEXT:   div({{.*}}cut = "it is a result", place = "memory"}
// CHECK-NEXT:   expr.yield
ssa.func @rows_fuse(%x: !ssa.tensor<f32[n, m]>) hints {n = 50, m = 50} {
  %sums = ssa.compute reduce(%x) {kind = "add", axes = [1]}
  %spread = ssa.compute view(%sums) {at = [d0]} : !ssa.tensor<f32[n, m]>
  %y = ssa.compute div(%x, %spread)
  ssa.return %y
}

// CHECK-LABEL: @columns_do_not
// STORED:      exp({{.*}} place = "memory"}
// STORED-NOT:  exp(
// AGAIN:       exp({{.*}} in_place{{$}}
// CHECK:       reduce({{.*}}cut = "each row of its reader needs other rows of it", place = "memory"}
// CHECK:       expr.group rows 500 (
// AGAIN:       exp({{.*}} in_place{{$}}
// CHECK:       div(
ssa.func @columns_do_not(%x: !ssa.tensor<f32[500, 400]>) {
  %e = ssa.compute exp(%x)
  %sums = ssa.compute reduce(%e) {kind = "add", axes = [0]}
  %spread = ssa.compute view(%sums) {at = [d1]} : !ssa.tensor<f32[500, 400]>
  %shares = ssa.compute div(%e, %spread)
  %y = ssa.compute reduce(%shares) {kind = "max", axes = [1]}
  ssa.return %y
}

// CHECK-LABEL: @a_product_takes_an_epilogue
// CHECK:      expr.group ahead
// CHECK:      expr.group rows 40 (
// CHECK:        pack({{.*}} cost 1200{{$}}
// CHECK:        matmul({{.*}} place = "cube"
// CHECK-NEXT:   tanh({{.*}} place = "memory"}
ssa.func @a_product_takes_an_epilogue(%x: !ssa.tensor<f32[40, 30]>) {
  %w = ssa.load_constant @w : !ssa.tensor<f32[30, 64]>
  %p = ssa.compute matmul(%x, %w)
  %y = ssa.compute tanh(%p)
  ssa.return %y
}

// CHECK-LABEL: @a_barrier_cuts_but_keeps_the_order_of_axes
// CHECK:      neg({{.*}}cut = "a barrier or the end of a block follows it", into = 0, order = [1, 0], place = "memory"}
// CHECK:      ssa.barrier
// CHECK-NEXT: expr.group
ssa.func @a_barrier_cuts_but_keeps_the_order_of_axes(%x: !ssa.tensor<f32[30, 40]>) {
  %t = ssa.compute view(%x) {at = [d1, d0]} : !ssa.tensor<f32[40, 30]>
  %a = ssa.compute neg(%t)
  ssa.barrier
  %b = ssa.compute abs(%a)
  ssa.return %b
}
