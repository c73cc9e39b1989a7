"""Random NumPy programs, and the comparison of a jit function with NumPy itself."""
