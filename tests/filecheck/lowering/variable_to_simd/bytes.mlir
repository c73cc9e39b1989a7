// RUN: cubelet-opt %s -p 'variable-to-simd{cpu=x86-64-v3}' | filecheck %s

!in = !variable.array<?xui8, input>
!out = !variable.array<?xi32, output>

// 200 times a byte fits 16 bits, but its square does not.
// CHECK-LABEL: simd.func @narrowed
// CHECK:         simd.compute mul {{.*}} : vector<16xui16>
// CHECK:         simd.compute mul {{.*}} : vector<16xi32>
kernel.func @narrowed(%x: !in, %y: !out) cube_dim [16] {
  %factor = variable.constant_scalar 200 : i32
  kernel.units [0, 0, 0] to [16, 1, 1] lanes [16, 1, 1] {
    %t = variable.unit_pos_x
    %byte = variable.read %x[%t] flat : !in -> ui8
    %wide = kernel.unary cast %byte : ui8 to i32
    %scaled = kernel.binary mul %wide, %factor : i32
    %square = kernel.binary mul %scaled, %scaled : i32
    variable.write %y[%t] flat, %square : !out, i32
  }
  kernel.return
}

// AVX2 cannot mask bytes, so idle lanes are loaded too wherever the array holds them.
// CHECK-LABEL: simd.func @idle_lanes
// CHECK:         %[[SIZE:\w+]] = variable.shape %x, 0
// CHECK:         %[[INSIDE:\w+]] = simd.compute lt %{{\w+}}, %[[SIZE]]
// CHECK-NEXT:    scf.if %[[INSIDE]]
// CHECK-NEXT:      simd.load {{.*}} -> vector<16xui8>{{$}}
// CHECK:         } else {
// CHECK:           simd.load {{.*}} -> vector<16xui8> if
kernel.func @idle_lanes(%x: !in, %y: !out, %n: i64) cube_dim [16] {
  kernel.units [0, 0, 0] to [16, 1, 1] lanes [16, 1, 1] {
    %t = variable.unit_pos_x
    %is_active = kernel.binary lt %t, %n : i64
    scf.if %is_active {
      %byte = variable.read %x[%t] flat : !in -> ui8
      %wide = kernel.unary cast %byte : ui8 to i32
      variable.write %y[%t] flat, %wide : !out, i32
    }
  }
  kernel.return
}
