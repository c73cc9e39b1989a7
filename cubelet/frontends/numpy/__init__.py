"""`cubelet.jit`: NumPy code, traced into `ssa`. Importing this package does not import xDSL."""
