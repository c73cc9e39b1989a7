// RUN: %run-both %s x=3 | filecheck %s

// CHECK:      a = 9
// CHECK-NEXT: b = -3
graph.program {
  graph.dynamic @x : i32
  graph.volatile @a : i32
  graph.volatile @b : i32
  graph.block @entry {
    graph.op mul(@x, @x) -> @a
    graph.op neg(@x) -> @b
    graph.dep after neg before mul
  }
}
