"""Cubelet: GPU-style kernels and NumPy code, compiled to SIMD, multi-core CPU code."""
