// RUN: cubelet-opt %s -p ssa-to-expr,expr-estimate,expr-fuse,expr-insert-copies,expr-plan-memory | filecheck %s
// RUN: not cubelet-opt %s -p 'ssa-to-expr,expr-estimate,expr-fuse,expr-plan-memory{memory_budget=1000}' 2>&1 | filecheck %s --check-prefix BUDGET
// BUDGET: the leanest plan takes 1,200 bytes, over the budget of 1,000

// CHECK-LABEL: @slots_are_used_again
// CHECK: scan({{.*}} slot = 0}
// CHECK: scan({{.*}} slot = 1}
// CHECK: scan({{.*}} slot = 0}
// CHECK: scan({{.*}} place = "memory"}
ssa.func @slots_are_used_again(%x: !ssa.tensor<f32[100]>) {
  %a = ssa.compute scan(%x) {kind = "add", axis = 0}
  %b = ssa.compute scan(%a) {kind = "add", axis = 0}
  %c = ssa.compute scan(%b) {kind = "add", axis = 0}
  %d = ssa.compute scan(%c) {kind = "add", axis = 0}
  ssa.return %d
}

// CHECK-LABEL: @a_size_from_data_is_allocated_by_itself
// CHECK-NOT: slot
ssa.func @a_size_from_data_is_allocated_by_itself(%count: !ssa.tensor<i64[]> scalar) {
  ssa.bind "n" = %count
  %i = ssa.compute iota() {axis = 0, shape = [n]}
  %a = ssa.compute scan(%i) {kind = "add", axis = 0}
  %b = ssa.compute scan(%a) {kind = "add", axis = 0}
  ssa.return %b
}
