// RUN: %run-both %s x=[1,2,3] state=zeros:32 | filecheck %s
// RUN: %fail-both %s x=[1,2,3] state=zeros:12 2>&1 | filecheck %s --check-prefix=FULL

ssa.func @doubled(%x: !ssa.tensor<f32[n]>) {
  %y = ssa.compute concat(%x, %x) {axis = 0}
  ssa.return %y
}

ssa.func @keep(%x: !ssa.tensor<f32[n]>, %state: !ssa.tensor<ui8[bytes]> memory) {
  %one = ssa.load_constant 1 : !ssa.tensor<i64[]>
  ssa.store %x, %state[%one] : !ssa.tensor<f32[n]>, !ssa.tensor<ui8[bytes]>
  %sum = ssa.compute reduce(%x) {axes = [0], kind = "add"}
  ssa.return %sum
}

// CHECK: result0 = [0.0, 0.0, 0.0, 0.0]
// CHECK: result1 = [0.0, 1.0, 2.0, 3.0]
// CHECK: result2 = [2.0, 4.0, 6.0, 2.0, 4.0, 6.0]
// CHECK: result3 = 6.0
// CHECK: result4 = true
// FULL: 4 elements from 0 on do not lie in memory that holds 3
ssa.func @main(%x: !ssa.tensor<f32[n]>, %state: !ssa.tensor<ui8[bytes]> memory) {
  %zero = ssa.load_constant 0 : !ssa.tensor<i64[]>
  %start = ssa.clock
  %old = ssa.load %state[%zero] : !ssa.tensor<ui8[bytes]> -> !ssa.tensor<f32[n + 1]>
  %y, %sum = ssa.fork [@doubled, @keep](%x, %x, %state)
      : (!ssa.tensor<f32[n]>, !ssa.tensor<f32[n]>, !ssa.tensor<ui8[bytes]>)
      -> (!ssa.tensor<f32[k]>, !ssa.tensor<f32[]>)
  %new = ssa.load %state[%zero] : !ssa.tensor<ui8[bytes]> -> !ssa.tensor<f32[n + 1]>
  %z = ssa.compute add(%y, %y)
  %end = ssa.clock
  %forward = ssa.compute le(%start, %end)
  ssa.return %old, %new, %z, %sum, %forward
}
