// RUN: %diagnostics

func.func @f(%x: f32) {
  // expected-error @below {{kernel.unary has no function 'frob'}}
  %r = kernel.unary frob %x : f32
  func.return
}

// -----

// expected-error @below {{only a cube that is one subcube can run in lockstep}}
kernel.func @k() cube_dim [64] lockstep {
  kernel.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{kernel.where has no function 'add'}}
  %r = "kernel.where"(%x, %x) <{function = #kernel<keyword add>}> : (f32, f32) -> f32
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{'add' takes 2 operands}}
  %r = kernel.binary add %x : f32
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{'add' takes 2 operands}}
  %r = "kernel.binary"(%x) <{function = #kernel<keyword add>}> : (f32) -> f32
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{'add' takes 2 operands, so it belongs in another op}}
  %r = kernel.unary add %x, %x : f32
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{'exp' is not defined on i64}}
  %r = kernel.unary exp %i : i64
  func.return
}

// -----

func.func @f(%i: i64, %x: f32) {
  // expected-error @below {{an operand of 'add' must be f32, but is i64}}
  %r = "kernel.binary"(%i, %x) <{function = #kernel<keyword add>}> : (i64, f32) -> f32
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{the result of 'cast' must be i32, but is vector<4xi32>}}
  %r = kernel.unary cast %x : f32 to vector<4xi32>
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{'bitcast' cannot turn f32 into i64: sizes differ}}
  %r = kernel.unary bitcast %x : f32 to i64
  func.return
}

// -----

func.func @f(%t: index) {
  // expected-error @below {{expected a scalar or a vector of scalars}}
  %r = kernel.unary neg %t : index
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{expected a scalar or a vector of scalars, but got i7}}
  %r = kernel.unary cast %x : f32 to i7
  func.return
}

// -----

func.func @f(%c: i1) {
  // expected-error @below {{this region of kernel.if must end with kernel.end_if}}
  kernel.if %c {
    kernel.end_loop
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  // expected-error @below {{this region of kernel.if takes 0 i64 arguments}}
  kernel.if %c {
  ^body(%extra: i64):
    kernel.end_if
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  // expected-error @below {{the else region has at most one block}}
  kernel.if %c {
    kernel.end_if
  } else {
    kernel.end_if
  ^second:
    kernel.end_if
  }
  func.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{this region of kernel.loop must end with kernel.end_loop}}
  kernel.loop %j = %i to %i step %i {
    kernel.end_if
  }
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{this region of kernel.while must end with kernel.condition}}
  kernel.while {
    kernel.end_loop
  } do {
    kernel.end_loop
  }
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{this region of kernel.scope must end with kernel.leave}}
  kernel.scope {
    kernel.end_if
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  kernel.if %c {
    // expected-error @below {{kernel.break must be inside the body of a loop}}
    kernel.break
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  kernel.while {
    kernel.if %c {
      // expected-error @below {{kernel.continue must be inside the body of a loop}}
      kernel.continue
    }
    kernel.condition %c
  } do {
    kernel.end_loop
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  kernel.if %c {
    // expected-error @below {{kernel.leave must be inside kernel.scope}}
    kernel.leave
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  kernel.if %c {
    // expected-error @below {{kernel.return must be inside kernel.func}}
    kernel.return
  }
  func.return
}

// -----

func.func @f(%c: i1) {
  // expected-error @below {{unknown fault 'oops'; choose error, index}}
  kernel.assert %c else oops "no"
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{bad message template: it needs one field for each of its 1 values}}
  kernel.print "{} {}" (%x : f32)
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{bad message template: its fields can have no names or conversions}}
  kernel.print "{x}" (%x : f32)
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{bad message template: Unknown format code 'd'}}
  kernel.print "{:d}" (%x : f32)
  func.return
}

// -----

func.func @f(%v: vector<4xf32>) {
  // expected-error @below {{a message shows at most 32 scalars}}
  kernel.print "{}" (%v : vector<4xf32>)
  func.return
}

// -----

func.func @f(%shared: !variable.array<4xf32, shared>, %i: i64) {
  // expected-error @below {{kernel.load_global needs an input or output array}}
  %r = kernel.load_global %shared[%i] : !variable.array<4xf32, shared> -> f32
  func.return
}

// -----

func.func @f(%in: !variable.array<?xf32, input>, %i: i64, %x: f32) {
  // expected-error @below {{an input array cannot be written}}
  kernel.store_global %in[%i], %x : !variable.array<?xf32, input>, f32
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{unknown accumulator 'product'; choose sum, max}}
  %r = kernel.init_accumulator product : !variable.cell<f32>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{expected a scalar or a vector of scalars, but got !variable.array}}
  %r = kernel.init_accumulator sum : !variable.cell<!variable.array<?xf32, input>>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{kernel.declare_var gives a dense local array}}
  %r = kernel.declare_var : !variable.array<4xf32, shared>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{kernel.declare_local_var gives a dense shared array}}
  %r = kernel.declare_local_var : !variable.array<4xf32, local>
  func.return
}

// -----

// expected-error @below {{a cube has three dimensions and 1 to 1024 units}}
kernel.func @k() cube_dim [64, 32] {
  kernel.return
}

// -----

// expected-error @below {{a cube has three dimensions and 1 to 1024 units}}
kernel.func @k() cube_dim [1, 1, 1, 1] {
  kernel.return
}

// -----

// expected-error @below {{9223372036854775808 is too large}}
kernel.func @k() cube_dim [9223372036854775808] {
  kernel.return
}

// -----

// expected-error @below {{a subcube has 1 to 64 units}}
kernel.func @k() cube_dim [1] subcube_dim 0 {
  kernel.return
}

// -----

// expected-error @below {{each parameter needs exactly one name}}
kernel.func @k(%x: f32) cube_dim [1] names [] {
  kernel.return
}

// -----

// expected-error @below {{parameter 'v' must be a scalar or a global array}}
kernel.func @k(%v: vector<4xf32>) cube_dim [1] {
  kernel.return
}

// -----

// expected-error @below {{a kernel must end with kernel.return}}
kernel.func @k() cube_dim [1] {
  kernel.end_if
}

// -----

kernel.func @k() cube_dim [8] {
  // expected-error @below {{the units must form a non-empty box inside the cube}}
  kernel.units [0, 0, 0] to [9, 1, 1] {
  }
  kernel.return
}

// -----

kernel.func @k() cube_dim [8] {
  // expected-error @below {{kernel.units cannot hold kernel.local_barrier}}
  kernel.units [0, 0, 0] to [8, 1, 1] {
    kernel.local_barrier
  }
  kernel.return
}

// -----

func.func @f() {
  // expected-error @below {{kernel.units must be inside a kernel}}
  kernel.units [0, 0, 0] to [8, 1, 1] {
  }
  func.return
}

// -----

kernel.func @k(%i: i64) cube_dim [8] {
  // expected-error @below {{a kernel cannot launch another}}
  kernel.launch @k[%i, %i, %i]
  kernel.return
}

// -----

func.func @f(%i: i64) {
  // expected-error @below {{@f is not a kernel}}
  kernel.launch @f[%i, %i, %i]
  func.return
}

// -----

kernel.func @k(%y: !variable.array<4xf32, output>) cube_dim [1] {
  kernel.return
}
func.func @f(%i: i64) {
  // expected-error @below {{@k takes 1 arguments}}
  kernel.launch @k[%i, %i, %i]
  func.return
}

// -----

kernel.func @k(%y: !variable.array<4xf32, output>) cube_dim [1] {
  kernel.return
}
func.func @f(%i: i64, %y: !variable.array<?xf32, output>) {
  // expected-error @below {{cannot pass !variable.array<?xf32, output> as !variable.array<4xf32, output>}}
  kernel.launch @k[%i, %i, %i] (%y : !variable.array<?xf32, output>)
  func.return
}

// -----

kernel.func @k(%i: i64) cube_dim [8] {
  // expected-error @below {{kernel.allocate belongs in a host function, not in a kernel}}
  %r = kernel.allocate %i : !variable.array<?xui8, output>
  kernel.return
}

// -----

func.func @f(%shared: !variable.array<4xf32, shared>) {
  // expected-error @below {{only an input or output array can be released}}
  kernel.release %shared : !variable.array<4xf32, shared>
  func.return
}

// -----

kernel.func @k() cube_dim [8] {
  // expected-error @below {{the lanes must be three powers of two, and at most 64 in all}}
  kernel.units [0, 0, 0] to [8, 1, 1] lanes [3, 1, 1] {
  }
  kernel.return
}

// -----

func.func @f(%x: !variable.array<?xf32, input>) {
  // expected-error @below {{it copies a dense vector to an output array of the same type}}
  kernel.copy %x to %x : !variable.array<?xf32, input>, !variable.array<?xf32, input>
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{@absent is not a function}}
  kernel.fork [@absent]() : () -> ()
  func.return
}

// -----

func.func private @f() {
  // expected-error @below {{@f must be public}}
  kernel.fork [@f]() : () -> ()
  func.return
}

// -----

func.func @f(%x: f32) {
  // expected-error @below {{the operands and results must match those of the functions}}
  kernel.fork [@f]() : () -> ()
  func.return
}

// -----

func.func @f(%n: i64) {
  // expected-error @below {{argument}}
  "kernel.loop"(%n, %n, %n) ({
    kernel.end_loop
  }) : (i64, i64, i64) -> ()
  func.return
}

// -----

func.func @f(%go: i1) {
  // expected-error @below {{argument}}
  kernel.while {
  ^test(%n: i64):
    kernel.condition %go
  } do {
    kernel.end_loop
  }
  func.return
}

// -----

func.func @f(%go: i1) {
  // expected-error @below {{argument}}
  kernel.while {
    kernel.condition %go
  } do {
  ^body(%n: i64):
    kernel.end_loop
  }
  func.return
}

// -----

func.func @f(%go: i1) {
  // expected-error @below {{kernel.end_loop}}
  kernel.while {
    kernel.condition %go
  } do {
    kernel.end_if
  }
  func.return
}

// -----

func.func @f() {
  // expected-error @below {{argument}}
  kernel.scope {
  ^body(%n: i64):
    kernel.leave
  }
  func.return
}

// -----

func.func @f(%go: i1) {
  // expected-error @below {{bad message template}}
  kernel.assert %go else error "{} is missing"
  func.return
}

// -----

func.func @f(%y: !variable.array<?xf32, output>, %i: i64) {
  // expected-error @below {{expected 1 indices, but got 2}}
  %v = kernel.load_global %y[%i, %i] : !variable.array<?xf32, output> -> f32
  func.return
}

// -----

func.func @f(%y: !variable.array<?xf32, output>, %i: i64) {
  // expected-error @below {{the array holds f32, not i64}}
  kernel.store_global %y[%i], %i : !variable.array<?xf32, output>, i64
  func.return
}

// -----

kernel.func @k(%y: !variable.array<?xui8, output>) cube_dim [4] {
  // expected-error @below {{belongs in a host function}}
  kernel.release %y : !variable.array<?xui8, output>
  kernel.return
}

// -----

kernel.func @k(%y: !variable.array<?xf32, output>) cube_dim [4] {
  // expected-error @below {{belongs in a host function}}
  kernel.copy %y to %y : !variable.array<?xf32, output>, !variable.array<?xf32, output>
  kernel.return
}

// -----

kernel.func @k() cube_dim [4] {
  // expected-error @below {{belongs in a host function}}
  %now = kernel.clock
  kernel.return
}

// -----

kernel.func @k() cube_dim [4] {
  // expected-error @below {{belongs in a host function}}
  kernel.fork [@f]() : () -> ()
  kernel.return
}
