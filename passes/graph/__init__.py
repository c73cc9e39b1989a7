"""Checks and orders the nodes of a `graph.program`."""
