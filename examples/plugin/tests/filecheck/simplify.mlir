// RUN: cubelet-opt %s -p quat-simplify | filecheck %s

!q = !quat.quaternion<f32>
func.func @round_trip(%q: !q) -> !q {
  %once = quat.conj %q : !q
  %w, %x, %y, %z = quat.parts %once : !q
  %again = quat.make %w, %x, %y, %z : !q
  %twice = quat.conj %again : !q
  return %twice : !q
}

// CHECK:      func.func @round_trip(%[[Q:\w+]]:
// CHECK-NEXT:   return %[[Q]]
