"""Passes on `ssa` functions. All but the conversions of phis need block arguments."""
