"""Graphs from Python and from files, their weights, and the sessions that run them."""
