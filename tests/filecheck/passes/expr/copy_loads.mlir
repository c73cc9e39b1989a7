// RUN: cubelet-opt %s -p ssa-to-expr,expr-estimate,expr-fuse,expr-order,expr-copy-loads | filecheck %s

// CHECK-LABEL: @read_before_the_store
// CHECK-NOT: pack
ssa.func @read_before_the_store(%state: !ssa.tensor<ui8[bytes]> memory) {
  %zero = ssa.load_constant 0 : !ssa.tensor<i64[]>
  %old = ssa.load %state[%zero] : !ssa.tensor<ui8[bytes]> -> !ssa.tensor<f32[8]>
  %new = ssa.compute neg(%old)
  ssa.store %new, %state[%zero] : !ssa.tensor<f32[8]>, !ssa.tensor<ui8[bytes]>
  ssa.return
}

// CHECK-LABEL: @read_after_the_store
// CHECK:      %[[COPY:\w+]] = expr.group {{.*}} = %old)
// CHECK-NEXT:   pack({{.*}}"its memory is written meanwhile"
// CHECK:      ssa.store %x
// CHECK:      expr.group {{.*}} = %[[COPY]])
ssa.func @read_after_the_store(%x: !ssa.tensor<f32[8]>, %state: !ssa.tensor<ui8[bytes]> memory) {
  %zero = ssa.load_constant 0 : !ssa.tensor<i64[]>
  %old = ssa.load %state[%zero] : !ssa.tensor<ui8[bytes]> -> !ssa.tensor<f32[8]>
  ssa.store %x, %state[%zero] : !ssa.tensor<f32[8]>, !ssa.tensor<ui8[bytes]>
  %negated = ssa.compute neg(%old)
  ssa.return %negated
}

// CHECK-LABEL: @only_dense_tensors_are_stored
// CHECK: pack({{.*}}"it must be dense"
// CHECK: ssa.store
ssa.func @only_dense_tensors_are_stored(%x: !ssa.tensor<f32[8]> strided, %state: !ssa.tensor<ui8[bytes]> memory) {
  %zero = ssa.load_constant 0 : !ssa.tensor<i64[]>
  ssa.store %x, %state[%zero] : !ssa.tensor<f32[8]>, !ssa.tensor<ui8[bytes]>
  ssa.return
}
