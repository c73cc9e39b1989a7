// RUN: cubelet-opt %s -p variable-sanitize | filecheck %s
// RUN: cubelet-opt %s -p 'variable-sanitize{granule=4}' | filecheck %s --check-prefix OVERLAP
// RUN: cubelet-opt %s -p 'variable-sanitize{sanitize=nan}' | filecheck %s --check-prefix NAN
// RUN: cubelet-run %s --sanitize --entry reverse x=[1,4] y=zeros:2 | filecheck %s --check-prefix CLEAN
// RUN: not cubelet-run %s --sanitize --entry reverse --count 2 x=[1,4] y=zeros:2 2>&1 | filecheck %s --check-prefix RACE
// RUN: not cubelet-run %s --sanitize --entry main 2>&1 | filecheck %s --check-prefix LAUNCHED

!in = !variable.array<?xf32, input>
!out = !variable.array<?xf32, output>
!tile = !variable.array<2xf32, shared>

// An input needs no shadow unless it overlaps an output.
// CHECK-LABEL: kernel.func @reverse
// CHECK-SAME:    names ["x", "y", "shadow of 1: write", "shadow of 1: second write"]
// OVERLAP:     kernel.func @reverse{{.*}}"shadow of 0: read"
kernel.func @reverse(%x0: !in, %y0: !out) cube_dim [2] unchecked names ["x", "y"] {
  %x = variable.global_input_array 0 : !in
  %y = variable.global_output_array 0 : !out
  %tile = variable.shared_memory "tile" : !tile
  %t = variable.unit_pos
  %one = variable.constant_scalar 1 : i64
  // CHECK: kernel.check_index {{.*}} in "'x'"
  %v = variable.read %x[%t] : !in -> f32
  // NAN: "sqrt({}) gives NaN"
  %root = kernel.unary sqrt %v : f32
  // Each unit writes its own slot, and nothing writes after the barrier: the tile has no race.
  // CHECK-NOT: "race on
  variable.write %tile[%t], %root : !tile, f32
  // CHECK:     "unwritten shared memory: nothing has written [{}] of 'tile' before this read"
  kernel.local_barrier
  %cube = variable.cube_pos
  %shift = kernel.binary xor %cube, %one : i64
  %other = kernel.binary xor %t, %shift : i64
  %w = variable.read %tile[%other] : !tile -> f32
  // CHECK: "race on [{}] of 'y' between the {:label}, {{.*}} and this write"
  // CHECK: {unlikely}
  // CLEAN: y = [2.0, 1.0]
  // RACE:  error: race on [0] of 'y' between the write at {{.*}}, in cube (0, 0, 0), unit (0, 0, 0), and this write, in cube (1, 0, 0), unit (0, 0, 0)
  variable.write %y[%t], %w : !out, f32
  kernel.return
}

// A kernel that the module launches keeps its parameters.
// CHECK:       kernel.func @collide() cube_dim
// LAUNCHED:    error: race on [0] of 'word'
kernel.func @collide() cube_dim [2] {
  %word = variable.shared_memory "word" : !variable.array<1xi64, shared>
  %zero = variable.constant_scalar 0 : i64
  %t = variable.unit_pos
  variable.write %word[%zero], %t : !variable.array<1xi64, shared>, i64
  kernel.return
}

func.func @main() {
  %one = variable.constant_scalar 1 : i64
  kernel.launch @collide[%one, %one, %one]
  func.return
}
