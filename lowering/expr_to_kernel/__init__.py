"""From planned groups to kernels, and from tensor functions to the host code that launches them."""
