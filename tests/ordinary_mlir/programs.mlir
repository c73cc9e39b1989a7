// Programs in MLIR's own dialects and syntax. test_programs.py has NumPy's answer for each.

!floats = memref<?xf32>
!matrix = memref<?x?xf32>
!ints = memref<?xi32>

func.func @saxpy(%a: f32, %x: !floats, %y: !floats) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : !floats
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %xi = memref.load %x[%i] : !floats
    %yi = memref.load %y[%i] : !floats
    %product = arith.mulf %a, %xi : f32
    %sum = arith.addf %product, %yi : f32
    memref.store %sum, %y[%i] : !floats
    scf.reduce
  }
  return
}

func.func @dot(%x: !floats, %y: memref<?xf32, strided<[?], offset: ?>>) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %x, %c0 : !floats
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f64 {
    %xi = memref.load %x[%i] : !floats
    %yi = memref.load %y[%i] : memref<?xf32, strided<[?], offset: ?>>
    %wide_x = arith.extf %xi : f32 to f64
    %wide_y = arith.extf %yi : f32 to f64
    %next = math.fma %wide_x, %wide_y, %sum : f64
    scf.yield %next : f64
  }
  return %total : f64
}

func.func @sum_and_max(%x: !ints, %first: index, %step: index) -> (i64, i32) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i64
  %least = arith.constant -2147483648 : i32
  %n = memref.dim %x, %c0 : !ints
  %r:2 = scf.parallel (%i) = (%first) to (%n) step (%step) init (%zero, %least) -> (i64, i32) {
    %xi = memref.load %x[%i] : !ints
    %wide = arith.extsi %xi : i32 to i64
    scf.reduce(%wide, %xi : i64, i32) {
    ^bb0(%a: i64, %b: i64):
      %sum = arith.addi %a, %b : i64
      scf.reduce.return %sum : i64
    }, {
    ^bb0(%a: i32, %b: i32):
      %top = arith.maxsi %a, %b : i32
      scf.reduce.return %top : i32
    }
  }
  return %r#0, %r#1 : i64, i32
}

func.func @matmul(%a: !matrix, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.dim %a, %c0 : !matrix
  %k = memref.dim %a, %c1 : !matrix
  %n = memref.dim %b, %c1 : !matrix
  %c = memref.alloc(%m, %n) : !matrix
  scf.parallel (%i, %j) = (%c0, %c0) to (%m, %n) step (%c1, %c1) {
    %total = scf.for %l = %c0 to %k step %c1 iter_args(%sum = %zero) -> (f32) {
      %x = memref.load %a[%i, %l] : !matrix
      %y = memref.load %b[%l, %j] : !matrix
      %next = math.fma %x, %y, %sum : f32
      scf.yield %next : f32
    }
    memref.store %total, %c[%i, %j] : !matrix
  }
  return %c : !matrix
}

func.func @permute(%x: memref<3x4x5x6xi16>, %y: memref<6x4x3x5xi16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  scf.parallel (%i, %j, %k, %l) = (%c0, %c0, %c0, %c0) to (%c3, %c4, %c5, %c6) step (%c1, %c1, %c1, %c1) {
    %v = memref.load %x[%i, %j, %k, %l] : memref<3x4x5x6xi16>
    memref.store %v, %y[%l, %j, %i, %k] : memref<6x4x3x5xi16>
  }
  return
}

// The inner parallel loops, and the call, end up inside the outer one's kernel.
func.func private @larger(%a: f32, %b: f32) -> f32 {
  %top = arith.maximumf %a, %b : f32
  return %top : f32
}

func.func @softmax(%x: !matrix, %y: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  %m = memref.dim %x, %c0 : !matrix
  %n = memref.dim %x, %c1 : !matrix
  scf.parallel (%i) = (%c0) to (%m) step (%c1) {
    %top = scf.parallel (%j) = (%c0) to (%n) step (%c1) init (%least) -> f32 {
      %v = memref.load %x[%i, %j] : !matrix
      scf.reduce(%v : f32) {
      ^bb0(%a: f32, %b: f32):
        %c = func.call @larger(%a, %b) : (f32, f32) -> f32
        scf.reduce.return %c : f32
      }
    }
    %total = scf.for %j = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
      %v = memref.load %x[%i, %j] : !matrix
      %shifted = arith.subf %v, %top : f32
      %e = math.exp %shifted : f32
      memref.store %e, %y[%i, %j] : !matrix
      %next = arith.addf %sum, %e : f32
      scf.yield %next : f32
    }
    scf.parallel (%j) = (%c0) to (%n) step (%c1) {
      %e = memref.load %y[%i, %j] : !matrix
      %share = arith.divf %e, %total : f32
      memref.store %share, %y[%i, %j] : !matrix
    }
  }
  return
}

func.func @histogram(%x: memref<?xi8>, %bins: memref<256xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %n = memref.dim %x, %c0 : memref<?xi8>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %byte = memref.load %x[%i] : memref<?xi8>
    %wide = arith.extui %byte : i8 to i32
    %bin = arith.index_cast %wide : i32 to index
    %old = memref.atomic_rmw addi %one, %bins[%bin] : (i32, memref<256xi32>) -> i32
  }
  return
}

func.func @fibonacci(%n: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %small = arith.cmpi slt, %n, %c2 : i32
  %r = scf.if %small -> i32 {
    scf.yield %n : i32
  } else {
    %n1 = arith.subi %n, %c1 : i32
    %n2 = arith.subi %n, %c2 : i32
    %a = func.call @fibonacci(%n1) : (i32) -> i32
    %b = func.call @fibonacci(%n2) : (i32) -> i32
    %sum = arith.addi %a, %b : i32
    scf.yield %sum : i32
  }
  return %r : i32
}

// A recursive call keeps the loop on one thread.
func.func @fibonacci_table(%y: !ints) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %y, %c0 : !ints
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %k = arith.index_cast %i : index to i32
    %f = func.call @fibonacci(%k) : (i32) -> i32
    memref.store %f, %y[%i] : !ints
  }
  return
}

func.func @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %done = arith.cmpi sle, %n, %one : i64
  cf.cond_br %done, ^end(%one : i64), ^recurse
^recurse:
  %less = arith.subi %n, %one : i64
  %rest = func.call @factorial(%less) : (i64) -> i64
  %product = arith.muli %n, %rest : i64
  cf.br ^end(%product : i64)
^end(%r: i64):
  return %r : i64
}

func.func @gcd(%a: i64, %b: i64) -> i64 {
  %zero = arith.constant 0 : i64
  cf.br ^test(%a, %b : i64, i64)
^test(%x: i64, %y: i64):
  %done = arith.cmpi eq, %y, %zero : i64
  cf.cond_br %done, ^end, ^step
^step:
  %rest = arith.remui %x, %y : i64
  cf.br ^test(%y, %rest : i64, i64)
^end:
  return %x : i64
}

func.func @collatz(%steps: !ints) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %n = memref.dim %steps, %c0 : !ints
  scf.parallel (%i) = (%c1) to (%n) step (%c1) {
    %start = arith.index_cast %i : index to i32
    %r:2 = scf.while (%x = %start, %count = %zero) : (i32, i32) -> (i32, i32) {
      %goes = arith.cmpi ne, %x, %one : i32
      scf.condition(%goes) %x, %count : i32, i32
    } do {
    ^bb0(%x: i32, %count: i32):
      %odd = arith.trunci %x : i32 to i1
      %next = scf.if %odd -> i32 {
        %tripled = arith.muli %x, %three : i32
        %up = arith.addi %tripled, %one : i32
        scf.yield %up : i32
      } else {
        %down = arith.shrui %x, %one : i32
        scf.yield %down : i32
      }
      %more = arith.addi %count, %one : i32
      scf.yield %next, %more : i32, i32
    }
    memref.store %r#1, %steps[%i] : !ints
  }
  return
}

func.func @prefix_sums(%x: !ints) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %c0 = arith.constant 0 : index
  %length = memref.dim %x, %c0 : !ints
  %n = arith.index_cast %length : index to i32
  %last = scf.for %k = %zero to %n step %one iter_args(%sum = %zero) -> (i32) : i32 {
    %i = arith.index_cast %k : i32 to index
    %v = memref.load %x[%i] : !ints
    %next = arith.addi %sum, %v : i32
    memref.store %next, %x[%i] : !ints
    scf.yield %next : i32
  }
  return
}

func.func @sort(%x: !floats) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : !floats
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %i to %n step %c1 {
      %a = memref.load %x[%i] : !floats
      %b = memref.load %x[%j] : !floats
      %swaps = arith.cmpf ogt, %a, %b : f32
      scf.if %swaps {
        memref.store %b, %x[%i] : !floats
        memref.store %a, %x[%j] : !floats
      }
    }
  }
  return
}

func.func @count_primes(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %true = arith.constant true
  %false = arith.constant false
  %is_prime = memref.alloc(%n) : memref<?xi1>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.store %true, %is_prime[%i] : memref<?xi1>
  }
  %total = scf.for %p = %c2 to %n step %c1 iter_args(%count = %c0) -> index {
    %found = memref.load %is_prime[%p] : memref<?xi1>
    %next = scf.if %found -> index {
      %square = arith.muli %p, %p : index
      scf.parallel (%i) = (%square) to (%n) step (%p) {
        memref.store %false, %is_prime[%i] : memref<?xi1>
      }
      %more = arith.addi %count, %c1 : index
      scf.yield %more : index
    } else {
      scf.yield %count : index
    }
    scf.yield %next : index
  }
  memref.dealloc %is_prime : memref<?xi1>
  return %total : index
}

// Two arrays change places in each round.
func.func @diffuse(%x: !floats, %rounds: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f32
  %n = memref.dim %x, %c0 : !floats
  %end = arith.subi %n, %c1 : index
  %spare = memref.alloca(%n) : !floats
  memref.copy %x, %spare : !floats to !floats
  %r:2 = scf.for %t = %c0 to %rounds step %c1 iter_args(%old = %x, %new = %spare) -> (!floats, !floats) {
    scf.parallel (%i) = (%c1) to (%end) step (%c1) {
      %before = arith.subi %i, %c1 : index
      %after = arith.addi %i, %c1 : index
      %a = memref.load %old[%before] : !floats
      %b = memref.load %old[%after] : !floats
      %sum = arith.addf %a, %b : f32
      %mean = arith.mulf %sum, %half : f32
      memref.store %mean, %new[%i] : !floats
    }
    scf.yield %new, %old : !floats, !floats
  }
  memref.copy %r#0, %x : !floats to !floats
  return
}

memref.global "private" constant @taps : memref<3xf32> = dense<[0.25, -1.5, 2.0]> {alignment = 64 : i64}

func.func @filter(%x: !floats, %y: !floats) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %y, %c0 : !floats
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %taps = memref.get_global @taps : memref<3xf32>
    %sum = memref.alloca() : memref<f32>
    memref.store %zero, %sum[] : memref<f32>
    scf.for %k = %c0 to %c3 step %c1 {
      %j = arith.addi %i, %k : index
      %v = memref.load %x[%j] : !floats
      %tap = memref.load %taps[%k] : memref<3xf32>
      %old = memref.load %sum[] : memref<f32>
      %new = math.fma %v, %tap, %old : f32
      memref.store %new, %sum[] : memref<f32>
    }
    %total = memref.load %sum[] : memref<f32>
    memref.store %total, %y[%i] : !floats
  }
  return
}

!column = memref<3xf32, strided<[?], offset: ?>>

func.func @every_other_of_column(%x: !matrix, %j: index) -> !floats {
  %column = memref.subview %x[1, %j] [3, 1] [2, 1] : !matrix to !column
  %copy = memref.alloc() : memref<3xf32>
  memref.copy %column, %copy : !column to memref<3xf32>
  %result = memref.cast %copy : memref<3xf32> to !floats
  return %result : !floats
}

func.func @regroup(%x: memref<4x6xi32>) -> memref<2x3x4xi32> {
  %flat = memref.collapse_shape %x [[0, 1]] : memref<4x6xi32> into memref<24xi32>
  %boxes = memref.expand_shape %flat [[0, 1, 2]] output_shape [2, 3, 4] : memref<24xi32> into memref<2x3x4xi32>
  return %boxes : memref<2x3x4xi32>
}

func.func @days_in_month(%month: index) -> i32 {
  %days = scf.index_switch %month -> i32
  case 2 {
    %short = arith.constant 28 : i32
    scf.yield %short : i32
  }
  case 4 {
    %middle = arith.constant 30 : i32
    scf.yield %middle : i32
  }
  default {
    %long = arith.constant 31 : i32
    scf.yield %long : i32
  }
  return %days : i32
}

func.func @calculate(%operator: i32, %a: f64, %b: f64) -> f64 {
  cf.switch %operator : i32, [
    default: ^end(%a : f64),
    -1: ^end(%b : f64),
    7: ^power
  ]
^power:
  %power = math.powf %a, %b : f64
  cf.br ^end(%power : f64)
^end(%r: f64):
  return %r : f64
}

func.func @checked_root(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %fine = arith.cmpf oge, %x, %zero : f64
  cf.assert %fine, "{x} must not be negative"
  %root = scf.execute_region -> f64 {
    %r = math.sqrt %x : f64
    scf.yield %r : f64
  }
  return %root : f64
}

func.func @fnv1a(%text: memref<?xi8>) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %basis = arith.constant 0xCBF29CE484222325 : i64
  %prime = arith.constant 0x100000001B3 : i64
  %n = memref.dim %text, %c0 : memref<?xi8>
  %hash = scf.for %i = %c0 to %n step %c1 iter_args(%h = %basis) -> i64 {
    %byte = memref.load %text[%i] : memref<?xi8>
    %wide = arith.extui %byte : i8 to i64
    %mixed = arith.xori %h, %wide : i64
    %next = arith.muli %mixed, %prime : i64
    scf.yield %next : i64
  }
  return %hash : i64
}

func.func @wide_arithmetic(%a: i64, %b: i64) -> (i64, i1, i64, i64, i64) {
  %sum, %carry = arith.addui_extended %a, %b : i64, i1
  %low, %high = arith.mului_extended %a, %b : i64
  %same, %signed_high = arith.mulsi_extended %a, %b : i64
  return %sum, %carry, %low, %high, %signed_high : i64, i1, i64, i64, i64
}

func.func @conversions(%x: f64, %n: i32, %truth: i1) -> (i32, i32, f64, f64, i32, f32, i64, f16) {
  %toward_zero = arith.fptosi %x : f64 to i32
  %magnitude = math.absf %x : f64
  %scale = arith.constant 1.0e9 : f64
  %large = arith.mulf %magnitude, %scale : f64
  %unsigned = arith.fptoui %large : f64 to i32
  %as_signed = arith.sitofp %n : i32 to f64
  %as_unsigned = arith.uitofp %n : i32 to f64
  %all_ones = arith.extsi %truth : i1 to i32
  %minus_one = arith.sitofp %truth : i1 to f32
  %bits = arith.bitcast %x : f64 to i64
  %narrow = arith.truncf %x : f64 to f16
  return %toward_zero, %unsigned, %as_signed, %as_unsigned, %all_ones, %minus_one, %bits, %narrow
      : i32, i32, f64, f64, i32, f32, i64, f16
}

func.func @folded_integers() -> (i32, i8, i8, i8, i8) {
  %a = arith.constant 2000000000 : i32
  %b = arith.constant 500000000 : i32
  %sum = arith.addi %a, %b : i32
  %c100 = arith.constant 100 : i8
  %c3 = arith.constant 3 : i8
  %product = arith.muli %c100, %c3 : i8
  %least = arith.constant -128 : i8
  %most = arith.constant 127 : i8
  %c5 = arith.constant 5 : i8
  %m1 = arith.constant -1 : i8
  %m7 = arith.constant -7 : i8
  %c2 = arith.constant 2 : i8
  %p = arith.ceildivsi %least, %c5 : i8
  %q = arith.ceildivsi %most, %m1 : i8
  %r = arith.ceildivsi %m7, %c2 : i8
  return %sum, %product, %p, %q, %r : i32, i8, i8, i8, i8
}

func.func @signed_zeros(%x: f32) -> (f32, f32) {
  %one = arith.constant 1.0 : f32
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  %a = arith.addf %x, %plus : f32
  %b = arith.addf %x, %minus : f32
  %p = arith.divf %one, %a : f32
  %q = arith.divf %one, %b : f32
  return %p, %q : f32, f32
}
