// RUN: cubelet-opt %s --split-input-file -p graph-check,graph-order-nodes | filecheck %s

// A node moves, and so does what it needs. Nodes go by label, operation, kind or output.
// CHECK-LABEL: graph.block @entry
// CHECK-NEXT:    graph.cache_read @P -> @b
// CHECK-NEXT:    graph.op abs(@b) -> @b as late
// CHECK-NEXT:    graph.dep after late before a
// CHECK-NEXT:    graph.op neg(@x) -> @a
// CHECK-NEXT:    graph.dep after neg before cache_write
// CHECK-NEXT:    graph.cache_write @x -> @P
graph.program {
  graph.dynamic @x : f32
  graph.volatile @a : f32
  graph.volatile @b : f32
  graph.persistent @P : f32
  graph.block @entry {
    graph.op neg(@x) -> @a
    graph.cache_read @P -> @b
    graph.cache_write @x -> @P
    graph.op abs(@b) -> @b as late
    graph.dep after late before a
    graph.dep after neg before cache_write
  }
}

// -----

// Of several nodes with a name, it takes the nearest on each side, also within a loop.
// CHECK-LABEL: graph.loop
// CHECK-NEXT:    graph.op neg(@a) -> @a
// CHECK-NEXT:    graph.op neg(@b) -> @b
// CHECK-NEXT:    graph.dep
// CHECK-NEXT:    graph.op neg(@a) -> @a
graph.program {
  graph.volatile @a : f32
  graph.volatile @b : f32
  graph.block @entry {
    graph.loop i from 0 to 2 {
      graph.op neg(@a) -> @a
      graph.op neg(@b) -> @b
      graph.dep after neg before neg
      graph.op neg(@a) -> @a
    }
  }
}
