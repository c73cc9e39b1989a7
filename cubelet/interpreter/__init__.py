"""The reference interpreter: the meaning of every dialect, in NumPy."""
