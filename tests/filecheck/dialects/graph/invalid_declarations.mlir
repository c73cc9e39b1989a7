// RUN: %diagnostics

graph.program {
  // expected-error @below {{there is no dtype 't2'}}
  graph.dynamic @x : t2[4]
}

// -----

graph.program {
  // expected-error @below {{expected an integer or a name}}
  graph.dynamic @x : f32[1.5]
}

// -----

graph.program {
  // expected-error @below {{is too large}}
  graph.dynamic @x : f32[99999999999999999999]
}

// -----

graph.program {
  // expected-error @below {{an extent cannot be negative}}
  graph.dynamic @x : f32[-1]
}

// -----

graph.program {
  // expected-error @below {{a variable has at most 32 extents}}
  graph.dynamic @x : f32[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
}

// -----

graph.program {
  // expected-error @below {{it needs a name such as @x}}
  graph.dynamic 3 : f32
}

// -----

graph.program {
  // expected-error @below {{it cannot have indices}}
  graph.dynamic @x[i] : f32
}

// -----

graph.program {
  // expected-error @below {{an f32 needs a float as init}}
  graph.volatile @y : f32 init 1
}

// -----

graph.program {
  // expected-error @below {{init 1.0 is not a value of i32}}
  graph.volatile @y : i32 init 1.0
}

// -----

graph.program {
  // expected-error @below {{init 8 is not a value of i4}}
  graph.volatile @y : i4 init 8
}

// -----

graph.program {
  // expected-error @below {{init -1 is not a value of u8}}
  graph.persistent @p : u8 init -1
}

// -----

graph.program {
  // expected-error @below {{its indices must be distinct names}}
  graph.constant @w[i, i] : f32 pattern "w.{i}"
}

// -----

graph.program {
  // expected-error @below {{it cannot have both ref and pattern}}
  graph.constant @w[i] : f32 ref "w" pattern "w.{i}"
}

// -----

graph.program {
  // expected-error @below {{a key is a string}}
  graph.constant @w : f32 ref 3
}

// -----

graph.program {
  // expected-error @below {{indices and a pattern go together}}
  graph.constant @w[i] : f32
}

// -----

graph.program {
  // expected-error @below {{its pattern must have each index in braces}}
  graph.constant @w[i, j] : f32 pattern "w.{i}"
}

// -----

graph.program {
  // expected-error @below {{its pattern must have each index in braces}}
  graph.constant @w[i] : f32 pattern "w.{i"
}

// -----

graph.program {
  // expected-error @below {{its members need an integer for each index}}
  graph.constant @w[i, j] : f32 pattern "w.{i}.{j}" members [0, 1, 2]
}

// -----

graph.program {
  // expected-error @below {{a table needs indices}}
  graph.persistent @K : f32 table
}

// -----

graph.program {
  // expected-error @below {{its indices need table or auto_dim}}
  graph.persistent @K[i] : f32
}

// -----

graph.program {
  // expected-error @below {{auto_dim must list its last indices, in order}}
  graph.persistent @M[r, c] : f32[1, 1] auto_dim [c, r]
}

// -----

graph.program {
  // expected-error @below {{auto_dim needs an axis for each index}}
  graph.persistent @M[r, c] : f32[1] auto_dim [r, c]
}

// -----

graph.program {
  // expected-error @below {{fixed must name distinct indices}}
  graph.persistent @K[i] : f32 table fixed {j = 2}
}

// -----

graph.program {
  // expected-error @below {{fixed i is not a count}}
  graph.persistent @K[i] : f32 table fixed {i = -2}
}

// -----

// expected-error @below {{a size is given twice}}
graph.program sizes {D = 1, D = 2} {}

// -----

// expected-error @below {{the size D is not a count}}
graph.program sizes {D = 1.5} {}

// -----

// expected-error @below {{it must be alone in its module}}
graph.program {}
graph.program {}

// -----

// expected-error @below {{it must stand in graph.program}}
graph.dynamic @x : f32

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{it must stand in graph.program}}
    graph.volatile @y : f32
  }
}

// -----

graph.program {
  // expected-error @below {{it must stand in graph.block or graph.loop}}
  graph.barrier
}

// -----

// expected-error @below {{it cannot hold func.func}}
graph.program {
  func.func private @f()
}
