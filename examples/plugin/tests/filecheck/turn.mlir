// RUN: cubelet-run %s w=0.5 u=0.5 points=[[1,2,3],[4,5,6]] | filecheck %s
// RUN: cubelet-run %s w=0.5 u=0.5 points=[[1,2,3],[4,5,6]] --interpret | filecheck %s
// RUN: cubelet-opt %s -p lower-to-llvm --check-each-pass --input w=0.5 --input u=0.5 --tolerance 1e-6
// RUN: cubelet-opt %s -p lower-to-simd | filecheck %s --check-prefix SIMD

// Turns each point twice about (1, 1, 1). The rest of this function is ordinary MLIR.
!q = !quat.quaternion<f32>
func.func @turn(%w: f32, %u: f32, %points: memref<?x3xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = memref.dim %points, %c0 : memref<?x3xf32>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    %once = quat.make %w, %u, %u, %u : !q
    %twice = quat.mul %once, %once : !q
    %x = memref.load %points[%i, %c0] : memref<?x3xf32>
    %y = memref.load %points[%i, %c1] : memref<?x3xf32>
    %z = memref.load %points[%i, %c2] : memref<?x3xf32>
    %a, %b, %c = quat.rotate %x, %y, %z by %twice : !q
    memref.store %a, %points[%i, %c0] : memref<?x3xf32>
    memref.store %b, %points[%i, %c1] : memref<?x3xf32>
    memref.store %c, %points[%i, %c2] : memref<?x3xf32>
  }
  return
}

// CHECK: points = {{\[}}[2.0, 3.0, 1.0], [5.0, 6.0, 4.0]]
// SIMD:  simd.compute mul {{.*}} : vector<{{\d+}}xf32>
