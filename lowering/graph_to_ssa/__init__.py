"""From a `graph.program` to the `ssa.func` of one step."""
