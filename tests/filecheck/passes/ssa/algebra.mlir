// RUN: cubelet-opt %s -p ssa-algebra,ssa-dce | filecheck %s

// CHECK-LABEL: @floats
// CHECK:      %plus_zero = ssa.compute add(%x, %zero)
// CHECK-NEXT: %times_zero = ssa.compute mul(%x, %zero)
// CHECK-NEXT: %difference = ssa.compute sub(%x, %x)
// CHECK-NEXT: %[[QUARTER:\w+]] = ssa.load_constant 0.25
// CHECK-NEXT: %quartered = ssa.compute mul(%x, %[[QUARTER]])
// CHECK-NEXT: %huge = ssa.compute div(%x, %tiny)
// CHECK-NEXT: ssa.return %plus_zero, %x, %times_zero, %difference, %quartered, %huge
ssa.func @floats(%x: !ssa.tensor<f32[n]>) {
  %zero = ssa.load_constant 0.0 : !ssa.tensor<f32[]>
  %negative_zero = ssa.load_constant -0.0 : !ssa.tensor<f32[]>
  %four = ssa.load_constant 4.0 : !ssa.tensor<f32[]>
  %tiny = ssa.load_constant 0x00000001 : !ssa.tensor<f32[]>
  %plus_zero = ssa.compute add(%x, %zero)
  %same = ssa.compute add(%negative_zero, %x)
  %times_zero = ssa.compute mul(%x, %zero)
  %difference = ssa.compute sub(%x, %x)
  %quartered = ssa.compute div(%x, %four)
  %huge = ssa.compute div(%x, %tiny)
  ssa.return %plus_zero, %same, %times_zero, %difference, %quartered, %huge
}

// CHECK-LABEL: @integers
// CHECK-NEXT: %zero = ssa.load_constant 0
// CHECK-NEXT: %product = ssa.compute view(%zero) {at = []} : !ssa.tensor<i32[n]>
// CHECK-NEXT: ssa.return %x, %product
ssa.func @integers(%x: !ssa.tensor<i32[n]>) {
  %zero = ssa.load_constant 0 : !ssa.tensor<i32[]>
  %zeros = ssa.compute view(%zero) {at = [], shape = [n]}
  %sum = ssa.compute add(%zeros, %x)
  %product = ssa.compute mul(%x, %zero)
  ssa.return %sum, %product
}

// CHECK-LABEL: @casts
// CHECK-NEXT: %narrow = ssa.compute cast(%x) : !ssa.tensor<f16[n]>
// CHECK-NEXT: %rounded = ssa.compute cast(%narrow) : !ssa.tensor<f32[n]>
// CHECK-NEXT: ssa.return %x, %rounded
ssa.func @casts(%x: !ssa.tensor<f32[n]>) {
  %wide = ssa.compute cast(%x) {to = f64}
  %back = ssa.compute cast(%wide) {to = f32}
  %narrow = ssa.compute cast(%x) {to = f16}
  %rounded = ssa.compute cast(%narrow) {to = f32}
  ssa.return %back, %rounded
}

// CHECK-LABEL: @views
// CHECK-NEXT: %column = ssa.compute view(%x) {at = [2*d0 + 1, 3]} : !ssa.tensor<f32[4]>
// CHECK-NEXT: %second = ssa.compute update(%x, %q) {at = [0, d0]}
// CHECK-NEXT: ssa.return %x, %column, %second, %q
ssa.func @views(%x: !ssa.tensor<f32[8, m]>, %p: !ssa.tensor<f32[m]>, %q: !ssa.tensor<f32[m]>) {
  %turned = ssa.compute view(%x) {at = [d1, d0], shape = [m, 8]}
  %back = ssa.compute view(%turned) {at = [d1, d0], shape = [8, m]}
  %column = ssa.compute view(%turned) {at = [3, 2 * d0 + 1], shape = [4]}
  %first = ssa.compute update(%x, %p) {at = [0, d0]}
  %second = ssa.compute update(%first, %q) {at = [0, d0]}
  %row = ssa.compute view(%second) {at = [0, d0], shape = [m]}
  ssa.return %back, %column, %second, %row
}
