"""Random graphs, and their comparison with the interpreter."""
