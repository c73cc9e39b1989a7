// RUN: cubelet-opt %s --split-input-file -p lower-to-kernel | filecheck %s

// Nodes fuse, also through a transfer and into a block that is called.
// CHECK-LABEL: builtin.module
// CHECK:         kernel.func
// CHECK-NOT:     kernel.func
graph.program {
  graph.dynamic @x : f32[N]
  graph.volatile @y : f32[N]
  graph.block @entry {
    graph.op abs(@x) -> @x
    graph.transfer @x -> @y
    graph.branch @more
  }
  graph.block @more {
    graph.op mul(@y, @x) -> @y
  }
}

// -----

// A barrier and a dep each end a kernel.
// CHECK-LABEL: builtin.module
// CHECK:         kernel.launch @abs
// CHECK:         kernel.launch @neg
// CHECK:         kernel.launch @sqrt
graph.program {
  graph.dynamic @x : f32[N]
  graph.volatile @y : f32[N]
  graph.block @entry {
    graph.op abs(@x) -> @y
    graph.barrier
    graph.op neg(@y) -> @y
    graph.op sqrt(@y) -> @y
    graph.dep after neg before sqrt
  }
}

// -----

// A kernel reads a slice of a cache where it lies.
// CHECK-LABEL: builtin.module
// CHECK:         func.func @main
// CHECK-NOT:     kernel.copy
// CHECK:         kernel.launch @neg
// CHECK-NOT:     kernel.{{copy|launch}}
graph.program {
  graph.persistent @K[l, t] : f32[64] table
  graph.volatile @y : f32[?, 64]
  graph.block @entry {
    graph.assign @k
    graph.cache_read @K[1, :-1] -> @k
    graph.op neg(@k) -> @y
  }
}
