"""NumPy programs under `cubelet.jit`, beside the array libraries and compilers."""
