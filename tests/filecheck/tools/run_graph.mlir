// RUN: %python -c "import numpy; numpy.savez(r'%t.npz', w=numpy.int32([1, 10]))"
// RUN: cubelet-run %s --weights %t.npz --steps 2 'x=1;2' --save-state %t.state | filecheck %s
// CHECK:      step 1: y = [1, 10]
// CHECK-NEXT: step 2: y = [3, 30]

// RUN: %run-both %s --weights %t.npz x=4 --load-state %t.state --show-state --trace %t.json | filecheck %s --check-prefix=RESUMED
// RESUMED:      y = [7, 70]
// RESUMED-NEXT: sum = [7, 70]
// RUN: filecheck %s --check-prefix=TRACE < %t.json
// TRACE: "name": "cache_read"{{.*}}"name": "mul"{{.*}}"name": "add"{{.*}}"name": "cache_write"

// RUN: not cubelet-run %s --weights %t.npz --size D=3 x=1 2>&1 | filecheck %s --check-prefix=SIZE
// SIZE: run_graph.mlir:24:3: error: the weight 'w' must have the shape [3], not [2]
// RUN: not cubelet-run %s --weights %t.npz 2>&1 | filecheck %s --check-prefix=INPUT
// INPUT: error: a step needs a value for x
// RUN: not cubelet-run %s --weights %t.npz x=1 --load-state %t.npz 2>&1 | filecheck %s --check-prefix=STATE
// STATE: error: cannot restore the state in {{.*}}.npz: it is not in the safetensors format
// RUN: not cubelet-opt %s -p lower-to-ssa --check-each-pass 2>&1 | filecheck %s --check-prefix=PASSES
// PASSES: error: a graph has state, so its passes cannot be checked

graph.program {
  graph.dynamic @x : i32
  graph.volatile @y : i32[D]
  graph.constant @w : i32[D]
  graph.persistent @sum : i32[D]
  graph.block @entry {
    graph.assign @term : i32[D]
    graph.cache_read @sum -> @y
    graph.op mul(@w, @x) -> @term
    graph.op add(@y, @term) -> @y
    graph.cache_write @y -> @sum
  }
}
