"""Counts the red, green and blue levels of a photograph, with atomics in shared memory."""

import argparse

import numpy as np
from photograph import load_photograph

import cubelet as cb

LEVELS = 256


@cb.kernel
def histogram(pixels, counts):
    """Launch with one unit for each level. A cube counts on its own, then adds to the total."""
    channels, level = pixels.shape[1], cb.UNIT_POS
    own = cb.shared_memory((3, LEVELS), np.int32)
    own[:, level] = 0
    cb.sync_units()
    for i in range(cb.ABSOLUTE_POS, len(pixels), cb.CUBE_COUNT * cb.CUBE_DIM):
        for channel in range(channels):
            cb.atomic_add(own, (channel, pixels[i, channel]), 1)
    cb.sync_units()
    for channel in range(channels):
        cb.atomic_add(counts, (channel, level), own[channel, level])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="an image file; by default, an astronaut")
    pixels = load_photograph(parser.parse_args().image).reshape(-1, 3)
    counts = np.zeros((3, LEVELS), np.int64)
    histogram[16, LEVELS](pixels, counts)
    np.testing.assert_array_equal(counts, [np.bincount(c, minlength=LEVELS) for c in pixels.T])
    for name, row in zip(("red", "green", "blue"), counts, strict=True):
        bands = row.reshape(32, -1).sum(1)
        print(f"{name:>5} " + "".join(".:-=+*#%@"[8 * band // bands.max()] for band in bands))
    print(f"{len(pixels)} pixels give the same counts as in NumPy")
