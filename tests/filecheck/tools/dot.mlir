// RUN: cubelet-opt %s -t dot | filecheck %s
// RUN: cubelet-opt %s -t 'dot{view=control}' | filecheck %s --check-prefix CONTROL

func.func @"say \22hi\22"(%c: i1, %x: f32) {
  %y = kernel.unary neg %x : f32
  cf.cond_br %c, ^again, ^end
^again:
  func.call @"say \22hi\22"(%c, %y) : (i1, f32) -> ()
  cf.br ^end
^end:
  func.return
}

// CHECK:     [[FUNC:n\d+]] [label="func.func\lsym_name = say \"hi\"\l
// CHECK:     [[ENTRY:n\d+]] [label="^block(%c: i1, %x: f32)\l"
// CHECK:     [[NEG:n\d+]] [label="kernel.unary\lfunction = neg\lf32\l"]
// CHECK:     [[CALL:n\d+]] [label="func.call
// CHECK:     [[ENTRY]] -> [[NEG]] [label="x\l"]
// CHECK:     [[NEG]] -> [[CALL]] [label="y\l"]
// CHECK:     [[CALL]] -> [[FUNC]] [style=dashed]

// CONTROL:   [[ENTRY:n\d+]] [label="^block(%c: i1, %x: f32)\lkernel.unary function = neg\lcf.cond_br\l"]
// CONTROL:   [[AGAIN:n\d+]] [label="^again()
// CONTROL:   [[END:n\d+]] [label="^end()
// CONTROL:   [[ENTRY]] -> [[AGAIN]] [label=0
// CONTROL:   [[ENTRY]] -> [[END]] [label=1
// CONTROL:   [[AGAIN]] -> [[END]]
