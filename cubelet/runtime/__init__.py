"""The runtime: loads compiled code, and launches it on a native thread pool."""
