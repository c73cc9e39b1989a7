// RUN: %diagnostics

graph.program {
  graph.block @entry {
    // expected-error @below {{an extent cannot be negative}}
    graph.assign @t : f32[-1]
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{there is no tensor operation 'conjure'}}
    graph.op conjure(@x) -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'add' takes 2 operands, not 1}}
    graph.op add(@x) -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{an operand is a variable or a number}}
    graph.op neg("x") -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{at least one operand must be a variable}}
    graph.op add(1, 2) -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'relu' has no attribute 'beta'; it has alpha, clamp_max}}
    graph.op relu(@x) {beta = 1} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'softmax' has no attribute 'axes'}}
    graph.op softmax(@x) {axes = [0]} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'neg' has no attribute 'acc'}}
    graph.op neg(@x) {acc = i64} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{the attribute 'alpha' is given twice}}
    graph.op relu(@x) {alpha = 1, alpha = 2} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'sum_axis' needs 'axes'}}
    graph.op sum_axis(@x) -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'axes' must be a list of one or more integers}}
    graph.op sum_axis(@x) {axes = []} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'keepdims' must be true or false}}
    graph.op sum_axis(@x) {axes = [0], keepdims = 1} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'axis' must be an integer}}
    graph.op argmax_axis(@x) {axis = 0.5} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'alpha' must be a number or a scalar variable}}
    graph.op relu(@x) {alpha = "steep"} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'bits' must be a count}}
    graph.op shl(@x) {bits = -1} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'to' must be a dtype}}
    graph.op cast(@x) {to = 32} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{must be one of trunc, floor, ceil, nearest}}
    graph.op cast(@x) {to = i8, rounding_mode = "up"} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable without subscripts}}
    graph.op relu(@x) {alpha = @w[0]} -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'sign' cannot write to its own operand}}
    graph.op sign(@x) -> @x
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{with acc, it cannot write to its own operand}}
    graph.op add(@x, @x) {acc = i64} -> @x
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{a condition and an else go together}}
    graph.branch @a if @c
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{a condition and an else go together}}
    graph.branch @a else @b
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected an integer or a name}}
    graph.barrier as @x
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{'before'}}
    graph.dep after a then b
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable, such as @x}}
    graph.cache_read 0 -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable, such as @x}}
    graph.cache_write 0 -> @K
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{the amount must be an integer}}
    graph.cache_increment @t by D
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{the amount must be an integer}}
    graph.cache_decrement @t by D
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable, such as @x}}
    graph.cache_reset "K"
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable, such as @x}}
    graph.transfer 1.0 -> @y
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable without subscripts}}
    graph.yield(@w[0])
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{expected a variable without subscripts}}
    graph.await(1)
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{its index must be a name}}
    graph.loop 0 from 0 to 2 {}
  }
}

// -----

graph.program {
  // expected-error @below {{it must stand in graph.block or graph.loop}}
  graph.return
}
