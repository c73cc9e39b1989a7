// RUN: cubelet-opt %s --split-input-file -p kernel-to-variable,variable-flatten-accesses | filecheck %s

!dense = !variable.array<?x?xf32, input>
!strided = !variable.array<?xf32, output, strided>

// CHECK-LABEL: kernel.func @axes
// CHECK:         %[[ROWS:\w+]] = variable.shape %[[X:\w+]], 0
// CHECK-NEXT:    %[[COLUMNS:\w+]] = variable.shape %[[X]], 1
// CHECK:         %[[STRIDE:\w+]] = variable.stride %[[Y:\w+]], 0
// CHECK:         %[[ROW:\w+]] = kernel.binary mul %[[I:\w+]], %[[COLUMNS]]
// CHECK-NEXT:    %[[AT:\w+]] = kernel.binary add %[[ROW]], %[[J:\w+]]
// CHECK-NEXT:    kernel.check_index %[[I]], %[[ROWS]] in "axis 0 of 'x'"
// CHECK-NEXT:    kernel.check_index %[[J]], %[[COLUMNS]] in "axis 1 of 'x'"
// CHECK-NEXT:    %v = variable.read %[[X]][%[[AT]]] flat
// CHECK-NEXT:    %[[TO:\w+]] = kernel.binary mul %[[I]], %[[STRIDE]]
// CHECK-NEXT:    kernel.check_index %[[I]], %{{\w+}} in "'y'"
// CHECK-NEXT:    variable.write %[[Y]][%[[TO]]] flat, %v
kernel.func @axes(%x: !dense, %y: !strided, %i: i64, %j: i64) cube_dim [1] {
  %v = variable.read %x[%i, %j] : !dense -> f32
  variable.write %y[%i], %v : !strided, f32
  kernel.return
}

// -----

!out = !variable.array<?xf32, output>

// CHECK-LABEL: kernel.func @slice
// CHECK:         kernel.assert %{{\w+}} else index "slice [{}, {}) is out of bounds for axis 0 of 'y' with extent {}"
// CHECK-NEXT:    %[[LENGTH:\w+]] = kernel.binary sub %[[B:\w+]], %[[A:\w+]]
// CHECK-NEXT:    %[[AT:\w+]] = kernel.binary add %[[A]], %[[I:\w+]]
// CHECK-NEXT:    kernel.check_index %[[I]], %[[LENGTH]] in "a slice of 'y'"
// CHECK-NEXT:    variable.write %{{\w+}}[%[[AT]]] flat
kernel.func @slice(%y: !out, %a: i64, %b: i64, %i: i64, %v: f32) cube_dim [1] {
  %s = variable.slice %y[%a to %b] axis 0 : !out -> !out
  variable.write %s[%i], %v : !out, f32
  kernel.return
}

// An array in a cell is a choice among those that the cell can hold.
// CHECK-LABEL: kernel.func @choice
// CHECK-NOT:     !variable.cell<!variable.array
// CHECK-NOT:     kernel.check_index
// CHECK:         %[[FIRST:\w+]] = kernel.binary eq
// CHECK-NEXT:    kernel.if %[[FIRST]] {
// CHECK-NEXT:      variable.write
// CHECK:         } else {
// CHECK-NEXT:      variable.write
kernel.func @choice(%x: !out, %y: !out, %c: i1, %i: i64, %v: f32) cube_dim [1] unchecked {
  %cell = variable.local : !variable.cell<!out>
  variable.set %cell, %x : !variable.cell<!out>, !out
  kernel.if %c {
    variable.set %cell, %y : !variable.cell<!out>, !out
    kernel.end_if
  }
  %chosen = variable.get %cell : !variable.cell<!out> -> !out
  variable.write %chosen[%i], %v : !out, f32
  kernel.return
}
