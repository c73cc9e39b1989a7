// RUN: %diagnostics -t llvm

simd.func @per_unit() cube_dim [4] {
  // expected-error @below {{variable.subcube_elect cannot be turned into machine code}}
  %first = variable.subcube_elect
  simd.return
}

// -----

func.func private @missing()

func.func @host() {
  // expected-error @below {{'missing' has no body that can be compiled}}
  func.call @missing() : () -> ()
  func.return
}

// -----

func.func private @speaks() {
  simd.print "hello"
  func.return
}

simd.func @k() cube_dim [1] {
  // expected-error @below {{a kernel cannot call 'speaks'}}
  func.call @speaks() : () -> ()
  simd.return
}

// -----

// expected-error @below {{tensor<4xf32> has no form in machine code}}
func.func @host(%t: tensor<4xf32>) {
  func.return
}
