// RUN: %run-both %s 'x=[-2.5,-0.0,0.5,nan,inf]' 'y=[2,0,0,1,nan]' | filecheck %s

// Where the operations of graphs differ from NumPy's.
// CHECK:      divided = [-1.25, nan, nan, nan, nan]
// CHECK-NEXT: masked = [0.5, 9.0, 9.0, 1.0, nan]
// CHECK-NEXT: least = [-2.5, {{-?}}0.0, 0.0, 1.0, inf]
// CHECK-NEXT: rounded = [-3.0, -0.0, 1.0, nan, inf]
// CHECK-NEXT: leaky = [-0.25, -0.0, 0.5, nan, 6.0]
// CHECK-NEXT: chosen = [-2.5, 7.0, 7.0, nan, inf]
// CHECK-NEXT: signs = [-1, 0, 1, 0, 1]
// CHECK-NEXT: negative = [true, true, false, false, false]
// CHECK-NEXT: finite = false
// CHECK-NEXT: nearest = [-3, 0, 1, 0, 127]
// CHECK-NEXT: wrapped = [253, 0, 0, 0, 0]
// CHECK-NEXT: carried = 2.0
// CHECK-NEXT: last = 1
graph.program {
  graph.dynamic @x : f32[5]
  graph.dynamic @y : f32[5]
  graph.constant @almost_two : f32 init 1.9
  graph.constant @tie : f32[2] init 4.0
  graph.volatile @divided : f32[5]
  graph.volatile @masked : f32[5]
  graph.volatile @least : f32[5]
  graph.volatile @rounded : f32[5]
  graph.volatile @leaky : f32[5]
  graph.volatile @chosen : f32[5]
  graph.volatile @signs : i8[5]
  graph.volatile @negative : bool[5]
  graph.volatile @finite : bool
  graph.volatile @nearest : i8[5]
  graph.volatile @wrapped : u8[5]
  graph.volatile @carried : f8
  graph.volatile @last : i64
  graph.block @entry {
    graph.op div(@x, @y) -> @divided
    graph.op recip(@y) {div_by_zero_mask = 9.0} -> @masked
    graph.op min(@x, @y) -> @least
    graph.op round(@x) -> @rounded
    graph.op relu(@x) {alpha = 0.1, clamp_max = 6.0} -> @leaky
    graph.op filter(@x, 7.0, @y) -> @chosen
    graph.op sign(@x) -> @signs
    graph.op is_neg(@x) -> @negative
    graph.op is_finite(@x) -> @finite
    graph.op cast(@x) {to = i8, rounding_mode = "nearest"} -> @nearest
    graph.op cast(@x) {to = u8, rounding_mode = "floor", saturate = false} -> @wrapped
    graph.op cast(@almost_two) {to = f8} -> @carried
    graph.op argmax_axis(@tie) {axis = -1, select_first = false} -> @last
  }
}
