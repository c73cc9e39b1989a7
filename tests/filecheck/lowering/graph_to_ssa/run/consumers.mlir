// RUN: %run-both %s --steps 2 'x=[1,2]' 'secret=5' | filecheck %s

// CHECK:      step 1: a = [2.0, 4.0]
// CHECK-NEXT: step 1: b = [1.0, 2.0]
// CHECK-NEXT: step 1: seen = [0.0, 0.0]
// CHECK-NEXT: step 1: own = [6.0, 7.0]
// CHECK-NEXT: step 1: dropped = 0.0
// CHECK:      step 2: seen = [2.0, 4.0]
graph.program {
  graph.dynamic @x : f32[N]
  graph.dynamic @secret : f32
  graph.persistent @last : f32[2]
  graph.volatile @a : f32[N]
  graph.volatile @b : f32[N]
  graph.volatile @seen : f32[2]
  graph.volatile @own : f32[N]
  graph.volatile @dropped : f32
  graph.block @entry {
    graph.transfer @x -> @a
    graph.yield(@a, @b, @seen)
    graph.op add(@x, @secret) -> @own
    graph.await(@a, @b, @seen)
  }
  graph.block @writer {
    graph.await(@a)
    graph.op add(@a, @a) -> @a
    graph.cache_write @a -> @last
    graph.op add(@dropped, 1.0) -> @dropped
    graph.yield(@a)
  }
  // It sees the values as of the yield, and zeros for the input that was not yielded.
  graph.block @reader {
    graph.await(@a, @b, @seen)
    graph.op add(@a, @secret) -> @b
    graph.cache_read @last -> @seen
    graph.yield(@a, @b, @seen)
  }
}
