// RUN: cubelet-opt %s --split-input-file -t 'llvm{cpu=x86-64-v3}' | filecheck %s

// A kernel divides to find its first cube only. A branch that fails is cold.
// CHECK-LABEL: define internal i32 @run.kernel.checked(
// CHECK:         udiv i64 %first_cube, %count_x
// CHECK:       each_cube:
// CHECK-NOT:     {{udiv|urem}}
// CHECK:         br i1 {{.*}} !{!"branch_weights", i32 1, i32 2000}
// CHECK:         br label %[[FAILURE:failure\d+]]
// CHECK-NOT:     {{udiv|urem}}
// CHECK:       [[FAILURE]]:
// CHECK:         store i64 %cube,
simd.func @checked(%n: i64) cube_dim [1] {
  %y = variable.cube_pos_y
  %bad = simd.compute ge %y, %n : i64
  scf.if %bad {
    simd.fail index in %n "row {}" (%y : i64)
  }
  simd.return
}

// -----

// CHECK: define internal i32 @run.kernel.calls(
// CHECK:   br i1 {{.*}} !{!"branch_weights", i32 2000, i32 1}
// CHECK:   call {<8 x float>} @func.rare(<8 x float>
// CHECK: define internal {<8 x float>} @func.usual(<8 x float> %v{{\d+}}) alwaysinline
// CHECK: define internal {<8 x float>} @func.rare(<8 x float> %v{{\d+}}) cold noinline
simd.func @calls(%fine: i1) cube_dim [1] {
  %x = simd.constant 1.0 : vector<8xf32>
  scf.if %fine {
    %y = func.call @usual(%x) : (vector<8xf32>) -> vector<8xf32>
  } else {
    %z = func.call @rare(%x) : (vector<8xf32>) -> vector<8xf32>
  } {likely}
  simd.return
}
func.func private @usual(%x: vector<8xf32>) -> vector<8xf32> {
  func.return %x : vector<8xf32>
}
func.func private @rare(%x: vector<8xf32>) -> vector<8xf32> attributes {cold} {
  %y = simd.compute neg %x : vector<8xf32>
  func.return %y : vector<8xf32>
}

// -----

// The cost in the record counts the loop's trips.
// CHECK-LABEL: define internal i32 @run.kernel.counted(
// CHECK-NOT:     cubelet_poll
// CHECK:         br label %loop{{\d+}}, !llvm.loop
// CHECK:       @kernel.counted = global {{.*}}, i64 0, i64 40{{\d\d}},
// CHECK:       !{!"llvm.loop.unroll.count", i32 4}
simd.func @counted() cube_dim [1] {
  %zero = simd.constant 0 : i64
  %two = simd.constant 2 : i64
  %stop = simd.constant 2000 : i64
  %end = scf.while (%i = %zero) : (i64) -> (i64) {
    %more = simd.compute lt %i, %stop : i64
    scf.condition(%more) %i : i64
  } do {
  ^body(%j: i64):
    %next = simd.compute add %j, %two : i64
    scf.yield %next : i64
  } attributes {unroll = 4}
  simd.return
}

// -----

// CHECK-LABEL: define internal {i32} @func.host(ptr %thread,
// CHECK:         call ptr @cubelet_allocate(ptr %thread,
// CHECK:         call i32 @cubelet_launch(ptr %thread, ptr @kernel.__.{{\d}}, ptr %arguments)
// CHECK:         call void @cubelet_free(ptr %thread,
// CHECK:       define i32 @entry.func.host(ptr %slots, ptr %thread, ptr %results)
func.func @host(%n: i64) {
  %block = kernel.allocate %n : !variable.array<?xui8, output>
  kernel.launch @"\22}"[%n, %n, %n] (%block : !variable.array<?xui8, output>)
  kernel.release %block : !variable.array<?xui8, output>
  func.return
}

// CHECK-LABEL: define internal i32 @run.kernel.__.
// CHECK:         atomicrmw umax ptr {{.*}} seq_cst, align 1
simd.func @"\22}"(%x: !variable.array<?xui8, output>) cube_dim [1] {
  %i = variable.cube_pos_x
  %v = simd.constant 7 : ui8
  %old = simd.atomic max %x[%i] (%v : ui8) : !variable.array<?xui8, output> -> ui8
  simd.return
}

// -----

// CHECK-LABEL: define internal i32 @run.kernel.each_bit(
// CHECK-NOT:     cubelet_poll
// CHECK:       @kernel.each_bit = global
simd.func @each_bit(%bits: ui64) cube_dim [1] {
  %zero = simd.constant 0 : ui64
  %one = simd.constant 1 : ui64
  %end = scf.while (%left = %bits) : (ui64) -> (ui64) {
    %more = simd.compute ne %left, %zero : ui64
    scf.condition(%more) %left : ui64
  } do {
  ^body(%these: ui64):
    %below = simd.compute sub %these, %one : ui64
    %rest = simd.compute and %these, %below : ui64
    scf.yield %rest : ui64
  }
  simd.return
}
