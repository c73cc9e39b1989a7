// RUN: %diagnostics

// expected-error @below {{expected the scalar type of the elements}}
ssa.func @f(%x: !ssa.tensor<index[2]>) {
  ssa.return
}

// -----

// expected-error @below {{at most 64 extents, none negative}}
ssa.func @f(%x: !ssa.tensor<f32[-2]>) {
  ssa.return
}

// -----

// expected-error @below {{is too large}}
ssa.func @f(%x: !ssa.tensor<f32[99999999999999999999]>) {
  ssa.return
}

// -----

ssa.func @f() {
  // expected-error @below {{the number of values does not match i8[3]}}
  %r = ssa.load_constant [1, 2] : !ssa.tensor<i8[3]>
  ssa.return
}

// -----

ssa.func @f() {
  // expected-error @below {{the shape of a constant cannot hold symbols}}
  %r = ssa.load_constant @w : !ssa.tensor<i8[n]>
  ssa.return
}

// -----

ssa.func @f() {
  // expected-error @below {{it needs a weight's name or data}}
  %r = "ssa.load_constant"() : () -> !ssa.tensor<i8[]>
  ssa.return
}

// -----

ssa.func @f(%k: !ssa.tensor<i64[]>) {
  // expected-error @below {{a symbol cannot be named}}
  ssa.bind "d0" = %k
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  // expected-error @below {{unknown fault 'panic'}}
  ssa.check %c else panic "no"
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %c: !ssa.tensor<i1[]>) {
  // expected-error @below {{a message shows at most 32 scalars}}
  ssa.check %c else value "{}" (%x : !ssa.tensor<f32[n, 4]>)
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  // expected-error @below {{bad message template}}
  ssa.check %c else value "{}"
  ssa.return
}

// -----

ssa.func @f(%k: !ssa.tensor<i64[]>) {
  // expected-error @below {{@k is not a kernel}}
  ssa.launch @k[%k, %k, %k] shared %k () binding [] : () -> ()
  ssa.return
}

// -----

kernel.func @k(%y: !variable.array<?x4xf32, output>) cube_dim [1] {
  kernel.return
}
ssa.func @f(%k: !ssa.tensor<i64[]>) {
  // expected-error @below {{the binding must give each parameter an operand, and use all}}
  ssa.launch @k[%k, %k, %k] shared %k () binding [] : () -> ()
  ssa.return
}

// -----

kernel.func @k(%y: !variable.array<?x4xf32, output>) cube_dim [1] {
  kernel.return
}
ssa.func @f(%i: !ssa.tensor<i64[k]>, %k: !ssa.tensor<i64[]>) {
  // expected-error @below {{cannot pass i64[k] as}}
  ssa.launch @k[%k, %k, %k] shared %k (%i) binding [0] : (!ssa.tensor<i64[k]>) -> ()
  ssa.return
}

// -----

kernel.func @k(%y: !variable.array<?x4xf32, output>) cube_dim [1] {
  kernel.return
}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %k: !ssa.tensor<i64[]>) {
  // expected-error @below {{the results must have the types of the written operands}}
  ssa.launch @k[%k, %k, %k] shared %k (%x) binding [0] : (!ssa.tensor<f32[n, 4]>) -> ()
  ssa.return
}

// -----

// expected-error @below {{a function needs a block}}
"ssa.func"() <{sym_name = "f", names = [], layouts = []}> ({}) : () -> ()

// -----

// expected-error @below {{each parameter needs exactly one name and one layout}}
ssa.func @f(%s: !ssa.tensor<f32[]>) names [] {
  ssa.return
}

// -----

// expected-error @below {{parameters and block arguments must be tensors}}
ssa.func @f(%x: f32) {
  ssa.return
}

// -----

// expected-error @below {{it cannot hold arith.constant}}
ssa.func @f() {
  %one = arith.constant 1 : i32
  ssa.return
}

// -----

// expected-error @below {{unknown layout 'sparse'}}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]> sparse) {
  ssa.return
}

// -----

// expected-error @below {{a scalar has rank 0}}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]> scalar) {
  ssa.return
}

// -----

// expected-error @below {{'updates' must number distinct parameters that are not scalars}}
ssa.func @f(%s: !ssa.tensor<f32[]> scalar) updates [0] {
  ssa.return
}

// -----

// expected-error @below {{ssa.return must end with a new value for each updated parameter}}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) updates [0] {
  ssa.return
}

// -----

// expected-error @below {{a hint is an integer that is not negative}}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) hints {n = -1} {
  ssa.return
}

// -----

// expected-error @below {{the entry block cannot be a successor}}
"ssa.func"() <{sym_name = "f", names = [], layouts = []}> ({
^first:
  ssa.jump ^first
}) : () -> ()

// -----

// expected-error @below {{the symbol 'n' is used where it is not defined}}
ssa.func @f(%x: !ssa.tensor<f32[2*n]>) {
  ssa.return
}

// -----

// expected-error @below {{['d0'] are not all names of symbols}}
ssa.func @f(%x: !ssa.tensor<f32[d0]>) {
  ssa.return
}

// -----

// expected-error @below {{the symbol 'n' is defined twice}}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %k: !ssa.tensor<i64[]>) {
  ssa.bind "n" = %k
  ssa.return
}

// -----

// expected-error @below {{the symbol 'n' is used where it is not defined}}
ssa.func @f(%c: !ssa.tensor<i1[]>, %k: !ssa.tensor<i64[]>) {
  ssa.branch %c, ^then, ^join
^then:
  ssa.bind "n" = %k
  ssa.jump ^join
^join:
  %r = ssa.compute extent() {of = n}
  ssa.return
}

// -----

// expected-error @below {{a block must stand after those that dominate it}}
ssa.func @f() {
  ssa.jump ^first
^second:
  ssa.return
^first:
  ssa.jump ^second
}

// -----

// expected-error @below {{a block that takes (f32[m, m]) is given (f32[n, 4])}}
ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  ssa.jump ^next(%x)
^next(%y: !ssa.tensor<f32[m, m]>):
  ssa.return
}

// -----

// expected-error @below {{it must return, and always tensors of the same dtypes and ranks}}
ssa.func @f(%c: !ssa.tensor<i1[]>) {
  ssa.branch %c, ^one, ^none
^one:
  ssa.return %c
^none:
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  // expected-error @below {{the two blocks must differ}}
  ssa.branch %c, ^next, ^next
^next:
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  ssa.jump ^next
^next:
  ssa.barrier
  // expected-error @below {{phis must come first}}
  %r = ssa.phi [%c, ^entry] : !ssa.tensor<i1[]>
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  ssa.jump ^next(%c)
^next(%d: !ssa.tensor<i1[]>):
  // expected-error @below {{a block cannot have both phis and arguments}}
  %r = ssa.phi [%c, ^entry] : !ssa.tensor<i1[]>
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  ssa.branch %c, ^then, ^join
^then:
  ssa.jump ^join
^join:
  // expected-error @below {{it must name each predecessor of its block once}}
  %r = ssa.phi [%c, ^then] : !ssa.tensor<i1[]>
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  ssa.jump ^next
^next:
  // expected-error @below {{each operand needs the label of a block}}
  %r = "ssa.phi"(%c) <{labels = array<i64: 7>}> : (!ssa.tensor<i1[]>) -> !ssa.tensor<i1[]>
  ssa.return
}

// -----

ssa.func @f(%c: !ssa.tensor<i1[]>) {
  ssa.branch %c, ^then, ^join
^then:
  %d = ssa.compute not(%c)
  ssa.jump ^join
^join:
  // expected-error @below {{operand 0 (%d) is not defined on every path that leads here}}
  %r = ssa.phi [%d, ^entry], [%d, ^then] : !ssa.tensor<i1[]>
  ssa.return
}
