// RUN: cubelet-opt %s -p variable-promote-arrays | filecheck %s

!own = !variable.array<2xf32, local>

// CHECK-LABEL: kernel.func @offsets
// CHECK-NOT:     "fixed"
// CHECK:         %indexed = variable.local_array "indexed"
// CHECK-NEXT:    variable.write %indexed[%i] flat, %{{\w+}}
// CHECK-NEXT:    kernel.return
kernel.func @offsets(%x: f32, %i: i64) cube_dim [8] {
  %fixed = variable.local_array "fixed" : !own
  %indexed = variable.local_array "indexed" : !own
  %one = variable.constant_scalar 1 : i64
  variable.write %fixed[%one] flat, %x : !own, f32
  %v = variable.read %fixed[%one] flat : !own -> f32
  variable.write %indexed[%i] flat, %v : !own, f32
  kernel.return
}
