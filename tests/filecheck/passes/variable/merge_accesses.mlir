// RUN: cubelet-opt %s -p variable-merge-accesses,kernel-simplify | filecheck %s

!in = !variable.array<?xf32, input>
!out = !variable.array<?xf32, output>

kernel.func @pairs(%x: !in, %y: !out) cube_dim [8] {
  %one = variable.constant_scalar 1 : i64
  %two = variable.constant_scalar 2 : i64
  // CHECK:      kernel.units
  // CHECK:        %[[PAIR:\w+]] = variable.read %x[%even] flat : {{.*}} -> vector<2xf32>
  // CHECK-NEXT:   %[[A:\w+]] = variable.item_get %[[PAIR]]
  // CHECK-NEXT:   %[[B:\w+]] = variable.item_get %[[PAIR]]
  // CHECK-NEXT:   %[[SWAPPED:\w+]] = variable.make_item %[[B]], %[[A]]
  // CHECK-NEXT:   variable.write %y[%even] flat, %[[SWAPPED]]
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %even = kernel.binary mul %t, %two : i64
    %odd = kernel.binary add %even, %one : i64
    %a = variable.read %x[%even] flat : !in -> f32
    %b = variable.read %x[%odd] flat : !in -> f32
    variable.write %y[%even] flat, %b : !out, f32
    variable.write %y[%odd] flat, %a : !out, f32
  }
  // The arrays may overlap, so the second read may depend on the first write.
  // CHECK:      kernel.units
  // CHECK-NOT:    vector<
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %even = kernel.binary mul %t, %two : i64
    %odd = kernel.binary add %even, %one : i64
    %a = variable.read %x[%even] flat : !in -> f32
    variable.write %y[%even] flat, %a : !out, f32
    %b = variable.read %x[%odd] flat : !in -> f32
    variable.write %y[%odd] flat, %b : !out, f32
  }
  kernel.return
}
