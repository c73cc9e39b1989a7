// RUN: %run-both %s --steps 3 'again=0;0;1' | filecheck %s

// CHECK:      step 1: whole = {{\[\[}}1, 1], [0, 0]]
// CHECK-NEXT: step 1: corner = {{\[\[}}2]]
// CHECK:      step 2: whole = {{\[\[}}2, 2], [1, 1], [0, 0]]
// CHECK-NEXT: step 2: corner = {{\[\[}}3], [2]]
// CHECK:      step 3: whole = {{\[\[}}1, 1], [0, 0], [0, 0], [0, 0]]
graph.program {
  graph.dynamic @again : bool
  graph.persistent @rows : u8
  graph.persistent @M[r, c] : i4[1, 2] init 1 auto_dim [r, c]
  graph.volatile @whole : i4[?, ?]
  graph.volatile @corner : i4[?, ?]
  graph.block @entry {
    graph.branch @clear if @again else @keep
    graph.cache_increment @rows
    graph.cache_read @M[rows, 0] -> @whole
    graph.assign @next
    graph.op add(@whole, 1) -> @next
    graph.cache_write @next -> @M
    graph.cache_read @M[:r, 1:] -> @corner
  }
  graph.block @clear {
    graph.cache_reset @M
  }
  graph.block @keep {}
}
