// RUN: cubelet-opt %s -p variable-expand-positions,kernel-simplify | filecheck %s

// CHECK-LABEL: kernel.func @constants
// CHECK-DAG:     %[[SIZE:\w+]] = variable.constant_scalar 24 : i64
// CHECK-DAG:     %[[Y:\w+]] = variable.constant_scalar 3 : i64
// CHECK-DAG:     %[[WIDTH:\w+]] = variable.constant_scalar 16 : i64
// CHECK-DAG:     %[[RANK:\w+]] = variable.constant_scalar 2 : i64
// CHECK:         kernel.print "{} {} {} {}" (%[[SIZE]], %[[Y]], %[[WIDTH]], %[[RANK]] :
kernel.func @constants(%x: !variable.array<?x?xf32, input>) cube_dim [8, 3] subcube_dim 16 {
  %size = variable.cube_dim
  %y = variable.cube_dim_y
  %width = variable.subcube_dim
  %rank = variable.rank
  kernel.print "{} {} {} {}" (%size, %y, %width, %rank : i64, i64, i64, i64)
  kernel.return
}

// CHECK-LABEL: kernel.func @positions
// CHECK-DAG:     %[[DX:\w+]] = variable.constant_scalar 8 : i64
// CHECK-DAG:     %[[DY:\w+]] = variable.constant_scalar 3 : i64
// CHECK:         %[[UY:\w+]] = variable.unit_pos_y
// CHECK-NEXT:    %[[ROW:\w+]] = kernel.binary mul %[[UY]], %[[DX]]
// CHECK-NEXT:    %[[UX:\w+]] = variable.unit_pos_x
// CHECK-NEXT:    %unit = kernel.binary add %[[ROW]], %[[UX]]
// CHECK-NEXT:    %[[CY:\w+]] = variable.cube_pos_y
// CHECK-NEXT:    %[[FIRST:\w+]] = kernel.binary mul %[[CY]], %[[DY]]
// CHECK-NEXT:    %y = kernel.binary add %[[FIRST]], %[[UY]]
kernel.func @positions() cube_dim [8, 3] {
  %unit = variable.unit_pos
  %y = variable.absolute_pos_y
  kernel.print "{} {}" (%unit, %y : i64, i64)
  kernel.return
}
