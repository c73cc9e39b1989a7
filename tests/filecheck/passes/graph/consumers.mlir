// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p graph-check

graph.program {
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.yield(@y)
    // expected-error @below {{this yields again before an await}}
    graph.yield(@y)
  }
  graph.block @a {
    graph.await(@y)
    graph.op neg(@y) -> @y
    graph.yield(@y)
  }
}

// -----

graph.program {
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.loop i from 0 to 2 {
      // expected-error @below {{this yields again before an await}}
      graph.yield(@y)
    }
  }
  graph.block @a {
    graph.await(@y)
    graph.op neg(@y) -> @y
    graph.yield(@y)
  }
}

// -----

graph.program {
  graph.volatile @y : f32[4]
  graph.block @entry {
  }
  graph.block @a {
    // expected-error @below {{a consumer's yield must be its last node}}
    graph.yield(@y)
    graph.barrier
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
  }
  graph.block @a {
    // expected-error @below {{this consumer must end by yielding 'x'}}
    graph.await(@x, @y)
    graph.yield(@y)
  }
}

// -----

graph.program {
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.loop i from 0 to 2 {
      graph.branch @a
    }
  }
  graph.block @a {
    // expected-error @below {{'a' is a branch's target, so it is no consumer}}
    graph.yield(@y)
  }
}

// -----

graph.program {
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.yield(@y)
  }
  graph.block @a {
    graph.await(@y)
    graph.op neg(@y) -> @y
    graph.yield(@y)
  }
  graph.block @b {
    // expected-error @below {{the consumers 'a' and 'b' both write 'y'}}
    graph.op abs(@y) -> @y
  }
}

// -----

graph.program {
  graph.persistent @t : i32
  graph.block @entry {
    graph.yield()
  }
  graph.block @a {
    graph.cache_increment @t
  }
  graph.block @b {
    // expected-error @below {{the consumers 'a' and 'b' both write 't'}}
    graph.branch @clear
  }
  graph.block @clear {
    graph.cache_reset @t
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.yield(@y)
    // expected-error @below {{'y' belongs to the consumers until the await}}
    graph.transfer @y -> @x
    graph.await(@y)
  }
  graph.block @a {
    graph.await(@y)
    graph.op neg(@y) -> @y
    graph.yield(@y)
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.yield(@x, @y)
    // expected-error @below {{'x' belongs to the consumers until the await}}
    graph.op neg(@x) -> @x
    graph.await(@x, @y)
  }
  graph.block @a {
    graph.await(@y)
    graph.op neg(@y) -> @y
    graph.yield(@y)
  }
}

// -----

graph.program {
  graph.persistent @t : i32
  graph.block @entry {
    graph.yield()
    // expected-error @below {{'t' belongs to the consumers until the await}}
    graph.loop i from 0 to t {}
    graph.await()
  }
  graph.block @a {
    graph.cache_increment @t
  }
}
