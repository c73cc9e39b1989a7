"""The converters, by family. Importing a module enters its converters in the table."""

RANDOM = frozenset({"Bernoulli"})
"""They have function bodies, but those draw random numbers."""
