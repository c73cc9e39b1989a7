// DEFINE: %{save} = %python -c "import onnx.parser, sys; open(sys.argv[2], 'wb').write(onnx.parser.parse_model(open(sys.argv[1]).read()).SerializeToString())"
// RUN: %{save} %S/Inputs/encoder.onnxtxt %t.onnx
// RUN: cubelet-opt %t.onnx | cubelet-opt | filecheck %s
// RUN: %{save} %S/Inputs/branch.onnxtxt %t.branch.onnx
// RUN: cubelet-opt %t.branch.onnx | cubelet-opt | filecheck %s --check-prefix BRANCH

// CHECK:      ssa.func @main(%ids: !ssa.tensor<i64[batch, length]>
// CHECK:        %[[EMBEDDED:.*]] = ssa.compute gather(%words, %ids) : !ssa.tensor<f32[batch, length, 8]>

// A layer norm is two sums and elementwise ops, as if it had been written out.
// CHECK-NEXT:   ssa.compute reduce(%[[EMBEDDED]]) {axes = [2], kind = "add"}
// CHECK:        ssa.compute reduce({{.*}}) {axes = [2], kind = "add"}
// CHECK:        ssa.compute sqrt
// CHECK:        %[[PROJECTED:.*]] = ssa.compute matmul

// Nothing is left of Shape, Concat and Gather, nor of the bounds of Range.
// CHECK-NEXT:   %[[PARTED:.*]] = ssa.compute reshape(%[[PROJECTED]]) : !ssa.tensor<f32[batch, length, 2, 4]>
// CHECK-NEXT:   ssa.compute view(%[[PARTED]]) {at = [d0, d2, d1, d3]} : !ssa.tensor<f32[batch, 2, length, 4]>
// CHECK-NOT:    ssa.bind
// CHECK:        ssa.compute iota() {axis = 0} : !ssa.tensor<i64[length]>
// CHECK-NOT:    ssa.bind
// CHECK:        ssa.return

// BRANCH:      ssa.branch %twice
// BRANCH:      ssa.compute concat(%x, %x) {axis = 0} : !ssa.tensor<f32[2*n]>
// BRANCH:      %[[Y:.*]] = ssa.phi {{.*}} : !ssa.tensor<f32[n.1]>
// BRANCH-NEXT: ssa.return %[[Y]]
