// RUN: %run-both %s --steps 3 'x=[1,2];[3,4];[5,6]' | filecheck %s

// CHECK:      step 1: all = {{\[\[}}1, 2]]
// CHECK-NEXT: step 1: older = []
// CHECK-NEXT: step 1: before = [7, 7]
// CHECK-NEXT: step 1: column = {{\[\[}}1, 2], [2, 4]]
// CHECK:      step 3: all = {{\[\[}}1, 2], [3, 4], [5, 6]]
// CHECK-NEXT: step 3: older = {{\[\[}}2, 4], [6, 8]]
// CHECK-NEXT: step 3: before = [7, 7]
// CHECK-NEXT: step 3: column = {{\[\[}}1, 2], [2, 4]]
// CHECK-NEXT: step 3: beyond = {{\[\[}}5, 6], [7, 7], [7, 7]]
// CHECK-NEXT: step 3: budget = -1.0
graph.program {
  graph.dynamic @x : i32[2]
  graph.persistent @t : i32
  graph.persistent @left : f32 init 5.0
  graph.persistent @K[l, t] : i32[2] init 7 table
  graph.volatile @all : i32[?, 2]
  graph.volatile @older : i32[?, 2]
  graph.volatile @before : i32[2]
  graph.volatile @column : i32[?, 2]
  graph.volatile @beyond : i32[?, 2]
  graph.volatile @budget : f32
  graph.block @entry {
    graph.cache_read @K[0, t] -> @before
    graph.loop l from 0 to 2 {
      graph.cache_write @x -> @K[l, t]
      graph.op add(@x, @x) -> @x
    }
    graph.cache_read @K[0] -> @all
    graph.cache_read @K[1, :-1] -> @older
    graph.cache_read @K[:, 0] -> @column
    graph.cache_read @K[0, t:5] -> @beyond
    graph.cache_increment @t
    graph.cache_decrement @left by 2
    graph.cache_read @left -> @budget
  }
}
