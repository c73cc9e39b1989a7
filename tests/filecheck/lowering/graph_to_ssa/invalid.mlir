// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p lower-to-ssa

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[3]
  graph.block @entry {
    // expected-error @below {{'y' must have the shape [3], not [4]}}
    graph.op neg(@x) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32
  graph.block @entry {
    // expected-error @below {{'y' must have the shape [], not [4]}}
    graph.transfer @x -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.dynamic @z : f32[3]
  graph.block @entry {
    // expected-error @below {{the extents 4 and 3 do not broadcast}}
    graph.op add(@x, @z) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.dynamic @z : f32[1]
  graph.block @entry {
    // expected-error @below {{each operand of 'max' must have the shape [4], not [1]}}
    graph.op max(@x, @z) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{the operands of 'matmul' must have two axes or more}}
    graph.op matmul(@x, @x) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[2, 3]
  graph.block @entry {
    // expected-error @below {{the extents 3 and 2 must be equal}}
    graph.op matmul(@x, @x) -> @x
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{[1] must be distinct axes of a tensor of rank 1}}
    graph.op sum_axis(@x) {axes = [1]} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{'exp' is not defined on i32}}
    graph.op exp(@n) -> @n
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{'n' holds i32, not f32}}
    graph.op exp(@x) -> @n
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'2 +' is no expression of integers and names}}
    graph.op reshape(@x) {shape = ["2 +"]} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.persistent @P : f32[3]
  graph.block @entry {
    // expected-error @below {{what is written to 'P' must have the shape [3], not [4]}}
    graph.cache_write @x -> @P
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.persistent @P : i32[4]
  graph.block @entry {
    graph.assign @t
    graph.transfer @x -> @t
    // expected-error @below {{'P' holds i32, not f32}}
    graph.cache_write @t -> @P
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    graph.assign @t
    graph.loop i from 0 to n {
      graph.transfer @x -> @t
    }
    // expected-error @below {{'t' has no type, and may not have been written yet}}
    graph.transfer @t -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    graph.assign @t
    graph.branch @a if @n else @b
    // expected-error @below {{'t' is f32 of rank 1 or i32 of rank 0 here, depending on the path}}
    graph.transfer @t -> @y
  }
  graph.block @a {
    graph.transfer @x -> @t
  }
  graph.block @b {
    graph.transfer @n -> @t
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.dynamic @n : i32
  // expected-error @below {{An output has one rank}}
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.loop i from 0 to n {
      graph.cache_read @K[0] -> @y
    }
  }
}

// -----

graph.program {
  graph.dynamic @s : f32
  graph.block @entry {
    graph.assign @t
    graph.transfer @s -> @t
    // expected-error @below {{a bound must be an integer}}
    graph.loop i from 0 to t {}
  }
}

// -----

graph.program {
  graph.dynamic @c : u1
  graph.block @entry {
    graph.assign @t
    graph.transfer @c -> @t
    // expected-error @below {{a condition is not packed}}
    graph.branch @a if @t else @a
  }
  graph.block @a {}
}

// -----

graph.program {
  graph.constant @w[l] : f32[4] pattern "w.{l}" members [0, 1]
  graph.volatile @y : f32[4]
  graph.block @entry {
    graph.loop l from 0 to 3 {
      // expected-error @below {{the weights have no 'w.2'}}
      graph.op add(@y, @w[l]) -> @y
    }
  }
}

// -----

graph.program {
  graph.constant @w[l] : f32[4] pattern "w.{l}"
  graph.volatile @y : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    graph.loop l from 0 to n {
      // expected-error @below {{the subscript of 'w' varies, but it has no members}}
      graph.op add(@y, @w[l]) -> @y
    }
  }
}
