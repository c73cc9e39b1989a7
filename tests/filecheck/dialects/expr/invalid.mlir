// RUN: %diagnostics

ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{a node cannot apply 'softmax'}}
  %y = expr.node softmax(%x) : !ssa.tensor<f32[4]>
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the result must be f32[4], but is f32[5]}}
  %y = expr.node neg(%x) : !ssa.tensor<f32[5]>
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{'pack' cannot have purpose}}
  %y = expr.node pack(%x) {purpose = "fun"} : !ssa.tensor<f32[4]>
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{it needs an axis, and a positive run}}
  %y = expr.node partial_reduce(%x) {kind = "add", axes = [0], run = 0} : !ssa.tensor<f32[4]>
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the metadata cannot have}}
  %y = expr.node neg(%x) : !ssa.tensor<f32[4]> metadata {colour = "red"}
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the place must be "memory" or "cube"}}
  %y = expr.node neg(%x) : !ssa.tensor<f32[4]> metadata {place = "disk"}
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the order must list each axis}}
  %y = expr.node neg(%x) : !ssa.tensor<f32[4]> metadata {order = [1]}
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{a group must end with expr.yield}}
  %y = expr.group rows 4 (%a = %x) {
    ssa.return %a
  }
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{a group cannot hold ssa.barrier}}
  %y = expr.group rows 4 (%a = %x) {
    ssa.barrier
    %b = expr.node neg(%a) : !ssa.tensor<f32[4]> metadata {place = "memory"}
    expr.yield %b
  }
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the results must be the nodes whose place is "memory"}}
  %y = expr.group rows 4 (%a = %x) {
    %b = expr.node neg(%a) : !ssa.tensor<f32[4]>
    expr.yield %b
  }
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the group has no operand 1}}
  %y = expr.group rows 4 (%a = %x) {
    %b = expr.node neg(%a) : !ssa.tensor<f32[4]> metadata {place = "memory", into = 1}
    expr.yield %b
  }
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{f64[4] does not fit into f32[4]}}
  %y = expr.group rows 4 (%a = %x) {
    %b = expr.node cast(%a) : !ssa.tensor<f64[4]> metadata {place = "memory", into = 0}
    expr.yield %b
  }
  ssa.return %x
}

// -----
ssa.func @f(%x: !ssa.tensor<f32[4]>) {
  // expected-error @below {{the body needs an argument like each operand}}
  %y = "expr.group"(%x) <{rows = #expr.dim<4>}> ({
    %b = expr.node iota() {axis = 0} : !ssa.tensor<i64[4]> metadata {place = "memory"}
    expr.yield %b
  }) : (!ssa.tensor<f32[4]>) -> !ssa.tensor<i64[4]>
  ssa.return %x
}
