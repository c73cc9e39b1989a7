"""From the `simd` level to LLVM IR text, and from that to machine code."""
