"""Random race-free kernels, on which compiled code and the interpreter must agree bit for bit."""
