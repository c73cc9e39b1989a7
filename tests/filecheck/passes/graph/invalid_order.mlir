// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p graph-check,graph-order-nodes

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.op neg(@x) -> @y
    // expected-error @below {{this dep names 'matmul', but there is no such node}}
    graph.dep after matmul before neg
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.op neg(@x) -> @y
    // expected-error @below {{this dep names 'inner', but there is no such node}}
    graph.dep after neg before inner
    graph.loop i from 0 to 2 {
      graph.barrier as inner
    }
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.op neg(@x) -> @y
    // expected-error @below {{'neg' cannot come ahead of 'neg'}}
    graph.dep after neg before neg
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.op neg(@x) -> @y
    graph.op abs(@y) -> @y
    // expected-error @below {{'abs' cannot come ahead of 'neg'}}
    graph.dep after abs before neg
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.volatile @z : f32[4]
  graph.block @entry {
    graph.op neg(@x) -> @y
    graph.barrier
    graph.op abs(@x) -> @z
    // expected-error @below {{'abs' cannot come ahead of 'neg'}}
    graph.dep after abs before neg
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.volatile @z : f32[4]
  graph.block @entry {
    graph.op neg(@x) -> @y
    graph.op abs(@x) -> @z
    graph.dep after neg before abs
    // expected-error @below {{this dep forms a cycle}}
    graph.dep after abs before neg
  }
}
