// RUN: cubelet-opt %s -p variable-locals-to-ssa | filecheck %s

!cell = !variable.cell<i64>

// CHECK-LABEL: kernel.func @carried
// CHECK-NEXT:    %[[ZERO:\w+]] = variable.constant_scalar 0 : i64
// CHECK-NEXT:    %[[LAST:\w+]] = scf.while (%[[A:\w+]] = %[[ZERO]])
// CHECK-NEXT:      %go = kernel.binary lt %[[A]], %n
// CHECK-NEXT:      scf.condition(%go) %[[A]]
// CHECK:         ^{{\w+}}(%[[B:\w+]]: i64):
// CHECK-NEXT:      %[[NEXT:\w+]] = scf.if %c -> (i64) {
// CHECK-NEXT:        scf.yield %n
// CHECK-NEXT:      } else {
// CHECK-NEXT:        scf.yield %[[B]]
// CHECK-NEXT:      }
// CHECK-NEXT:      scf.yield %[[NEXT]]
// CHECK:         kernel.print "{}" (%[[LAST]] : i64)
kernel.func @carried(%n: i64, %c: i1) cube_dim [4] {
  %cell = variable.local_scalar : !cell
  kernel.while {
    %now = variable.get %cell : !cell -> i64
    %go = kernel.binary lt %now, %n : i64
    kernel.condition %go
  } do {
    kernel.if %c {
      variable.set %cell, %n : !cell, i64
      kernel.end_if
    }
    kernel.end_loop
  }
  %last = variable.get %cell : !cell -> i64
  kernel.print "{}" (%last : i64)
  kernel.return
}
