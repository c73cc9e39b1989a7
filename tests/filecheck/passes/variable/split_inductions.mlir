// RUN: cubelet-opt %s -p variable-split-inductions,kernel-simplify | filecheck %s

// CHECK-LABEL: kernel.func @grid_stride
// CHECK:         %[[ZERO:\w+]] = variable.constant_scalar 0 : i64
// CHECK:         %[[DONE:\w+]] = scf.while (%[[K:\w+]] = %[[ZERO]])
// CHECK-NEXT:      %[[I:\w+]] = kernel.binary add %t, %[[K]]
// CHECK-NEXT:      kernel.binary lt %[[I]], %n
// CHECK:         ^{{\w+}}(%[[PROGRESS:\w+]]: i64):
// CHECK-NEXT:      %[[NEXT:\w+]] = kernel.binary add %[[PROGRESS]], %stride
// CHECK-NEXT:      scf.yield %[[NEXT]]
// CHECK:         %[[LAST:\w+]] = kernel.binary add %t, %[[DONE]]
// CHECK-NEXT:    kernel.print "{}" (%[[LAST]] : i64)
kernel.func @grid_stride(%n: i64, %stride: i64) cube_dim [8] {
  %t = variable.unit_pos_x
  %last = scf.while (%i = %t) : (i64) -> i64 {
    %go = kernel.binary lt %i, %n : i64
    scf.condition(%go) %i : i64
  } do {
  ^body(%i: i64):
    %next = kernel.binary add %i, %stride : i64
    scf.yield %next : i64
  }
  kernel.print "{}" (%last : i64)
  kernel.return
}
