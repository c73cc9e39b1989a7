"""Course-style numba.cuda kernels, on Cubelet and in numba's simulator."""
