// RUN: cubelet-opt %s -p 'variable-to-simd{cpu=x86-64-v3}' | filecheck %s

!in = !variable.array<?xf32, input>
!indices = !variable.array<?xi32, input>
!out = !variable.array<?xf32, output>

// CHECK-LABEL: simd.func @kinds
kernel.func @kinds(%x: !in, %order: !indices, %y: !out, %n: i64) cube_dim [8] {
  %two = variable.constant_scalar 2 : i64
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    // CHECK:      simd.load %x[%n] : {{.*}} -> f32
    %uniform = variable.read %x[%n] flat : !in -> f32
    // CHECK:      simd.load %x[%n] : {{.*}} -> vector<8xf32>
    %after = kernel.binary add %n, %t : i64
    %contiguous = variable.read %x[%after] flat : !in -> f32
    // CHECK:      simd.shuffle %{{\w+}} [7, 6, 5, 4, 3, 2, 1, 0]
    %before = kernel.binary sub %n, %t : i64
    %reversed = variable.read %x[%before] flat : !in -> f32
    // The second load overlaps the first, so as not to pass the last element.
    // CHECK:      simd.shuffle %{{\w+}} [0, 2, 4, 6, 9, 11, 13, 15]
    %twice = kernel.binary mul %t, %two : i64
    %strided = variable.read %x[%twice] flat : !in -> f32
    // CHECK:      %[[ORDER:\w+]] = simd.load %order
    // CHECK-NEXT: simd.gather %x[%n + %[[ORDER]]] : {{.*}}, vector<8xi32>
    %narrow = variable.read %order[%t] flat : !indices -> i32
    %wide = kernel.unary cast %narrow : i32 to i64
    %shifted = kernel.binary add %wide, %n : i64
    %gathered = variable.read %x[%shifted] flat : !in -> f32
    %a = kernel.ternary mul_add %uniform, %contiguous, %reversed : f32
    %b = kernel.ternary mul_add %a, %strided, %gathered : f32
    // CHECK:      simd.store %y[%{{\w+}}], %{{\w+}} : {{.*}}, vector<8xf32>
    variable.write %y[%t] flat, %b : !out, f32
  }
  kernel.return
}

// Rows a run-time distance apart are one access each, and a transposition is done in registers.
// CHECK-LABEL: simd.func @transposed
// CHECK-COUNT-4: simd.load %x{{.*}} -> vector<4xf32>
// CHECK-NOT:     simd.gather
// CHECK:         simd.shuffle %{{\w+}} [0, 1, 4, 5]
// CHECK:         simd.store %y{{.*}}, vector<4xf32>
kernel.func @transposed(%x: !in, %y: !out, %n: i64) cube_dim [4, 4] {
  kernel.units [0, 0, 0] to [4, 4, 1] lanes [4, 4, 1] {
    %i = variable.unit_pos_x
    %j = variable.unit_pos_y
    %row_i = kernel.binary mul %i, %n : i64
    %row_j = kernel.binary mul %j, %n : i64
    %from = kernel.binary add %row_i, %j : i64
    %to = kernel.binary add %row_j, %i : i64
    %v = variable.read %x[%from] flat : !in -> f32
    variable.write %y[%to] flat, %v : !out, f32
  }
  kernel.return
}

// A remainder is linear in all blocks but those that span two rows.
// CHECK-LABEL: simd.func @wrapped
// CHECK:         scf.if
// CHECK-NEXT:      simd.load %x{{.*}} -> vector<8xf32>
// CHECK:         } else {
// CHECK:           simd.gather %x
kernel.func @wrapped(%x: !in, %y: !out, %first: i64, %n: i64) cube_dim [8] {
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %i = kernel.binary add %first, %t : i64
    %column = kernel.binary floor_mod %i, %n : i64
    %v = variable.read %x[%column] flat : !in -> f32
    variable.write %y[%t] flat, %v : !out, f32
  }
  kernel.return
}
