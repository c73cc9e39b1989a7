// RUN: %run-both %s --steps 2 x=5 | filecheck %s

// An assign gives zeros whenever it runs, and all blocks see its variable. A transfer is a copy,
// and one into an input is seen.
// CHECK:      step 2: total = 15
// CHECK-NEXT: step 2: before = 5
// CHECK-NEXT: step 2: after = 15
graph.program {
  graph.dynamic @x : i32
  graph.volatile @total : i32
  graph.volatile @before : i32
  graph.volatile @after : i32
  graph.block @add {
    graph.op add(@t, @x) -> @t
    graph.op add(@total, @t) -> @total
  }
  graph.block @entry {
    graph.loop i from 0 to 3 {
      graph.assign @t : i32
      graph.branch @add
    }
    graph.transfer @x -> @before
    graph.transfer @total -> @x
    graph.barrier
    graph.transfer @x -> @after
  }
}
