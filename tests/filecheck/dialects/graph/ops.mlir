// RUN: %roundtrip

// CHECK:      graph.program sizes {D = 4, L = 2} traced {
// CHECK-NEXT:   graph.dynamic @x : f32[B, 2*D, ?]
// CHECK-NEXT:   graph.dynamic @"clé d'été" : bool init true
// CHECK-NEXT:   graph.volatile @y : bf16[D] init -inf
// CHECK-NEXT:   graph.volatile @z : f8 init -0.0 ref "model.z"
// CHECK-NEXT:   graph.constant @c : u64 init 18446744073709551615
// CHECK-NEXT:   graph.constant @w[i, j] : i4[D, D] pattern "w.{j}.{i}" members [0, 0, 0, 1]
// CHECK-NEXT:   graph.persistent @t : bitset
// CHECK-NEXT:   graph.persistent @K[l, t] : f16[D] init nan table fixed {l = 2}
// CHECK-NEXT:   graph.persistent @M[l, r] : u1[0, D] table auto_dim [r] fixed {r = 8}
graph.program sizes {D = 4, L = 2} traced {
  graph.dynamic @x : f32[B, 2 * D, ?]
  graph.dynamic @"clé d'été" : bool init true
  graph.volatile @y : bf16[D] init -inf
  graph.volatile @z : f8 init -0.0 ref "model.z"
  graph.constant @c : u64 init 18446744073709551615
  graph.constant @w[i, j] : i4[D, D] pattern "w.{j}.{i}" members [0, 0, 0, 1]
  graph.persistent @t : bitset
  graph.persistent @K[l, t] : f16[D] init nan table fixed {l = 2}
  graph.persistent @M[l, r] : u1[0, D] table auto_dim [r] fixed {r = 8}
}

// -----

// CHECK:      graph.block @entry {
// CHECK-NEXT:   graph.assign @h : f32[B, D]
// CHECK-NEXT:   graph.assign @any
// CHECK-NEXT:   graph.op relu(@x) {alpha = @slope, clamp_max = 6.0} -> @h as "first layer"
// CHECK-NEXT:   graph.op add(@w[0, l], -1) {acc = i32} -> @any
// CHECK-NEXT:   graph.op cast(@h) {to = i8, rounding_mode = "nearest", saturate = false} -> @any
// CHECK-NEXT:   graph.op reshape(@h) {shape = [B, -1, "D - 1"]} -> @any
// CHECK-NEXT:   graph.op ssa.min(@h, 0.1) -> @h
// CHECK-NEXT:   graph.branch @a
// CHECK-NEXT:   graph.branch @a if @c else @b
// CHECK-NEXT:   graph.barrier as wall
// CHECK-NEXT:   graph.dep after "first layer" before wall
// CHECK-NEXT:   graph.cache_read @P -> @h
// CHECK-NEXT:   graph.cache_read @K[] -> @h
// CHECK-NEXT:   graph.cache_read @K[:, 1:t, :-1, t:] -> @h
// CHECK-NEXT:   graph.cache_write @h -> @K[0, t]
// CHECK-NEXT:   graph.cache_increment @t
// CHECK-NEXT:   graph.cache_decrement @t by 2
// CHECK-NEXT:   graph.cache_reset @K[l]
// CHECK-NEXT:   graph.transfer @w[0, 1] -> @h
// CHECK-NEXT:   graph.yield(@h, @x)
// CHECK-NEXT:   graph.await()
// CHECK-NEXT:   graph.loop l from 1 to L as layers {
// CHECK-NEXT:     graph.return
// CHECK-NEXT:   }
// CHECK-NEXT: }
graph.program {
  graph.block @entry {
    graph.assign @h : f32[B, D]
    graph.assign @any
    graph.op relu(@x) {alpha = @slope, clamp_max = 6.0} -> @h as "first layer"
    graph.op add(@w[0, l], -1) {acc = i32} -> @any
    graph.op cast(@h) {to = i8, rounding_mode = "nearest", saturate = false} -> @any
    graph.op reshape(@h) {shape = [B, -1, "D - 1"]} -> @any
    graph.op ssa.min(@h, 0.1) -> @h
    graph.branch @a
    graph.branch @a if @c else @b
    graph.barrier as wall
    graph.dep after "first layer" before wall
    graph.cache_read @P -> @h
    graph.cache_read @K[] -> @h
    graph.cache_read @K[:, 1:t, :-1, t:] -> @h
    graph.cache_write @h -> @K[0, t]
    graph.cache_increment @t
    graph.cache_decrement @t by 2
    graph.cache_reset @K[l]
    graph.transfer @w[0, 1] -> @h
    graph.yield(@h, @x)
    graph.await()
    graph.loop l from 1 to L as layers {
      graph.return
    }
  }
}
