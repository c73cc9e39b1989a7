// RUN: cubelet-opt %s --split-input-file --verify-diagnostics -p quat-lower

func.func @integers(%n: i32) {
  // expected-error @below {{a quaternion is made of floats, not of i32}}
  %q = quat.make %n, %n, %n, %n : !quat.quaternion<i32>
  return
}

// -----

func.func @argument(%q: !quat.quaternion<f32>) -> f32 {
  // expected-error @below {{a quaternion cannot cross a call, a branch or a loop}}
  %w, %x, %y, %z = quat.parts %q : !quat.quaternion<f32>
  return %w : f32
}
