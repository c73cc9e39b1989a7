"""Matrix products: how cubes share them, the loops of a cube, and the units that multiply."""
