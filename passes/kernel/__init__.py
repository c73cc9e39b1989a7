"""Passes over the control flow and arithmetic of kernels."""
