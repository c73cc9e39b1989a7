// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p graph-check

// expected-error @below {{a graph needs a block named 'entry'}}
graph.program {}

// -----

graph.program {
  graph.block @entry {
  }
  // expected-error @below {{there are two blocks named 'entry'}}
  graph.block @entry {}
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  // expected-error @below {{the variable 'x' is declared twice}}
  graph.volatile @x : f32
  graph.block @entry {
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{the variable 'x' is declared twice}}
    graph.assign @x : f32
  }
}

// -----

graph.program {
  graph.block @entry {
    graph.assign @t : f32
  }
  graph.block @other {
    // expected-error @below {{the variable 't' is declared twice}}
    graph.assign @t : f32
  }
}

// -----

graph.program {
  // expected-error @below {{the size 'D' is unknown}}
  graph.volatile @y : f32[2*D]
  graph.block @entry {
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{the size 'D' is unknown}}
    graph.assign @t : f32[D]
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[B]
  // expected-error @below {{cannot depend on an input's shape}}
  graph.persistent @P : f32[B]
  graph.block @entry {
  }
}

// -----

graph.program {
  // expected-error @below {{each extent of 'P' must be given}}
  graph.persistent @P : f32[?]
  graph.block @entry {
  }
}

// -----

graph.program {
  // expected-error @below {{'y' has more than 281474976710656 elements}}
  graph.volatile @y : f32[100000000, 100000000]
  graph.block @entry {
  }
}

// -----

graph.program {
  graph.volatile @hidden : f32
  graph.block @entry {
    // expected-error @below {{there is no variable 'hiden'; did you mean 'hidden'?}}
    graph.op neg(@hiden) -> @hidden
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{there is no variable 'y'}}
    graph.op neg(@x) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.dynamic @n : i32
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{the operands must have one dtype, not f32 and i32}}
    graph.op add(@x, @n) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'xor' is not defined on f32}}
    graph.op xor(@x, @x) -> @y
  }
}

// -----

graph.program {
  graph.volatile @y : u8
  graph.block @entry {
    // expected-error @below {{'neg' is not defined on u8}}
    graph.op neg(@y) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'y' holds f32, not bool}}
    graph.op lt(@x, @x) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{0.5 is not a value of i32}}
    graph.op mul(@n, 0.5) -> @n
  }
}

// -----

graph.program {
  graph.volatile @y : u8
  graph.block @entry {
    // expected-error @below {{300 is not a value of u8}}
    graph.op fill(@y) {value = 300} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @n : i32
  graph.volatile @y : u64
  graph.block @entry {
    // expected-error @below {{acc must be a wider integer of the same sign as i32}}
    graph.op add(@n, @n) {acc = u64} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f64[4]
  graph.block @entry {
    // expected-error @below {{acc must be a wider integer of the same sign as f32}}
    graph.op add(@x, @x) {acc = f64} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @n : i32
  graph.volatile @y : i8
  graph.block @entry {
    // expected-error @below {{'cast' does not turn i32 into i8, though 'ssa.cast' does}}
    graph.op cast(@n) {to = i8} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{the attribute 'alpha' must be a scalar, but 'x' is f32[4]}}
    graph.op relu(@x) {alpha = @x} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.dynamic @n : i32
  graph.volatile @y : i64
  graph.block @entry {
    // expected-error @below {{the attribute 'axis' cannot vary}}
    graph.op argmax_axis(@x) {axis = @n} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.dynamic @s : f32
  graph.block @entry {
    // expected-error @below {{a name in an extent must be an integer}}
    graph.op reshape(@x) {shape = [s]} -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.constant @c : f32[4]
  graph.block @entry {
    // expected-error @below {{'c' is constant, and cannot be written}}
    graph.op neg(@x) -> @c
  }
}

// -----

graph.program {
  graph.persistent @P : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'P' is persistent, so use a cache node}}
    graph.op neg(@P) -> @y
  }
}

// -----

graph.program {
  graph.persistent @P : f32[4]
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{'P' is persistent, so use a cache node}}
    graph.op neg(@x) -> @P
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'x' takes no subscripts}}
    graph.op neg(@x[0]) -> @y
  }
}

// -----

graph.program {
  graph.constant @w[l] : f32[4] pattern "w.{l}"
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'w' needs 1 single subscripts}}
    graph.op neg(@w) -> @y
  }
}

// -----

graph.program {
  graph.constant @w[l] : f32[4] pattern "w.{l}"
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'w' needs 1 single subscripts}}
    graph.op neg(@w[0:2]) -> @y
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @w[l] : f32[4] pattern "w.{l}"
  graph.block @entry {
    // expected-error @below {{'w' is a family, and cannot be written}}
    graph.op neg(@x) -> @w
  }
}

// -----

graph.program {
  graph.block @entry {
    graph.loop i from 0 to 2 {
      // expected-error @below {{there is no block 'missing'}}
      graph.branch @missing
    }
  }
}

// -----

graph.program {
  graph.block @entry {
    graph.branch @a
  }
  graph.block @a {
    // expected-error @below {{this branch is recursive: a -> a}}
    graph.branch @a
  }
}

// -----

graph.program {
  graph.block @entry {
    graph.branch @a
  }
  graph.block @a {
    // expected-error @below {{this branch is recursive}}
    graph.branch @b
  }
  graph.block @b {
    graph.branch @a
  }
}

// -----

graph.program {
  graph.block @entry {
  }
  graph.block @a {
    // expected-error @below {{no branch can go to 'entry'}}
    graph.branch @entry
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{a condition must be a scalar, but 'x' is f32[4]}}
    graph.branch @a if @x else @a
  }
  graph.block @a {}
}

// -----

graph.program {
  graph.dynamic @c : u1
  graph.block @entry {
    // expected-error @below {{a condition is not packed}}
    graph.branch @a if @c else @a
  }
  graph.block @a {}
}

// -----

graph.program {
  graph.dynamic @n : i32[2]
  graph.block @entry {
    // expected-error @below {{a bound must be a scalar}}
    graph.loop i from 0 to n {}
  }
}

// -----

graph.program {
  graph.dynamic @n : f32
  graph.block @entry {
    // expected-error @below {{a bound must be an integer}}
    graph.loop i from 0 to n {}
  }
}

// -----

graph.program {
  graph.block @entry {
    graph.loop i from 0 to 2 {
      // expected-error @below {{the index 'i' can be used only in subscripts}}
      graph.loop j from 0 to i {}
    }
  }
}

// -----

graph.program {
  graph.dynamic @n : i32
  graph.block @entry {
    graph.loop i from 0 to 2 {
      // expected-error @below {{the index 'i' can be used only in subscripts}}
      graph.op add(@n, @i) -> @n
    }
  }
}

// -----

graph.program {
  graph.block @entry {
    graph.loop i from 0 to 2 {
      // expected-error @below {{the name 'i' is taken}}
      graph.loop i from 0 to 2 {}
    }
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'x' is dynamic, not persistent}}
    graph.cache_read @x -> @y
  }
}

// -----

graph.program {
  graph.persistent @P : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'P' takes no subscripts}}
    graph.cache_read @P[] -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'K' takes at most 2 subscripts}}
    graph.cache_read @K[0, 0, 0] -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{the table 'K' needs brackets}}
    graph.cache_read @K -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.volatile @y : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{the subscript 'n' is not a size, a loop's index or a persistent integer scalar}}
    graph.cache_read @K[0, n] -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{only the end of a slice may be negative, not -1}}
    graph.cache_read @K[0, -1] -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{only the end of a slice may be negative, not -2}}
    graph.cache_read @K[0, -2:] -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{the slice 3:1 ends before it starts}}
    graph.cache_read @K[0, 3:1] -> @y
  }
}

// -----

graph.program {
  graph.persistent @P : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{'n' holds i32, not f32}}
    graph.cache_read @P -> @n
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.volatile @y : f32[4]
  graph.block @entry {
    // expected-error @below {{'y' is volatile, not persistent}}
    graph.cache_write @x -> @y
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{a write needs a single index on each axis of a table}}
    graph.cache_write @x -> @K[0]
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{a write needs a single index on each axis of a table}}
    graph.cache_write @x -> @K[0, 0:1]
  }
}

// -----

graph.program {
  graph.persistent @M[r] : f32[4] auto_dim [r]
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{a write replaces all of an auto_dim axis, not a slice}}
    graph.cache_write @x -> @M[0:4]
  }
}

// -----

graph.program {
  graph.persistent @P : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{'P' holds f32, not i32}}
    graph.cache_write @n -> @P
  }
}

// -----

graph.program {
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{'n' is dynamic, not persistent}}
    graph.cache_increment @n
  }
}

// -----

graph.program {
  graph.persistent @P : f32[4]
  graph.block @entry {
    // expected-error @below {{'P' must be a scalar to be counted}}
    graph.cache_increment @P
  }
}

// -----

graph.program {
  graph.persistent @b : bool
  graph.block @entry {
    // expected-error @below {{bool cannot be counted}}
    graph.cache_increment @b
  }
}

// -----

graph.program {
  graph.persistent @b : bitset
  graph.block @entry {
    // expected-error @below {{bitset cannot be counted}}
    graph.cache_decrement @b
  }
}

// -----

graph.program {
  graph.persistent @b : u4
  graph.block @entry {
    // expected-error @below {{u4 cannot be counted}}
    graph.cache_decrement @b
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.block @entry {
    // expected-error @below {{'x' is dynamic, not persistent}}
    graph.cache_reset @x
  }
}

// -----

graph.program {
  graph.persistent @K[l, t] : f32[4] table
  graph.block @entry {
    // expected-error @below {{a reset takes no slices}}
    graph.cache_reset @K[0:1]
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.dynamic @n : i32
  graph.block @entry {
    // expected-error @below {{'n' holds i32, not f32}}
    graph.transfer @x -> @n
  }
}

// -----

graph.program {
  graph.dynamic @x : f32[4]
  graph.persistent @P : f32[4]
  graph.block @entry {
    // expected-error @below {{'P' is persistent, so use a cache node}}
    graph.transfer @x -> @P
  }
}

// -----

graph.program {
  graph.block @entry {
    // expected-error @below {{there is no variable 'x'}}
    graph.yield(@x)
  }
}

// -----

graph.program {
  graph.constant @c : f32
  graph.block @entry {
    // expected-error @below {{'c' is constant, and cannot be awaited}}
    graph.await(@c)
  }
}
