"""Twelve kernels from the GPU textbooks, and an empty one."""
