// RUN: %diagnostics

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{there is no tensor operation 'frobnicate'}}
  %r = ssa.compute frobnicate(%x)
  ssa.return
}

// -----

ssa.func @f() {
  // expected-error @below {{%x is not defined before this use}}
  %r = ssa.compute exp(%x)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'add' takes 2 operands}}
  %r = ssa.compute add(%x)
  ssa.return
}

// -----

ssa.func @f(%i: !ssa.tensor<i64[k]>) {
  // expected-error @below {{'exp' is not defined on i64}}
  %r = ssa.compute exp(%i)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %i: !ssa.tensor<i64[k]>) {
  // expected-error @below {{an operand of 'add' must hold i64, but is f32[n, 4]}}
  %r = ssa.compute add(%x, %i)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %b: !ssa.tensor<i1[2, 2]>) {
  // expected-error @below {{the shapes [2, 2] and [n, 4] differ}}
  %r = ssa.compute where(%b, %x, %x)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{only a conversion has the parameter 'to', and it needs it}}
  %r = ssa.compute cast(%x)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'bitcast' cannot turn f32 into i64: sizes differ}}
  %r = ssa.compute bitcast(%x) {to = i64}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{the result must be f32[n, 4], but is f32[4, n]}}
  %r = ssa.compute exp(%x) : !ssa.tensor<f32[4, n]>
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{expected an !ssa.tensor, but got f32}}
  %r = ssa.compute exp(%x) : f32
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'reduce': missing a required argument: 'kind'}}
  %r = ssa.compute reduce(%x) {axes = [0]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'reduce' cannot have kind = "sub"}}
  %r = ssa.compute reduce(%x) {axes = [0], kind = "sub"}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{[1, 0] must be axes of f32[n, 4], in rising order}}
  %r = ssa.compute reduce(%x) {axes = [1, 0], kind = "add"}
  ssa.return
}

// -----

ssa.func @f() {
  // expected-error @below {{the shape [-1] has a negative extent}}
  %r = ssa.compute iota() {axis = 0, shape = [-1]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{expected a scalar type}}
  %r = ssa.compute cast(%x) {to = vector<2xf32>}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'at' must give a position on each axis of f32[n, 4]}}
  %r = ssa.compute view(%x) {at = [d0], shape = [n]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'d0*d0' is not linear in the 1 axes}}
  %r = ssa.compute view(%x) {at = [d0 * d0, 0], shape = [n]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'at' must list a position for each axis}}
  %r = ssa.compute view(%x) {at = 0, shape = [n]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{each axis of the patch must have an axis to itself}}
  %r = ssa.compute update(%x, %x) {at = [d0 + d1, 0]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %k: !ssa.tensor<i64[]>) {
  // expected-error @below {{the elements of f32[n, 4] and i64[] differ in type}}
  %r = ssa.compute update(%x, %k) {at = [0, 0]}
  ssa.return
}

// -----

ssa.func @f(%b: !ssa.tensor<i1[2, 2]>) {
  // expected-error @below {{cannot reshape i1[2, 2] into [3]}}
  %r = ssa.compute reshape(%b) {shape = [3]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{the fill must be a scalar}}
  %r = ssa.compute pad(%x, %x) {low = [0, 0], high = [0, 0]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %s: !ssa.tensor<f32[]>) {
  // expected-error @below {{'low' and 'high' need an entry for each axis}}
  %r = ssa.compute pad(%x, %s) {low = [0], high = [0, 0]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %taps: !ssa.tensor<f32[2, 3, 3]>) {
  // expected-error @below {{cannot join f32[n, 4] and f32[2, 3, 3] along axis 0}}
  %r = ssa.compute concat(%x, %taps) {axis = 0}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{cannot multiply f32[n, 4] by f32[n, 4]}}
  %r = ssa.compute matmul(%x, %x)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %taps: !ssa.tensor<f32[2, 3, 3]>) {
  // expected-error @below {{all must agree on the number of spatial axes}}
  %r = ssa.compute conv(%x, %taps) {strides = [1], dilations = [1], low = [0], high = [0]}
  ssa.return
}

// -----

ssa.func @f(%image: !ssa.tensor<f32[1, 4, 9]>, %taps: !ssa.tensor<f32[2, 3, 3]>) {
  // expected-error @below {{strides, dilations and groups are positive}}
  %r = ssa.compute conv(%image, %taps) {strides = [1], dilations = [1], low = [0], high = [0], groups = 0}
  ssa.return
}

// -----

ssa.func @f(%image: !ssa.tensor<f32[1, 4, 9]>, %taps: !ssa.tensor<f32[2, 3, 3]>) {
  // expected-error @below {{the channels of f32[1, 4, 9] and f32[2, 3, 3] do not form 1 groups}}
  %r = ssa.compute conv(%image, %taps) {strides = [1], dilations = [1], low = [0], high = [0]}
  ssa.return
}

// -----

ssa.func @f(%i: !ssa.tensor<i64[k]>, %s: !ssa.tensor<f32[]>) {
  // expected-error @below {{there must be one index for each of some leading axes}}
  %r = ssa.compute gather(%s, %i)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %i: !ssa.tensor<i64[k]>, %k: !ssa.tensor<i64[]>) {
  // expected-error @below {{the indices must be i64, of one shape}}
  %r = ssa.compute gather(%x, %i, %k)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %i: !ssa.tensor<i64[k]>, %s: !ssa.tensor<f32[]>) {
  // expected-error @below {{the updates must be f32[k, 4], but are f32[]}}
  %r = ssa.compute scatter(%x, %s, %i) {kind = "set"}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'softmax': [2] must be distinct axes of a tensor of rank 2}}
  %r = ssa.compute softmax(%x) {axis = 2}
  ssa.return
}

// -----

ssa.func @f(%i: !ssa.tensor<i64[k]>) {
  // expected-error @below {{'gelu' is not defined on i64}}
  %r = ssa.compute gelu(%i)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{[0] must list all 2 axes}}
  %r = ssa.compute permute(%x) {axes = [0]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{'transpose' swaps two axes}}
  %r = ssa.compute transpose(%x) {axes = [0]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{cannot broadcast [n, 4] to [4]}}
  %r = ssa.compute broadcast(%x) {shape = [4]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{the extents 5 and 4 must be equal}}
  %r = ssa.compute broadcast(%x) {shape = [n, 5]}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{the step of a slice cannot be 0}}
  %r = ssa.compute slice(%x) {axis = 0, step = 0}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{there is no part 2 of 2}}
  %r = ssa.compute split(%x) {axis = 1, sizes = [1, 3], part = 2}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %s: !ssa.tensor<f32[]>) {
  // expected-error @below {{cannot join the shapes [1, n, 4] and [1]}}
  %r = ssa.compute stack(%x, %s)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %s: !ssa.tensor<f32[]>) {
  // expected-error @below {{a scalar cannot be an operand of matmul}}
  %r = ssa.compute dot(%x, %s)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>) {
  // expected-error @below {{[2] must be 2 values of at least 1}}
  %r = ssa.compute window_mean(%x) {sizes = [2]}
  ssa.return
}

// -----

ssa.func @f(%image: !ssa.tensor<f32[1, 4, 9]>, %taps: !ssa.tensor<f32[2, 3, 3]>) {
  // expected-error @below {{the channels of f32[2, 3, 3] do not form 3 groups}}
  %r = ssa.compute conv_transpose(%image, %taps) {groups = 3}
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[n, 4]>, %taps: !ssa.tensor<f32[2, 3, 3]>) {
  // expected-error @below {{f32[n, 4] and f32[2, 3, 3] must have the same rank}}
  %r = ssa.compute conv_transpose(%x, %taps)
  ssa.return
}

// -----

ssa.func @f(%x: !ssa.tensor<f32[9223372036854775807]>) {
  // expected-error @below {{18446744073709551614 is too large for an extent}}
  %y = ssa.compute concat(%x, %x) {axis = 0}
  ssa.return %y
}
