"""Passes over where a kernel's values live."""
