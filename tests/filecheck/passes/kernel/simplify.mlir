// RUN: cubelet-opt %s --split-input-file -p kernel-simplify | filecheck %s

// Constants wrap, equal values are shared, and nothing inexact is done to floats.
// CHECK-LABEL: kernel.func @values
// CHECK-DAG:     %[[WRAPPED:\w+]] = variable.constant_scalar 44 : i8
// CHECK-DAG:     %[[ZERO:\w+]] = variable.constant_scalar 0.0 : f32
// CHECK:         %[[SUM:\w+]] = kernel.binary add %x, %[[ZERO]]
// CHECK-NEXT:    %[[QUARTER:\w+]] = kernel.binary shr %n
// CHECK-NEXT:    kernel.print "{} {} {} {}" (%[[WRAPPED]], %[[SUM]], %[[SUM]], %[[QUARTER]] :
kernel.func @values(%x: f32, %n: i64) cube_dim [1] {
  %a = variable.constant_scalar 100 : i8
  %b = variable.constant_scalar 3 : i8
  %product = kernel.binary mul %a, %b : i8
  %zero = variable.constant_scalar 0.0 : f32
  %first = kernel.binary add %x, %zero : f32
  %second = kernel.binary add %zero, %x : f32
  %unused = kernel.unary exp %x : f32
  %four = variable.constant_scalar 4 : i64
  %quarter = kernel.binary floor_div %n, %four : i64
  kernel.print "{} {} {} {}" (%product, %first, %second, %quarter : i8, f32, f32, i64)
  kernel.return
}

// -----

// CHECK-LABEL: kernel.func @checks
// CHECK-NOT:     "by range"
// CHECK:         kernel.check_index %t, %{{\w+}} in "may fail"
// CHECK-NOT:     "by {{guard|earlier check}}"
// CHECK:         kernel.check_index %k, %n in "may be negative"
kernel.func @checks(%n: i64, %k: i64) cube_dim [64] {
  %t = variable.unit_pos_x
  %c63 = variable.constant_scalar 63 : i64
  %c64 = variable.constant_scalar 64 : i64
  kernel.check_index %t, %c64 in "by range"
  %inside = kernel.binary lt %t, %n : i64
  scf.if %inside {
    kernel.check_index %t, %n in "by guard"
  }
  kernel.check_index %t, %c63 in "may fail"
  kernel.check_index %t, %c63 in "by earlier check"
  %below = kernel.binary lt %k, %n : i64
  scf.if %below {
    kernel.check_index %k, %n in "may be negative"
  }
  kernel.return
}

// -----

// A counter that rises by one cannot wrap, but one with any step can.
// CHECK-LABEL: kernel.func @counters
// CHECK-NOT:     "by ones"
// CHECK:         kernel.check_index %{{\w+}}, %n in "by any step"
kernel.func @counters(%n: i64, %step: i64) cube_dim [1] {
  %zero = variable.constant_scalar 0 : i64
  %one = variable.constant_scalar 1 : i64
  %last:2 = scf.while (%i = %zero, %j = %zero) : (i64, i64) -> (i64, i64) {
    %i_inside = kernel.binary lt %i, %n : i64
    %j_inside = kernel.binary lt %j, %n : i64
    %go = kernel.binary and %i_inside, %j_inside : i1
    scf.condition(%go) %i, %j : i64, i64
  } do {
  ^body(%i: i64, %j: i64):
    kernel.check_index %i, %n in "by ones"
    kernel.check_index %j, %n in "by any step"
    %next_i = kernel.binary add %i, %one : i64
    %next_j = kernel.binary add %j, %step : i64
    scf.yield %next_i, %next_j : i64, i64
  }
  kernel.return
}

// -----

// CHECK-LABEL: kernel.func @unrolls
// CHECK-NOT:     scf.while
// CHECK-COUNT-3: kernel.local_barrier
// CHECK-NOT:     scf.if
// CHECK:         kernel.where %c, %x, %y
kernel.func @unrolls(%c: i1, %x: f32, %y: f32) cube_dim [8] {
  %zero = variable.constant_scalar 0 : i64
  %one = variable.constant_scalar 1 : i64
  %four = variable.constant_scalar 4 : i64
  %last = scf.while (%step = %four) : (i64) -> i64 {
    %go = kernel.binary gt %step, %zero : i64
    scf.condition(%go) %step : i64
  } do {
  ^body(%step: i64):
    kernel.local_barrier
    %half = kernel.binary shr %step, %one : i64
    scf.yield %half : i64
  }
  %chosen = scf.if %c -> (f32) {
    scf.yield %x : f32
  } else {
    scf.yield %y : f32
  }
  kernel.print "{}" (%chosen : f32)
  kernel.return
}
