"""Timings beside the peers. Run each from the root of the repository, with `python -m`."""
