// RUN: %roundtrip

// CHECK-LABEL: ssa.func @types(%x: !ssa.tensor<f32[n, m]> strided, %y: !ssa.tensor<i1[m*n + 2*n - 1, floor_div(n + 1, 2), min(m, 4)]>, %k: !ssa.tensor<ui8[]> scalar) updates [0] hints {m = 3, n = 1024} unchecked {
ssa.func @types(%x: !ssa.tensor<f32[n, m]> strided, %y: !ssa.tensor<i1[n * (m + 2) - 1, floor_div(n - 1, 2) + 1, min(4, m)]>, %k: !ssa.tensor<ui8[]> scalar)
    updates [0] hints {n = 1024, m = 3} unchecked {
  ssa.return %k, %x
}

// CHECK-LABEL: @constants
ssa.func @constants() {
  // CHECK-NEXT: ssa.load_constant @layer.weight : !ssa.tensor<bf16[768, 2]>
  %w = ssa.load_constant @layer.weight : !ssa.tensor<bf16[768, 2]>
  // CHECK-NEXT: ssa.load_constant [1.0000001, 1.0e-45, -0.0, inf, -inf, 0x7FC00001] : !ssa.tensor<f32[2, 3]>
  %bits = ssa.load_constant [0x3F800001, 0x00000001, -0.0, inf, -inf, 0x7FC00001] : !ssa.tensor<f32[2, 3]>
  // CHECK-NEXT: ssa.load_constant true : !ssa.tensor<i1[]>
  %yes = ssa.load_constant true : !ssa.tensor<i1[]>
  // CHECK-NEXT: ssa.load_constant [] : !ssa.tensor<i8[0]>
  %none = ssa.load_constant [] : !ssa.tensor<i8[0]>
  ssa.return
}

// CHECK-LABEL: @primitives
ssa.func @primitives(%x: !ssa.tensor<f32[n, m]>, %s: !ssa.tensor<f32[]>, %i: !ssa.tensor<i64[k]>,
                     %image: !ssa.tensor<f32[1, 4, h]>, %taps: !ssa.tensor<f32[6, 2, 3]>) {
  // CHECK-NEXT: lt(%x, %s) : !ssa.tensor<i1[n, m]>
  %less = ssa.compute lt(%x, %s)
  // CHECK-NEXT: cast(%x) : !ssa.tensor<f16[n, m]>
  %half = ssa.compute cast(%x) {to = f16}
  // CHECK-NEXT: iota() {axis = 1} : !ssa.tensor<i64[n, m]>
  %iota = ssa.compute iota() {axis = 1, shape = [n, m]}
  // CHECK-NEXT: extent() {of = m*n} : !ssa.tensor<i64[]>
  %size = ssa.compute extent() {of = n * m}
  // CHECK-NEXT: view(%x) {at = [d1, -d0 + m - 1]} : !ssa.tensor<f32[m, n]>
  %turned = ssa.compute view(%x) {at = [d1, m - 1 - d0]} : !ssa.tensor<f32[m, n]>
  // CHECK-NEXT: view(%s) {at = []} : !ssa.tensor<f32[m]>
  %row = ssa.compute view(%s) {at = [], shape = [m]}
  // CHECK-NEXT: update(%x, %row) {at = [0, d0]} : !ssa.tensor<f32[n, m]>
  %updated = ssa.compute update(%x, %row) {at = [0, d0]}
  // CHECK-NEXT: reshape(%x) : !ssa.tensor<f32[m*n]>
  %flat = ssa.compute reshape(%x) {shape = [n * m]}
  // CHECK-NEXT: pad(%x, %s) {high = [k, 0], low = [1, 0]} : !ssa.tensor<f32[k + n + 1, m]>
  %padded = ssa.compute pad(%x, %s) {low = [1, 0], high = [k, 0]}
  // CHECK-NEXT: concat(%x, %x) {axis = 1} : !ssa.tensor<f32[n, 2*m]>
  %joined = ssa.compute concat(%x, %x) {axis = 1}
  // CHECK-NEXT: reduce(%x) {axes = [1], kind = "add"} : !ssa.tensor<f32[n]>
  %sums = ssa.compute reduce(%x) {kind = "add", axes = [1]}
  // CHECK-NEXT: arg_reduce(%x) {axis = 0, kind = "min"} : !ssa.tensor<i64[m]>
  %best = ssa.compute arg_reduce(%x) {kind = "min", axis = 0}
  // CHECK-NEXT: scan(%x) {axis = 0, kind = "max"} : !ssa.tensor<f32[n, m]>
  %peaks = ssa.compute scan(%x) {kind = "max", axis = 0}
  // CHECK-NEXT: argsort(%x) {axis = 1, descending = true} : !ssa.tensor<i64[n, m]>
  %order = ssa.compute argsort(%x) {axis = 1, descending = true}
  // CHECK-NEXT: matmul(%x, %turned) : !ssa.tensor<f32[n, n]>
  %gram = ssa.compute matmul(%x, %turned)
  // CHECK-NEXT: conv(%image, %taps) {{.*}} : !ssa.tensor<f32[1, 6, floor_div(h + 1, 2)]>
  %conv = ssa.compute conv(%image, %taps) {strides = [2], dilations = [1], low = [1], high = [1], groups = 2}
  // CHECK-NEXT: gather(%x, %i) : !ssa.tensor<f32[k, m]>
  %rows = ssa.compute gather(%x, %i)
  // CHECK-NEXT: scatter(%x, %rows, %i) {kind = "add"} : !ssa.tensor<f32[n, m]>
  %added = ssa.compute scatter(%x, %rows, %i) {kind = "add"}
  // CHECK-NEXT: leaky_relu(%x) {alpha = -0.25} : !ssa.tensor<f32[n, m]>
  %leaky = ssa.compute leaky_relu(%x) {alpha = -0.25}
  // CHECK-NEXT: slice(%x) {axis = -1, start = 1} : !ssa.tensor<f32[n, m - min(m, 1)]>
  %tail = ssa.compute slice(%x) {axis = -1, start = 1}
  ssa.return
}

kernel.func @scale(%x: !variable.array<?xf32, input>, %y: !variable.array<?xf32, output>) cube_dim [32] {
  kernel.return
}

// CHECK-LABEL: @effects
ssa.func @effects(%x: !ssa.tensor<f32[n]>, %ok: !ssa.tensor<i1[]>, %k: !ssa.tensor<i64[]>) {
  // CHECK-NEXT: ssa.bind "count" = %k
  ssa.bind "count" = %k
  // CHECK-NEXT: ssa.check %ok else value "{} is wrong" (%k : !ssa.tensor<i64[]>)
  ssa.check %ok else value "{} is wrong" (%k : !ssa.tensor<i64[]>)
  // CHECK-NEXT: ssa.barrier
  ssa.barrier
  // CHECK-NEXT: %y = ssa.launch @scale[%k, %k, %k] shared %k (%x) binding [0, 0]
  %y = ssa.launch @scale[%k, %k, %k] shared %k (%x) binding [0, 0] : (!ssa.tensor<f32[n]>) -> !ssa.tensor<f32[n]>
  ssa.return %y
}

// CHECK-LABEL: @phis
ssa.func @phis(%x: !ssa.tensor<f32[n]>, %more: !ssa.tensor<i1[]>) {
  ssa.jump ^loop
^loop:
  // CHECK: %grown = ssa.phi [%x : !ssa.tensor<f32[n]>, ^entry], [%next : !ssa.tensor<f32[2*k]>, ^[[BODY:\w+]]] : !ssa.tensor<f32[k]>
  %grown = ssa.phi [%x : !ssa.tensor<f32[n]>, ^entry], [%next : !ssa.tensor<f32[2*k]>, ^body] : !ssa.tensor<f32[k]>
  // CHECK-NEXT: ssa.branch %more, ^[[BODY]], ^done(%grown)
  ssa.branch %more, ^body, ^done(%grown)
^body:
  %next = ssa.compute concat(%grown, %grown) {axis = 0}
  ssa.jump ^loop
^done(%result: !ssa.tensor<f32[k]>):
  ssa.return %result
}
