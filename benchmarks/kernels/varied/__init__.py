"""Twelve kernels of other kinds: sorting, FFT, graphs, images, f64, odd cubes, ragged grids."""
