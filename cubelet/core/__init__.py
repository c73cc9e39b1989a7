"""The lowest layer, free of xDSL: errors, dtypes, scalar operations and targets."""
