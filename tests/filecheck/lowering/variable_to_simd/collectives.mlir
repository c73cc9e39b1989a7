// RUN: cubelet-opt %s -p 'variable-to-simd{cpu=x86-64-v3}' | filecheck %s

!ints = !variable.array<?xi32, output>

// A block is one subcube, and a reduction halves it until one lane is left.
// CHECK-LABEL: simd.func @reduce
// CHECK:         simd.load %y{{.*}} -> vector<4xi32>
// CHECK:         simd.compute add %{{.*}} : vector<2xi32>
// CHECK:         simd.compute add %{{.*}} : vector<1xi32>
// CHECK-NEXT:    simd.extract
kernel.func @reduce(%y: !ints) cube_dim [8] subcube_dim 4 {
  kernel.units [0, 0, 0] to [8, 1, 1] {
    %t = variable.unit_pos_x
    %v = variable.read %y[%t] flat : !ints -> i32
    %sum = variable.subcube_reduce add %v : i32 -> i32
    variable.write %y[%t] flat, %sum : !ints, i32
  }
  kernel.return
}

// Lanes that update one place, and ignore its old value, combine first. Others take turns.
// CHECK-LABEL: simd.func @atomics
// CHECK-NOT:     scf.while
// CHECK:         simd.atomic add %y[%n]
// CHECK:         scf.while
// CHECK:           simd.atomic max
kernel.func @atomics(%y: !ints, %n: i64) cube_dim [8] {
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    %v = variable.read %y[%t] flat : !ints -> i32
    %unused = variable.atomic add %y[%n] flat (%v : i32) : !ints -> i32
    %old = variable.atomic max %y[%t] flat (%v : i32) : !ints -> i32
    variable.write %y[%t] flat, %old : !ints, i32
  }
  kernel.return
}

// The items of a block lie side by side, as they do in memory.
// CHECK-LABEL: simd.func @items
// CHECK:         %[[ITEMS:\w+]] = simd.load %y{{.*}} -> vector<8xi32>
// CHECK-NEXT:    simd.shuffle %[[ITEMS]] [1, 3, 5, 7]
kernel.func @items(%y: !ints) cube_dim [4] {
  %one = variable.constant_scalar 1 : i64
  kernel.units [0, 0, 0] to [4, 1, 1] lanes [4, 1, 1] {
    %t = variable.unit_pos_x
    %at = kernel.binary shl %t, %one : i64
    %pair = variable.read %y[%at] flat : !ints -> vector<2xi32>
    %second = variable.item_get %pair[%one] : vector<2xi32> -> i32
    variable.write %y[%t] flat, %second : !ints, i32
  }
  kernel.return
}

// The units of a lockstep cube are one block, whatever lanes the piece asks for.
// CHECK-LABEL: simd.func @lockstep
// CHECK-NOT:     scf.while
// CHECK:         simd.store {{.*}}vector<64xi32>
kernel.func @lockstep(%y: !ints, %v: i32) cube_dim [64] subcube_dim 64 lockstep {
  kernel.units [0, 0, 0] to [64, 1, 1] lanes [8, 1, 1] {
    %t = variable.unit_pos_x
    variable.write %y[%t] flat, %v : !ints, i32
  }
  kernel.return
}
