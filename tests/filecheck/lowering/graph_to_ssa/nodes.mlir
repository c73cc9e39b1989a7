// RUN: cubelet-opt %s --split-input-file -p lower-to-ssa | filecheck %s

// Variables become values. A transfer is no op, and a barrier and a dep are each a barrier.
// CHECK-LABEL: ssa.func @main(%x: !ssa.tensor<i32[B]>, %state
// CHECK:         %t = ssa.compute sub({{.*}}, %x)
// CHECK:         ssa.load_constant @weight
// CHECK:         %[[PRODUCT:.*]] = ssa.compute mul(%t,
// CHECK-NEXT:    ssa.barrier
// CHECK:         %y = ssa.compute abs(%[[PRODUCT]])
// CHECK-NEXT:    ssa.barrier
// CHECK:         %[[Y:.*]] = ssa.compute neg(%y)
// CHECK:         ssa.return %[[Y]], %t
graph.program {
  graph.dynamic @x : i32[B]
  graph.constant @w : i32[1] ref "weight"
  graph.volatile @y : i32[B]
  graph.volatile @z : i32[B]
  graph.block @entry {
    graph.assign @t : i32[B]
    graph.op sub(@t, @x) -> @t
    graph.transfer @t -> @z
    graph.op mul(@t, @w) -> @t
    graph.barrier
    graph.op abs(@t) -> @y
    graph.dep after abs before neg
    graph.op neg(@y) -> @y
  }
}

// -----

// A block is built in each place that calls it, with phis where paths meet.
// CHECK-LABEL: ssa.func @main(%c
// CHECK:         ssa.branch
// CHECK:       ^then:
// CHECK:         %[[NEGATED:.*]] = ssa.compute neg
// CHECK:       ^else:
// CHECK-NOT:     abs
// CHECK:       ^join:
// CHECK:         %[[JOINED:.*]] = ssa.phi {{.*}}%[[NEGATED]]
// CHECK:       ^loop:
// CHECK:         %[[CARRIED:.*]] = ssa.phi {{.*}}%[[JOINED]]
// CHECK:         ssa.compute neg(%[[CARRIED]])
// CHECK:         ssa.branch {{.*}}^loop
graph.program {
  graph.dynamic @c : f32
  graph.dynamic @n : i64
  graph.volatile @y : i32
  graph.block @entry {
    graph.branch @negate if @c else @leave
    graph.loop i from 0 to n {
      graph.branch @negate
    }
  }
  graph.block @negate {
    graph.op neg(@y) -> @y
  }
  graph.block @leave {
    graph.return
    graph.op abs(@y) -> @y
  }
}

// -----

// Persistent scalars are values too. Those that change are stored as the step ends.
// CHECK-LABEL: ssa.func @main(%state: !ssa.tensor<ui8[40]> memory)
// CHECK:         %up = ssa.compute add
// CHECK:         ssa.load_constant -2
// CHECK-NEXT:    %down = ssa.compute add
// CHECK-NEXT:    %[[FIRST:.*]] = ssa.load_constant 7
// CHECK:         ssa.store %up, %state
// CHECK:         ssa.store %down, %state
// CHECK:         ssa.store %[[FIRST]], %state
// CHECK-NEXT:    ssa.return
graph.program {
  graph.persistent @up : i64
  graph.persistent @down : i32
  graph.persistent @again : i64 init 7
  graph.persistent @same : i64
  graph.block @entry {
    graph.cache_increment @up
    graph.cache_decrement @down by 2
    graph.cache_reset @again
  }
}

// -----

// A write logs the old entry and stores the new one. A read is one load, which is a view.
// CHECK-LABEL: ssa.func @main(%x: !ssa.tensor<f32[4]>, %state
// CHECK:         else capacity "cache 0 needs room
// CHECK:         %[[OLD:.*]] = ssa.load %K.entries[{{.*}} -> !ssa.tensor<ui8[kept]>
// CHECK:         ssa.store %[[OLD]], %K.log
// CHECK:         ssa.store %x, %K.entries
// CHECK:         %y = ssa.load %K.entries[{{.*}} -> !ssa.tensor<f32[max(K.size, t + 1), 4]>
// CHECK:         ssa.return %y
graph.program {
  graph.dynamic @x : f32[4]
  graph.persistent @t : u32
  graph.persistent @K[i] : f32[4] table
  graph.volatile @y : f32[?, 4]
  graph.block @entry {
    graph.cache_write @x -> @K[t]
    graph.cache_read @K[] -> @y
  }
}

// -----

// Each consumer is a function, and so is what `entry` does until its await.
// CHECK-LABEL: ssa.func @worker.0(
// CHECK:         ssa.compute log(%x)
// CHECK-LABEL: ssa.func @entry.1(
// CHECK:         ssa.compute exp(%x)
// CHECK-LABEL: ssa.func @main(
// CHECK:         %[[A:.*]], %[[B:.*]] = ssa.fork [@worker.0, @entry.1]
// CHECK-NEXT:    ssa.return %[[A]], %[[B]]
graph.program {
  graph.volatile @a : f32[4]
  graph.volatile @b : f32[4]
  graph.dynamic @x : f32[4]
  graph.block @entry {
    graph.yield(@a, @x)
    graph.op exp(@x) -> @b
    graph.await(@a)
  }
  graph.block @worker {
    graph.op log(@x) -> @a
  }
}

// -----

// A loop over a family of weights is unrolled.
// CHECK-LABEL: ssa.func @main(%state
// CHECK-NOT:     ssa.phi
// CHECK:         ssa.load_constant @w.0
// CHECK:         ssa.load_constant @w.1
graph.program {
  graph.constant @w[l] : f32[4] pattern "w.{l}" members [0, 1]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.loop l from 0 to 2 {
      graph.op add(@y, @w[l]) -> @y
    }
  }
}

// -----

// Integers of a few bits stay packed in memory.
// CHECK-LABEL: ssa.func @main(%state
// CHECK:         ssa.load_constant @w : !ssa.tensor<ui8[8]>
// CHECK:         ssa.load %P.entries[{{.*}} -> !ssa.tensor<ui8[3]>
graph.program {
  graph.constant @w : i4[3, 5] ref "w"
  graph.persistent @P : u2[9]
  graph.volatile @y : i4[3, 5]
  graph.volatile @z : u2[9]
  graph.block @entry {
    graph.transfer @w -> @y
    graph.cache_read @P -> @z
  }
}
