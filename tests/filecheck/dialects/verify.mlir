// RUN: %diagnostics

func.func @use_above_definition(%x: f32) {
  // expected-error @below {{'kernel.binary': operand 1 (%b) is used before its definition}}
  %a = kernel.binary add %x, %b : f32
  %b = kernel.unary neg %x : f32
  func.return
}

// -----

func.func @own_result(%x: f32) {
  // expected-error @below {{operand 0 (%a) is used before its definition}}
  %a = kernel.unary neg %a : f32
  func.return
}

// -----

func.func @result_inside_its_op(%c: i1) {
  %r = scf.if %c -> (i1) {
    // expected-error @below {{'scf.yield': operand 0 (%r) is used before its definition}}
    scf.yield %r : i1
  } else {
    scf.yield %c : i1
  }
  func.return
}

// -----

func.func @after_the_region(%c: i1, %x: f32) {
  kernel.if %c {
    %a = kernel.unary neg %x : f32
    kernel.end_if
  }
  // expected-error @below {{'kernel.unary': %a is not defined here}}
  %b = kernel.unary neg %a : f32
  func.return
}

// -----

func.func @ahead_of_the_region(%c: i1, %x: f32) {
  // expected-error @below {{operand 0 (%a) is defined in a region that is out of scope here}}
  %b = kernel.unary neg %a : f32
  kernel.if %c {
    %a = kernel.unary neg %x : f32
    kernel.end_if
  }
  func.return
}

// -----

%outer = variable.constant_scalar 1.0 : f32
func.func @isolated() -> f32 {
  // expected-error @below {{operand 0 (%outer) is defined in a region that is out of scope here}}
  func.return %outer : f32
}

// -----

func.func @after_the_join(%c: i1, %x: f32) -> f32 {
  cf.cond_br %c, ^left, ^join
^left:
  %a = kernel.unary neg %x : f32
  cf.br ^join
^join:
  // expected-error @below {{'func.return': operand 0 (%a) is not defined on every path}}
  func.return %a : f32
}

// -----

// Valid: a definition may stand below its use, and an unreachable block counts for nothing.
func.func @order_of_blocks(%x: f32) -> f32 {
  cf.br ^define
^use:
  func.return %a : f32
^define:
  %a = kernel.unary neg %x : f32
  cf.br ^use
^unreachable:
  cf.br ^use
}

// -----

// expected-error @below {{'func.func': a block is empty, but needs a terminator}}
func.func @empty_block() {
  cf.br ^end
^end:
}

// -----

func.func @branch_values(%x: f32) {
  // expected-error @below {{the values for the successors must be (i32), but are (f32)}}
  cf.br ^end(%x : f32)
^end(%y: i32):
  func.return
}

// -----

"func.func"() <{sym_name = "back_to_entry", function_type = () -> ()}> ({
^entry:
  // expected-error @below {{the entry block cannot be a successor}}
  cf.br ^entry
}) : () -> ()

// -----

func.func @if_without_else(%c: i1) {
  // expected-error @below {{it has results, so it needs an else region}}
  %r = scf.if %c -> (i1) {
    scf.yield %c : i1
  }
  func.return
}

// -----

func.func @if_yields(%c: i1, %x: f32) {
  // expected-error @below {{the yielded values must be (i1), but are (f32)}}
  %r = scf.if %c -> (i1) {
    scf.yield %c : i1
  } else {
    scf.yield %x : f32
  }
  func.return
}

// -----

func.func @if_arguments(%c: i1) {
  // expected-error @below {{a region's arguments must be (), but are (f32)}}
  "scf.if"(%c) ({
  ^body(%x: f32):
    scf.yield
  }, {}) : (i1) -> ()
  func.return
}

// -----

func.func @while_ending(%c: i1) {
  // expected-error @below {{a region must be one block that ends with scf.condition}}
  scf.while () : () -> () {
    scf.yield
  } do {
    scf.yield
  }
  func.return
}

// -----

func.func @while_passes(%c: i1, %x: f32) {
  // expected-error @below {{the values that scf.condition passes on must be (f32), but are (i1)}}
  %r = scf.while (%a = %x) : (f32) -> f32 {
    scf.condition(%c) %c : i1
  } do {
  ^body(%b: f32):
    scf.yield %b : f32
  }
  func.return
}

// -----

func.func @while_yields(%c: i1, %x: f32) {
  // expected-error @below {{the yielded values must be (f32), but are ()}}
  %r = scf.while (%a = %x) : (f32) -> f32 {
    scf.condition(%c) %a : f32
  } do {
  ^body(%b: f32):
    scf.yield
  }
  func.return
}

// -----

func.func @f(%n: i32, %go: i1) {
  // expected-error @below {{the first region's arguments must be (i32), but are (f32)}}
  %r = "scf.while"(%n) ({
  ^test(%a: f32):
    scf.condition(%go) %n : i32
  }, {
  ^body(%b: i32):
    scf.yield %n : i32
  }) : (i32) -> i32
  func.return
}

// -----

func.func @f(%n: i32, %go: i1) {
  // expected-error @below {{the second region's arguments must be (i32), but are (f32)}}
  %r = "scf.while"(%n) ({
  ^test(%a: i32):
    scf.condition(%go) %n : i32
  }, {
  ^body(%b: f32):
    scf.yield %n : i32
  }) : (i32) -> i32
  func.return
}

// -----

"func.func"() <{sym_name = "untyped"}> ({
  // expected-error @below {{it or an op that it refers to is malformed}}
  func.return
}) : () -> ()
