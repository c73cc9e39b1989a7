// RUN: cubelet-opt %s -p ssa-decompose | filecheck %s
// RUN: cubelet-opt %s -p ssa-decompose --print-debuginfo | filecheck %s --check-prefix PLACE

// CHECK-LABEL: @softmax
// CHECK-NEXT: %[[MAX:\w+]] = ssa.compute reduce(%x) {axes = [1], kind = "max"}
// CHECK:      %[[WIDE:\w+]] = ssa.compute view(%[[MAX]]) {at = [d0]} : !ssa.tensor<f32[n, m]>
// CHECK-NEXT: sub(%x, %[[WIDE]])
// CHECK-NEXT: %[[E:\w+]] = ssa.compute exp(
// CHECK:      %y = ssa.compute div(%[[E]],
// PLACE: exp({{.*}}decompose.mlir":12:3)
ssa.func @softmax(%x: !ssa.tensor<f32[n, m]>) {
  %y = ssa.compute softmax(%x)
  ssa.return %y
}

// CHECK-LABEL: @pooling
// CHECK-NEXT: %[[LEAST:\w+]] = ssa.load_constant -inf
// CHECK-NEXT: %[[PADDED:\w+]] = ssa.compute pad(%x, %[[LEAST]]) {high = [0, 1], low = [0, 1]}
// CHECK:      %[[WINDOWS:\w+]] = ssa.compute view(%[[PADDED]]) {at = [d0, 2*d1 + d2]} : !ssa.tensor<f32[n, 4, 3]>
// CHECK-NEXT: %y = ssa.compute reduce(%[[WINDOWS]]) {axes = [2], kind = "max"}
ssa.func @pooling(%x: !ssa.tensor<f32[n, 8]>) {
  %y = ssa.compute reduce_window(%x) {kind = "max", sizes = [1, 3], strides = [1, 2], low = [0, 1], high = [0, 1]}
  ssa.return %y
}
