// RUN: %run-both %s 'x=[7,-7,-8,5]' 'y=[-2,2,-1,0]' | filecheck %s

// CHECK:      truncated = [-3, -3, -8, 0]
// CHECK-NEXT: floored = [-4, -4, -8, 3]
// CHECK-NEXT: remainders = [1, -1, 0, 0]
// CHECK-NEXT: wrapped = [5, -5, 7, 5]
// CHECK-NEXT: widened = [5, -5, -9, 5]
// CHECK-NEXT: shifted = [-2, 2, 0, -6]
// CHECK-NEXT: ones = [3, 2, 1, 2]
// CHECK-NEXT: mean = 0
// CHECK-NEXT: product = 1960
// The result may be the second operand.
// CHECK-NEXT: reversed = [-7, 7, -7, 5]
graph.program {
  graph.dynamic @x : i4[4]
  graph.dynamic @y : i4[4]
  graph.volatile @truncated : i4[4]
  graph.volatile @floored : i4[4]
  graph.volatile @remainders : i4[4]
  graph.volatile @wrapped : i4[4]
  graph.volatile @widened : i16[4]
  graph.volatile @shifted : i4[4]
  graph.volatile @ones : u8[4]
  graph.volatile @mean : i4
  graph.volatile @product : i32
  graph.volatile @reversed : i4[4]
  graph.block @entry {
    graph.op div(@x, @y) -> @truncated
    graph.op floor_div(@x, @y) {div_by_zero_mask = 3} -> @floored
    graph.op rem(@x, @y) -> @remainders
    graph.op add(@x, @y) -> @wrapped
    graph.op add(@x, @y) {acc = i16} -> @widened
    graph.op shl(@x) {bits = 1} -> @shifted
    graph.op popcount(@x) -> @ones
    graph.op mean_axis(@x) {axes = [0]} -> @mean
    graph.op prod_axis(@x) {axes = [0], acc = i32} -> @product
    graph.transfer @y -> @reversed
    graph.op sub(@x, @reversed) -> @reversed
  }
}
