"""Blurs a photograph with a 5 x 5 binomial filter, a tile at a time in shared memory."""

import argparse

import numpy as np
from photograph import load_photograph

import cubelet as cb

TAPS = (1, 4, 6, 4, 1)
RADIUS = len(TAPS) // 2
TILE = (32, 8)


def clamp(index, extent):
    return min(max(index, 0), extent - 1)


@cb.kernel
def blur(image, blurred):
    """A cube blurs one tile of one channel. Beyond the border, the nearest pixel repeats."""
    height, width, _ = image.shape
    tx, ty, channel = cb.UNIT_POS_X, cb.UNIT_POS_Y, cb.CUBE_POS_Z
    left, top = cb.CUBE_POS_X * cb.CUBE_DIM_X, cb.CUBE_POS_Y * cb.CUBE_DIM_Y

    tile = cb.shared_memory((cb.CUBE_DIM_Y + 2 * RADIUS, cb.CUBE_DIM_X + 2 * RADIUS), np.int32)
    for y in range(ty, tile.shape[0], cb.CUBE_DIM_Y):
        for x in range(tx, tile.shape[1], cb.CUBE_DIM_X):
            row, column = clamp(top + y - RADIUS, height), clamp(left + x - RADIUS, width)
            tile[y, x] = image[row, column, channel]
    cb.sync_units()

    if top + ty < height and left + tx < width:
        total = np.int32(0)
        for dy, down in enumerate(TAPS):
            for dx, across in enumerate(TAPS):
                total += down * across * tile[ty + dy, tx + dx]
        blurred[top + ty, left + tx, channel] = (total + 128) // 256


def blur_in_numpy(image):
    padded = np.pad(image.astype(np.int32), [(RADIUS, RADIUS), (RADIUS, RADIUS), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (len(TAPS), len(TAPS)), (0, 1))
    return (np.einsum("yxcij,ij->yxc", windows, np.outer(TAPS, TAPS)) + 128) // 256


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", help="an image file; by default, an astronaut")
    parser.add_argument("-o", "--output", help="where to save the blurred image")
    arguments = parser.parse_args()
    image = load_photograph(arguments.image)
    height, width, channels = image.shape
    blurred = np.empty_like(image)
    blur[(-(-width // TILE[0]), -(-height // TILE[1]), channels), TILE](image, blurred)
    np.testing.assert_array_equal(blurred, blur_in_numpy(image))
    print(f"{width} x {height} pixels are blurred just as in NumPy")
    if arguments.output:
        from PIL import Image

        Image.fromarray(blurred).save(arguments.output)
