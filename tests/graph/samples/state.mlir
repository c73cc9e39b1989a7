// `state-1.safetensors` holds what this graph leaves after two steps with x = [1, -2].
graph.program {
  graph.dynamic @x : i4[2]
  graph.persistent @t : u16 init 1
  graph.persistent @plain : bf16[2] init 0.5
  graph.persistent @table[l, t] : i4[2] init 7 table fixed {l = 2}
  graph.persistent @grid[r] : f32[1, 2] init 3.0 auto_dim [r] fixed {r = 4}
  graph.block @entry {
    graph.assign @value
    graph.cache_write @x -> @table[1, t]
    graph.op cast(@x) {to = bf16} -> @value
    graph.cache_write @value -> @plain
    graph.cache_read @grid[t] -> @value
    graph.cache_increment @t
  }
}
