// RUN: %run-both %s --show-state | filecheck %s

// CHECK:      full = {{\[\[}}4, 0, 0], [4, 0, 4]]
// CHECK-NEXT: shrunk = {{\[\[}}4]]
// CHECK-NEXT: count = 3
// CHECK-NEXT: plain = [1, 1]
// CHECK-NEXT: K = []
graph.program {
  graph.constant @four : u8 init 4
  graph.constant @pair : u8[2] init 9
  graph.persistent @count : i64 init 3
  graph.persistent @plain : u8[2] init 1
  graph.persistent @K[i, j] : u8 table
  graph.volatile @full : u8[?, ?]
  graph.volatile @shrunk : u8[?, ?]
  graph.block @entry {
    graph.cache_write @four -> @K[0, 0]
    graph.cache_write @four -> @K[1, 0]
    graph.cache_write @four -> @K[1, 2]
    graph.cache_write @pair -> @plain
    graph.cache_increment @count
    graph.cache_read @K[] -> @full
    graph.cache_reset @K[1]
    graph.cache_read @K[] -> @shrunk
    graph.cache_reset @K
    graph.cache_reset @plain
    graph.cache_reset @count
  }
}
