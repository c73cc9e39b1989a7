// RUN: %roundtrip

// CHECK:      %block = kernel.allocate %n : !variable.array<?xui8, output>
// CHECK-NEXT: kernel.release %block : !variable.array<?xui8, output>
func.func @host(%n: i64) {
  %block = kernel.allocate %n : !variable.array<?xui8, output>
  kernel.release %block : !variable.array<?xui8, output>
  func.return
}
