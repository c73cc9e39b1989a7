// RUN: %run-both %s --steps 2 'x=[[1,2],[3,-4]];[[5,6]]' | filecheck %s

// CHECK:      step 1: sums = {{\[\[}}3.0], [-1.0]]
// CHECK-NEXT: step 1: total = [14.0, 8.0]
// CHECK-NEXT: step 1: flipped = {{\[\[}}1.0, 3.0], [2.0, -4.0]]
// CHECK-NEXT: step 1: kept = {{\[\[}}1.0, 2.0], [2.5, -2.0]]
// CHECK-NEXT: step 1: small = [-7, -7]
// CHECK-NEXT: step 1: wide = [9, 9]
// Volatile variables start anew, and a transfer is a copy.
// CHECK-NEXT: step 2: sums = {{\[\[}}11.0]]
// CHECK-NEXT: step 2: total = [15.0, 16.0]
graph.program {
  graph.dynamic @x : f32[B, 2]
  graph.constant @slope : f32 init 0.5
  graph.constant @three : i4[2] init 3
  graph.volatile @sums : f32[B, 1]
  graph.volatile @total : f32[2] init 10.0
  graph.volatile @flipped : f32[2, B]
  graph.volatile @kept : f32[B, 2]
  graph.volatile @small : i4[2]
  graph.volatile @wide : i8[2]
  graph.block @entry {
    graph.op sum_axis(@x) {axes = [1], keepdims = true} -> @sums
    graph.assign @columns
    graph.op sum_axis(@x) {axes = [0]} -> @columns
    graph.barrier
    graph.op add(@total, @columns) -> @total
    graph.op transpose(@x) -> @flipped
    graph.transfer @x -> @kept
    graph.op relu(@kept) {alpha = @slope, clamp_max = 2.5} -> @kept
    graph.op mul(@three, @three) -> @small
    graph.op mul(@three, @three) {acc = i8} -> @wide
  }
}
