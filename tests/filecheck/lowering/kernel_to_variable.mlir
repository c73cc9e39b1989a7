// RUN: cubelet-opt %s --split-input-file -p kernel-to-variable | filecheck %s

!in = !variable.array<?xf32, input>
!out = !variable.array<?xf32, output>

// Inputs, outputs and the scalars of each type are numbered apart.
// CHECK-LABEL: kernel.func @parameters
// CHECK-NEXT:    %[[A:\w+]] = variable.global_input_array 0
// CHECK-NEXT:    %[[Y:\w+]] = variable.global_output_array 0
// CHECK-NEXT:    %[[I:\w+]] = variable.global_scalar 0 : i64
// CHECK-NEXT:    %[[B:\w+]] = variable.global_input_array 1
// CHECK-NEXT:    %[[G:\w+]] = variable.global_scalar 0 : i1
// CHECK-NEXT:    %[[U:\w+]] = variable.read %[[A]][%[[I]]]
// CHECK-NEXT:    %[[CELL:\w+]] = variable.local_scalar
// CHECK-NEXT:    kernel.if %[[G]] {
// CHECK-NEXT:      %[[V:\w+]] = variable.read %[[B]][%[[I]]]
// CHECK-NEXT:      variable.set %[[CELL]], %[[V]]
// CHECK:         %[[PADDED:\w+]] = variable.get %[[CELL]]
// CHECK-NEXT:    variable.write %[[Y]][%[[I]]], %[[U]]
// CHECK-NEXT:    kernel.if %[[G]] {
// CHECK-NEXT:      variable.write %[[Y]][%[[I]]], %[[PADDED]]
kernel.func @parameters(%a: !in, %y: !out, %i: i64, %b: !in, %g: i1) cube_dim [1] {
  %u = kernel.load_global %a[%i] : !in -> f32
  %v = kernel.load_global %b[%i] if %g : !in -> f32
  kernel.store_global %y[%i], %u : !out, f32
  kernel.store_global %y[%i], %v if %g : !out, f32
  kernel.return
}

// -----

// CHECK-LABEL: kernel.func @declarations
// CHECK:         variable.local : !variable.cell<vector<4xf32>>
// CHECK-NEXT:    variable.local_array "window" : !variable.array<9xf32, local>
// CHECK-NEXT:    variable.shared_memory "tile" : !variable.array<8xi32, shared>
// CHECK-NEXT:    %[[I:\w+]] = variable.local_scalar : !variable.cell<i64>
// CHECK-NEXT:    %[[J:\w+]] = variable.local_scalar : !variable.cell<i64>
// CHECK-NEXT:    variable.set %[[J]], %[[N:\w+]]
// CHECK-NEXT:    variable.set %[[I]], %[[N]]
// CHECK-NEXT:    %[[TOP:\w+]] = variable.local_scalar : !variable.cell<f32>
// CHECK-NEXT:    %[[LOWEST:\w+]] = variable.constant_scalar -inf : f32
// CHECK-NEXT:    variable.set %[[TOP]], %[[LOWEST]]
// CHECK-NEXT:    %[[TOPS:\w+]] = variable.local_array
// CHECK-NEXT:    %[[LEAST:\w+]] = variable.constant_scalar -128 : i8
// CHECK:         kernel.loop %[[K:\w+]] =
// CHECK-NEXT:      variable.write %[[TOPS]][%[[K]]] flat, %[[LEAST]]
kernel.func @declarations(%n: i64) cube_dim [1] {
  %v = kernel.declare_var : !variable.cell<vector<4xf32>>
  %window = kernel.declare_var "window" : !variable.array<9xf32, local>
  %tile = kernel.declare_local_var "tile" : !variable.array<8xi32, shared>
  %i = kernel.declare_index
  %j = kernel.init_index %n
  kernel.set_index %i, %n
  %top = kernel.init_accumulator max : !variable.cell<f32>
  %tops = kernel.init_accumulator max : !variable.array<3xi8, local>
  kernel.return
}
