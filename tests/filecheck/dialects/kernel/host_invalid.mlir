// RUN: %diagnostics

kernel.func @k(%n: i64) cube_dim [1] {
  // expected-error @below {{kernel.allocate belongs in a host function, not in a kernel}}
  %block = kernel.allocate %n : !variable.array<?xui8, output>
  kernel.return
}

// -----

func.func @host() {
  %a = simd.stack : !variable.array<4xf32, local>
  // expected-error @below {{only an input or output array can be released}}
  kernel.release %a : !variable.array<4xf32, local>
  func.return
}
