// RUN: %diagnostics -p ssa-refuse-unlowered

!vector = !ssa.tensor<f32[4]>
ssa.func @f(%x: !vector) {
  // expected-error @below {{no pattern lowers test.op in tensor code}}
  %y = "test.op"(%x) : (!vector) -> !vector
  ssa.return %y
}
