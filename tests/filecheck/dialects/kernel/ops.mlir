// RUN: %roundtrip

kernel.func @arithmetic(%x: f32, %c: i1) cube_dim [64] {
  %e = kernel.unary exp %x : f32
  %i = kernel.unary cast %x : f32 to ui8
  %less = kernel.binary lt %x, %e {note = "kept"} : f32
  %r = kernel.ternary mul_add %x, %e, %e : f32
  %w = kernel.where %c, %x, %r : f32
  kernel.return
}

// CHECK:      kernel.func @arithmetic(%x: f32, %c: i1) cube_dim [64, 1, 1] {
// CHECK-NEXT:   %e = kernel.unary exp %x : f32
// CHECK-NEXT:   %i = kernel.unary cast %x : f32 to ui8
// CHECK-NEXT:   %less = kernel.binary lt %x, %e {note = "kept"} : f32
// CHECK-NEXT:   %r = kernel.ternary mul_add %x, %e, %e : f32
// CHECK-NEXT:   %w = kernel.where %c, %x, %r : f32
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

kernel.func @control(%c: i1, %n: i64) cube_dim [4, 2, 3] subcube_dim 8 unchecked {
  kernel.loop %i = %n to %n step %n {
    kernel.if %c {
      kernel.break
    } else {
      kernel.end_if
    }
    kernel.end_loop
  }
  kernel.while {
    kernel.condition %c
  } do {
    kernel.if %c {
      kernel.return
    }
    kernel.continue
  }
  kernel.scope {
    kernel.leave
  }
  kernel.local_barrier
  kernel.return
}

// CHECK:      kernel.func @control(%c: i1, %n: i64) cube_dim [4, 2, 3] subcube_dim 8 unchecked {
// CHECK-NEXT:   kernel.loop %i = %n to %n step %n {
// CHECK-NEXT:     kernel.if %c {
// CHECK-NEXT:       kernel.break
// CHECK-NEXT:     } else {
// CHECK-NEXT:       kernel.end_if
// CHECK-NEXT:     }
// CHECK-NEXT:     kernel.end_loop
// CHECK-NEXT:   }
// CHECK-NEXT:   kernel.while {
// CHECK-NEXT:     kernel.condition %c
// CHECK-NEXT:   } do {
// CHECK-NEXT:     kernel.if %c {
// CHECK-NEXT:       kernel.return
// CHECK-NEXT:     }
// CHECK-NEXT:     kernel.continue
// CHECK-NEXT:   }
// CHECK-NEXT:   kernel.scope {
// CHECK-NEXT:     kernel.leave
// CHECK-NEXT:   }
// CHECK-NEXT:   kernel.local_barrier
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

!in = !variable.array<?x4xf32, input, strided>
!out = !variable.array<?xf32, output>
kernel.func @storage(%x: !in, %y: !out, %i: i64, %inside: i1) cube_dim [1] {
  %v = kernel.load_global %x[%i, %i] : !in -> f32
  %padded = kernel.load_global %x[%i, %i] if %inside : !in -> f32
  kernel.store_global %y[%i], %v : !out, f32
  kernel.store_global %y[%i], %v if %inside : !out, f32
  %cell = kernel.declare_var : !variable.cell<vector<4xf32>>
  %window = kernel.declare_var "window" : !variable.array<9xf32, local>
  %top = kernel.init_accumulator max : !variable.cell<f32>
  %sums = kernel.init_accumulator sum "sums" : !variable.array<4xi32, local>
  %tile = kernel.declare_local_var "tile" : !variable.array<16x16xbf16, shared>
  %j = kernel.declare_index
  %k = kernel.init_index %i
  kernel.set_index %j, %i
  kernel.return
}

// CHECK:      kernel.func @storage(%x: !variable.array<?x4xf32, input, strided>, %y: !variable.array<?xf32, output>, %i: i64, %inside: i1) cube_dim [1, 1, 1] {
// CHECK-NEXT:   %v = kernel.load_global %x[%i, %i] : !variable.array<?x4xf32, input, strided> -> f32
// CHECK-NEXT:   %padded = kernel.load_global %x[%i, %i] if %inside : !variable.array<?x4xf32, input, strided> -> f32
// CHECK-NEXT:   kernel.store_global %y[%i], %v : !variable.array<?xf32, output>, f32
// CHECK-NEXT:   kernel.store_global %y[%i], %v if %inside : !variable.array<?xf32, output>, f32
// CHECK-NEXT:   %cell = kernel.declare_var : !variable.cell<vector<4xf32>>
// CHECK-NEXT:   %window = kernel.declare_var "window" : !variable.array<9xf32, local>
// CHECK-NEXT:   %top = kernel.init_accumulator max : !variable.cell<f32>
// CHECK-NEXT:   %sums = kernel.init_accumulator sum "sums" : !variable.array<4xi32, local>
// CHECK-NEXT:   %tile = kernel.declare_local_var "tile" : !variable.array<16x16xbf16, shared>
// CHECK-NEXT:   %j = kernel.declare_index
// CHECK-NEXT:   %k = kernel.init_index %i
// CHECK-NEXT:   kernel.set_index %j, %i
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

kernel.func @"größe"(%x: f32, %i: i64, %ok: i1) cube_dim [1] names ["Δx", "i", "\22ok\22"] {
  kernel.print "plain"
  kernel.print "\C3\A9 = {:.2f} {:label}\n" (%x, %i : f32, i64) labels ["zéro", "un\\"]
  kernel.assert %ok else assertion "{} is negative" (%x : f32)
  kernel.check_index %i, %i in "axis 0 of 'é'"
  kernel.return
}

// CHECK:      kernel.func @"größe"(%x: f32, %i: i64, %ok: i1) cube_dim [1, 1, 1] names ["Δx", "i", "\22ok\22"] {
// CHECK-NEXT:   kernel.print "plain"
// CHECK-NEXT:   kernel.print "é = {:.2f} {:label}\0A" (%x, %i : f32, i64) labels ["zéro", "un\5C"]
// CHECK-NEXT:   kernel.assert %ok else assertion "{} is negative" (%x : f32)
// CHECK-NEXT:   kernel.check_index %i, %i in "axis 0 of 'é'"
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }

// -----

kernel.func @fill(%y: !variable.array<?xui8, output, strided>, %v: f32) cube_dim [256] {
  kernel.units [0, 0, 0] to [128, 1, 1] lanes [32, 1, 1] {
    %n = kernel.unary neg %v : f32
  }
  kernel.units [128, 0, 0] to [256, 1, 1] {
  }
  kernel.return
}
kernel.func @nothing() cube_dim [1] {
  kernel.return
}
func.func @host(%n: i64, %v: f32) {
  %block = kernel.allocate %n : !variable.array<?xui8, output>
  kernel.launch @fill[%n, %n, %n] shared %n (%block, %v : !variable.array<?xui8, output>, f32)
  kernel.launch @nothing[%n, %n, %n]
  kernel.release %block : !variable.array<?xui8, output>
  func.return
}

// CHECK:      kernel.func @fill(%y: !variable.array<?xui8, output, strided>, %v: f32) cube_dim [256, 1, 1] {
// CHECK-NEXT:   kernel.units [0, 0, 0] to [128, 1, 1] lanes [32, 1, 1] {
// CHECK-NEXT:     %n = kernel.unary neg %v : f32
// CHECK-NEXT:   }
// CHECK-NEXT:   kernel.units [128, 0, 0] to [256, 1, 1] {
// CHECK-NEXT:   }
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }
// CHECK:      kernel.func @nothing() cube_dim [1, 1, 1] {
// CHECK-NEXT:   kernel.return
// CHECK-NEXT: }
// CHECK:      func.func @host(%n: i64, %v: f32) {
// CHECK-NEXT:   %block = kernel.allocate %n : !variable.array<?xui8, output>
// CHECK-NEXT:   kernel.launch @fill[%n, %n, %n] shared %n (%block, %v : !variable.array<?xui8, output>, f32)
// CHECK-NEXT:   kernel.launch @nothing[%n, %n, %n]
// CHECK-NEXT:   kernel.release %block : !variable.array<?xui8, output>
// CHECK-NEXT:   func.return
// CHECK-NEXT: }

// -----

func.func @same(%x: f32) -> f32 {
  func.return %x : f32
}
func.func @effects(%x: !variable.array<?xf32, input>, %y: !variable.array<?xf32, output>, %v: f32) {
  kernel.copy %x to %y : !variable.array<?xf32, input>, !variable.array<?xf32, output>
  %now = kernel.clock
  %a, %b = kernel.fork [@same, @same](%v, %v) : (f32, f32) -> (f32, f32)
  func.return
}

// CHECK:      func.func @same(%x: f32) -> f32 {
// CHECK-NEXT:   func.return %x : f32
// CHECK-NEXT: }
// CHECK:      func.func @effects(%x: !variable.array<?xf32, input>, %y: !variable.array<?xf32, output>, %v: f32) {
// CHECK-NEXT:   kernel.copy %x to %y : !variable.array<?xf32, input>, !variable.array<?xf32, output>
// CHECK-NEXT:   %now = kernel.clock
// CHECK-NEXT:   %a, %b = kernel.fork [@same, @same](%v, %v) : (f32, f32) -> (f32, f32)
// CHECK-NEXT:   func.return
// CHECK-NEXT: }
