"""Quaternions for Cubelet. `cubelet_quat.functions` has the functions for Python."""
