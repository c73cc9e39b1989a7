// RUN: %diagnostics

// expected-error @below {{Operation kernel.frob is not registered}}
kernel.frob %x

// -----

func.func @unfinished_line(%x: f32) {
  // expected-error @below {{Expected ':'}}
  %r = kernel.unary neg %x

  // The fault is not on the next line of code.
  func.return
}

// -----

func.func @stray_token() {
  kernel.local_barrier
  // expected-error @below {{block}}
  ]
}

// -----

func.func @bound_from_its_own_body(%n: i64) {
  // expected-error @below {{'kernel.loop': %i is not defined here}}
  kernel.loop %i = %i to %n step %n {
    kernel.end_loop
  }
  func.return
}

// -----

// An attribute that refuses its value raises no parse error of its own.
// expected-error @below {{out of range}}
%c = arith.constant 256 : i8

// -----

// Valid: MLIR puts its location aliases last.
%c = arith.constant 1 : i8 loc(#place)
#place = loc("other.py":3:4)
#columns = loc("other.py":3:4 to :9)
#lines = loc("name"("other.py":3:4 to 5:9))

// -----

// Valid: nothing but comments.

// -----

// expected-error @below {{before closing string literal}}
kernel.print "a closing quote is missing here, and the text goes on for a good while after it
