// RUN: cubelet-opt %s -p 'variable-to-simd{cpu=x86-64-v3}' | filecheck %s

!out = !variable.array<?xf32, output>

// A branch runs only if some lane takes it, and its stores are masked.
// CHECK-LABEL: simd.func @branch
// CHECK:         %[[MASK:\w+]] = simd.compute lt %{{.*}} : vector<8xf32>
// CHECK-NEXT:    %[[ANY:\w+]] = simd.mask_test any %[[MASK]]
// CHECK-NEXT:    scf.if %[[ANY]] {
// CHECK-NEXT:      simd.store %y{{.*}} if %[[MASK]]
kernel.func @branch(%y: !out, %floor: f32) cube_dim [8] {
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %v = variable.read %y[%t] flat : !out -> f32
    %low = kernel.binary lt %v, %floor : f32
    scf.if %low {
      variable.write %y[%t] flat, %floor : !out, f32
    }
  }
  kernel.return
}

// Lanes that have left a loop keep their value.
// CHECK-LABEL: simd.func @loop
// CHECK:         scf.while (%[[RUNNING:\w+]] = %{{\w+}}, %{{\w+}} = %{{\w+}}) : (vector<8xi1>, vector<8xf32>)
// CHECK:           %[[STAYING:\w+]] = simd.compute and %[[RUNNING]]
// CHECK-NEXT:      simd.mask_test any %[[STAYING]]
// CHECK:         ^{{\w+}}(%[[MASK:\w+]]: vector<8xi1>, %[[OLD:\w+]]: vector<8xf32>):
// CHECK-NEXT:      %[[NEW:\w+]] = simd.compute add %[[OLD]], %[[OLD]]
// CHECK-NEXT:      simd.compute where %[[MASK]], %[[NEW]], %[[OLD]]
kernel.func @loop(%y: !out, %limit: f32) cube_dim [8] {
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %start = variable.read %y[%t] flat : !out -> f32
    %end = scf.while (%v = %start) : (f32) -> f32 {
      %go = kernel.binary lt %v, %limit : f32
      scf.condition(%go) %v : f32
    } do {
    ^body(%v: f32):
      %doubled = kernel.binary add %v, %v : f32
      scf.yield %doubled : f32
    }
    variable.write %y[%t] flat, %end : !out, f32
  }
  kernel.return
}

// While a scalar test shows that all lanes go on, the loop needs no mask.
// CHECK-LABEL: simd.func @strided_loop
// CHECK:         scf.while (%{{\w+}} = %{{\w+}}) : (i64)
// CHECK:           simd.store %y{{.*}}, vector<8xf32>{{$}}
// CHECK:         scf.while (%{{.*}}) : (vector<8xi1>, i64)
// CHECK:           simd.store %y{{.*}} if %
kernel.func @strided_loop(%y: !out, %n: i64, %v: f32) cube_dim [8] {
  %zero = variable.constant_scalar 0 : i64
  %step = variable.constant_scalar 8 : i64
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %end = scf.while (%k = %zero) : (i64) -> i64 {
      %i = kernel.binary add %t, %k : i64
      %go = kernel.binary lt %i, %n : i64
      scf.condition(%go) %k : i64
    } do {
    ^body(%k: i64):
      %i = kernel.binary add %t, %k : i64
      variable.write %y[%i] flat, %v : !out, f32
      %next = kernel.binary add %k, %step : i64
      scf.yield %next : i64
    }
  }
  kernel.return
}

// The lanes past the end of the cube are switched off by a constant mask.
// CHECK-LABEL: simd.func @ragged
// CHECK:         %[[MASK:\w+]] = simd.constant [true, true, true, true, true, false, false, false]
// CHECK:         simd.store %y{{.*}} if %[[MASK]]
kernel.func @ragged(%y: !out, %v: f32) cube_dim [5] {
  kernel.units [0, 0, 0] to [5, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    variable.write %y[%t] flat, %v : !out, f32
  }
  kernel.return
}

// A linear index is checked by its extremes; the lanes are looked at only if that fails.
// CHECK-LABEL: simd.func @checked
// CHECK:         simd.compute lt %{{\w+}}, %n : i64
// CHECK:         scf.if
// CHECK:           simd.mask_test any
// CHECK:             simd.fail index
kernel.func @checked(%first: i64, %n: i64) cube_dim [8] {
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %i = kernel.binary add %first, %t : i64
    kernel.check_index %i, %n in "'x'"
  }
  kernel.return
}
