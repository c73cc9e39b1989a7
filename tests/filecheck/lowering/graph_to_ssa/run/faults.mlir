// RUN: %fail-both %s --steps 3 shift=0 'x=[1,2]' 2>&1 | filecheck %s --check-prefix=FIXED
// RUN: %fail-both %s shift=1 'x=[1,2]' 2>&1 | filecheck %s --check-prefix=NEGATIVE
// RUN: %fail-both %s shift=0 'x=[1,2,3]' 2>&1 | filecheck %s --check-prefix=SHAPE

// FIXED:    faults.mlir:17:5: error: index 2 is out of bounds for 'K', whose i is fixed at 2
// NEGATIVE: faults.mlir:17:5: error: 't' is negative: -1
// SHAPE:    faults.mlir:17:5: error: what is written to 'K' must have the shape [2], not [3]
graph.program {
  graph.dynamic @shift : i32
  graph.dynamic @x : f32[N]
  graph.persistent @t : i32
  graph.persistent @K[i] : f32[2] table fixed {i = 2}
  graph.block @entry {
    graph.loop i from 0 to shift {
      graph.cache_decrement @t
    }
    graph.cache_write @x -> @K[t]
    graph.cache_increment @t
  }
}
