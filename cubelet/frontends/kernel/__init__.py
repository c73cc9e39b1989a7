"""Python functions as kernels: `language` has the names that they use, and `build` makes IR."""
