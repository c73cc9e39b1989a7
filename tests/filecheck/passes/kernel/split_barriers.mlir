// RUN: cubelet-opt %s -p kernel-split-barriers,kernel-simplify | filecheck %s

!in = !variable.array<?xf32, input>
!out = !variable.array<?xf32, output>
!own = !variable.array<3xf32, local>

// The index is computed again after the cut, and the loaded value is kept.
// CHECK-LABEL: kernel.func @crossing
// CHECK:         %[[SLOT:\w+]] = variable.shared_memory : !variable.array<8xf32, shared>
// CHECK-NEXT:    %c = variable.cube_pos_x
// CHECK-NEXT:    kernel.units [0, 0, 0] to [8, 1, 1] {
// CHECK:           %[[V:\w+]] = variable.read %x
// CHECK:           variable.write %[[SLOT]][%{{\w+}}] flat, %[[V]]
// CHECK-NEXT:    }
// CHECK-NEXT:    kernel.units [0, 0, 0] to [8, 1, 1] {
// CHECK-NEXT:      %[[T:\w+]] = variable.unit_pos_x
// CHECK-NEXT:      %[[I:\w+]] = kernel.binary add %c, %[[T]]
// CHECK:           %[[KEPT:\w+]] = variable.read %[[SLOT]]
// CHECK-NEXT:      variable.write %y[%[[I]]] flat, %[[KEPT]]
kernel.func @crossing(%x: !in, %y: !out) cube_dim [8] {
  %t = variable.unit_pos_x
  %c = variable.cube_pos_x
  %i = kernel.binary add %c, %t : i64
  %v = variable.read %x[%i] flat : !in -> f32
  kernel.local_barrier
  variable.write %y[%i] flat, %v : !out, f32
  kernel.return
}

// A loop around a barrier runs once for the cube. The sum is updated in place in its slot.
// CHECK-LABEL: kernel.func @loop
// CHECK:         %[[SUMS:\w+]] = variable.shared_memory
// CHECK:         scf.while (%{{\w+}} = %{{\w+}}) : (i64) -> i64
// CHECK:           kernel.units
// CHECK:             %[[OLD:\w+]] = variable.read %[[SUMS]]
// CHECK-NEXT:        %[[NEW:\w+]] = kernel.binary add %[[OLD]]
// CHECK-NEXT:        variable.write %[[SUMS]][%{{\w+}}] flat, %[[NEW]]
// CHECK-NOT:       kernel.units
// CHECK:           scf.yield
kernel.func @loop(%x: !in, %y: !out, %n: i64, %start: f32) cube_dim [8] {
  %t = variable.unit_pos_x
  %one = variable.constant_scalar 1 : i64
  %last:2 = scf.while (%i = %one, %sum = %start) : (i64, f32) -> (i64, f32) {
    %go = kernel.binary lt %i, %n : i64
    scf.condition(%go) %i, %sum : i64, f32
  } do {
  ^body(%i: i64, %sum: f32):
    %v = variable.read %x[%t] flat : !in -> f32
    %more = kernel.binary add %sum, %v : f32
    kernel.local_barrier
    %next = kernel.binary add %i, %one : i64
    scf.yield %next, %more : i64, f32
  }
  variable.write %y[%t] flat, %last#1 : !out, f32
  kernel.return
}

// Units that have ended sit out the later pieces, which run only if any unit is left.
// CHECK-LABEL: kernel.func @early_end
// CHECK:         %[[ANYONE:\w+]] = variable.read %{{\w+}}[%{{\w+}}] flat : !variable.array<1xi1, shared>
// CHECK-NEXT:    scf.if %[[ANYONE]] {
// CHECK-NEXT:      kernel.units
// CHECK:             %[[ALIVE:\w+]] = kernel.binary lt
// CHECK-NEXT:        scf.if %[[ALIVE]] {
// CHECK-NEXT:          kernel.print "on"
kernel.func @early_end(%n: i64) cube_dim [8] {
  %t = variable.unit_pos_x
  %inside = kernel.binary lt %t, %n : i64
  scf.if %inside {
    kernel.local_barrier
    kernel.print "on"
  }
  kernel.return
}

// CHECK-LABEL: kernel.func @local_arrays
// CHECK:         variable.shared_memory "lasting" : !variable.array<24xf32, shared>
// CHECK:         kernel.units
// CHECK-NEXT:      variable.local_array "brief"
kernel.func @local_arrays(%i: i64, %v: f32) cube_dim [8] {
  %brief = variable.local_array "brief" : !own
  %lasting = variable.local_array "lasting" : !own
  variable.write %brief[%i] flat, %v : !own, f32
  variable.write %lasting[%i] flat, %v : !own, f32
  kernel.local_barrier
  %kept = variable.read %lasting[%i] flat : !own -> f32
  kernel.print "{}" (%kept : f32)
  kernel.return
}
