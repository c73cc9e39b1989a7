// RUN: %run-both %s --steps 3 'n=3;0;-2' 'stop=0;0;1' | filecheck %s

// CHECK:      step 1: y = 108
// CHECK-NEXT: step 1: grown = [1, 1, 1, 1, 1, 1, 1, 1]
// CHECK-NEXT: step 1: visits = 1
// CHECK-NEXT: step 2: y = 101
// CHECK-NEXT: step 2: grown = [1]
// CHECK-NEXT: step 2: visits = 10
// CHECK-NEXT: step 3: y = -1
graph.program {
  graph.dynamic @n : i32
  graph.dynamic @stop : f32
  graph.constant @one : i32[1] init 1
  graph.volatile @y : i32 init 1
  graph.volatile @grown : i32[?]
  graph.volatile @visits : i32
  graph.block @entry {
    graph.transfer @one -> @grown
    graph.loop i from 0 to n {
      graph.op mul(@y, 2) -> @y
      graph.op concat(@grown, @grown) {axis = 0} -> @grown
    }
    graph.branch @negate if @stop else @shift
    graph.branch @leave_early
  }
  graph.block @negate {
    graph.op neg(@y) -> @y
    graph.return
    graph.op neg(@y) -> @y
  }
  graph.block @shift {
    graph.op add(@y, 100) -> @y
  }
  // A return leaves the block, and not just the loop.
  graph.block @leave_early {
    graph.loop j from 0 to n {
      graph.op add(@visits, 1) -> @visits
      graph.return
    }
    graph.op add(@visits, 10) -> @visits
  }
}
