// RUN: %diagnostics -p ssa-cse

ssa.func @phi(%x: !ssa.tensor<f32[]>) {
  ssa.jump ^next
^next:
  // expected-error @below {{ssa-cse needs block arguments, but here is a phi}}
  %y = ssa.phi [%x, ^entry] : !ssa.tensor<f32[]>
  ssa.return %y
}
