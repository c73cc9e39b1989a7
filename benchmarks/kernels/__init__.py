"""GPU-style kernels on Cubelet and on the OpenCL CPU runtimes: `python -m benchmarks.kernels`."""
