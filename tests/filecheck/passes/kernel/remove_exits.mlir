// RUN: cubelet-opt %s --split-input-file -p kernel-remove-exits | filecheck %s

// What follows an early return moves into the other branch.
// CHECK-LABEL: kernel.func @guard
// CHECK:         kernel.if %done {
// CHECK:           kernel.end_if
// CHECK-NEXT:    } else {
// CHECK-NEXT:      kernel.print "rest"
// CHECK-NEXT:      kernel.end_if
// CHECK-NEXT:    }
// CHECK-NEXT:    kernel.return
kernel.func @guard(%done: i1) cube_dim [4] {
  kernel.if %done {
    kernel.return
  }
  kernel.print "rest"
  kernel.return
}

// -----

// A break stops the loop's test; a continue only skips the rest of a round. The step comes first.
// CHECK-LABEL: kernel.func @loop
// CHECK:         %[[BROKE:\w+]] = variable.local : !variable.cell<i1>
// CHECK:         kernel.while {
// CHECK:           variable.get %[[BROKE]]
// CHECK:           kernel.condition
// CHECK-NEXT:    } do {
// CHECK:           kernel.binary add %{{\w+}}, %one
// CHECK:           %[[SKIPS:\w+]] = variable.local : !variable.cell<i1>
// CHECK:               variable.set %[[BROKE]]
// CHECK:               variable.set %[[SKIPS]]
// CHECK:           kernel.binary or
// CHECK-NEXT:      %[[STAYS:\w+]] = kernel.unary not
// CHECK-NEXT:      kernel.if %[[STAYS]] {
// CHECK-NEXT:        kernel.print "rest"
// CHECK-NOT:     kernel.{{break|continue|loop}}
kernel.func @loop(%n: i64, %a: i1, %b: i1) cube_dim [4] {
  %one = variable.constant_scalar 1 : i64
  kernel.loop %i = %one to %n step %one {
    kernel.if %a {
      kernel.if %b {
        kernel.break
      } else {
        kernel.continue
      }
      kernel.end_if
    }
    kernel.print "rest"
    kernel.end_loop
  }
  kernel.return
}

// -----

// CHECK-LABEL: kernel.func @scope
// CHECK-NOT:     kernel.{{scope|leave}}
// CHECK:         } else {
// CHECK-NEXT:      kernel.print "inside"
// CHECK-NEXT:      kernel.end_if
// CHECK-NEXT:    }
// CHECK-NEXT:    kernel.print "after"
kernel.func @scope(%a: i1) cube_dim [4] {
  kernel.scope {
    kernel.if %a {
      kernel.leave
    }
    kernel.print "inside"
    kernel.leave
  }
  kernel.print "after"
  kernel.return
}
