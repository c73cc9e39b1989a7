"""Planning on the graph of each block: what to store, what to fuse, in which order and where."""
