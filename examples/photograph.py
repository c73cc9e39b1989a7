"""The picture that the image examples work on."""

import numpy as np


def load_photograph(path=None):
    """An image file, or else scikit-image's astronaut, as bytes of shape (height, width, 3)."""
    if path is None:
        from skimage.data import astronaut

        return astronaut()
    from PIL import Image

    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))
