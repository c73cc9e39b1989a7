// RUN: %run-both %s --entry fibonacci n=10 | filecheck %s --check-prefix FIBONACCI
// RUN: %run-both %s --entry double_until x=[1,2,3] limit=10 | filecheck %s --check-prefix DOUBLED
// RUN: %run-both %s --entry push stack=[5,0,0,0] size=1 item=7 | filecheck %s --check-prefix PUSHED
// RUN: %fail-both %s --entry push stack=[5,0] size=2 item=7 2>&1 | filecheck %s --check-prefix FULL
// RUN: %fail-both %s --entry push stack=[5,0] size=-1 item=7 2>&1 | filecheck %s --check-prefix NEGATIVE
// RUN: %fail-both %s --entry add x=[1,2] y=[1,2,3] 2>&1 | filecheck %s --check-prefix MISMATCH

!count = !ssa.tensor<i64[]>

// The phis take their values at once: %a must get the %b of the last iteration.
// FIBONACCI: 55
ssa.func @fibonacci(%n: !count scalar) {
  %zero = ssa.load_constant 0 : !count
  %one = ssa.load_constant 1 : !count
  ssa.jump ^loop
^loop:
  %i = ssa.phi [%zero, ^entry], [%next, ^body] : !count
  %b = ssa.phi [%one, ^entry], [%sum, ^body] : !count
  %a = ssa.phi [%zero, ^entry], [%b, ^body] : !count
  %more = ssa.compute lt(%i, %n)
  ssa.branch %more, ^body, ^done
^body:
  %sum = ssa.compute add(%a, %b)
  %next = ssa.compute add(%i, %one)
  ssa.jump ^loop
^done:
  ssa.return %a
}

// A phi defines the symbol k, which grows.
// DOUBLED: [1.0, 2.0, 3.0, 1.0, 4.0, 9.0, 1.0, 4.0, 9.0, 1.0, 16.0, 81.0]
ssa.func @double_until(%x: !ssa.tensor<f32[n]>, %limit: !count scalar) {
  ssa.jump ^loop
^loop:
  %all = ssa.phi [%x : !ssa.tensor<f32[n]>, ^entry], [%longer : !ssa.tensor<f32[2*k]>, ^body] : !ssa.tensor<f32[k]>
  %length = ssa.compute extent() {of = k}
  %short = ssa.compute lt(%length, %limit)
  ssa.branch %short, ^body, ^done
^body:
  %squares = ssa.compute square(%all)
  %longer = ssa.compute concat(%all, %squares) {axis = 0}
  ssa.jump ^loop
^done:
  ssa.return %all
}

// PUSHED: stack = [5, 7, 0, 0]
ssa.func @push(%stack: !ssa.tensor<i32[n]>, %size: !count scalar, %item: !ssa.tensor<i32[]> scalar) updates [0] {
  // NEGATIVE: run.mlir:50:3: error: {{.*}}negative
  ssa.bind "top" = %size
  // FULL: run.mlir:52:3: error: the positions 2 to 2 exceed the extent 2
  %pushed = ssa.compute update(%stack, %item) {at = [top]}
  ssa.return %pushed
}

// MISMATCH: error: {{.*}}'y'
ssa.func @add(%x: !ssa.tensor<f32[n]>, %y: !ssa.tensor<f32[n]>) {
  %sum = ssa.compute add(%x, %y)
  ssa.return %sum
}
