"""Other kinds: f64, integers, odd sizes, views, skinny matrices, short axes, gathers."""

import numpy as np

from benchmarks.tensor.programs import Row, product_row


def transposed_add(x, y):
    return x.T + y


def stepped(x):
    return x[::2, ::3] * x[1::2, 1::3]


def distances(points, others):
    return np.sqrt(((points[:, None] - others[None]) ** 2).sum(-1))


def normalize(points):
    return points / np.sqrt((points * points).sum(1)[:, None])


def grey(image):
    wide = image.astype(np.int32)
    return ((wide[..., 0] * 77 + wide[..., 1] * 150 + wide[..., 2] * 29) >> 8).astype(np.uint8)


def hashed(keys):
    mixed = (keys ^ (keys >> 16)) * 73244475
    return (mixed ^ (mixed >> 16)) & 1023


def embed(table, tokens):
    return table[tokens].sum(1)


def standardize(x):
    centred = x - x.mean(0)
    return centred / np.sqrt((centred * centred).mean(0))


def matvec(a, x):
    return a @ x


def skinny(a, b):
    return a @ b


def gram(x):
    return x.T @ x


def running_sum(x):
    return np.cumsum(x, 1)


ROWS = [
    Row(transposed_add, "2000x3000", ((3000, 2000), (2000, 3000))),
    Row(stepped, "2000x3000", ((2000, 3000),)),
    Row(distances, "1000x999x3", ((1000, 3), (999, 3)), dtypes=("f8", "f8")),
    Row(normalize, "1000000x3", ((1_000_000, 3),)),
    Row(grey, "1080x1920x3", ((1080, 1920, 3),), dtypes=("u1",)),
    Row(hashed, "1000003", ((1_000_003,),), dtypes=("i4",)),
    Row(embed, "4096x20x96", ((30_000, 96), (4096, 20)), dtypes=("f4", "i8")),
    Row(standardize, "100000x13", ((100_000, 13),), dtypes=("f8",)),
    Row(matvec, "3001x2003", ((3001, 2003), (2003,))),
    product_row(skinny, 20_000, 64, 5),
    Row(gram, "5000x101", ((5000, 101),), dtypes=("f8",), multiply_adds=5000 * 101 * 51),
    Row(running_sum, "1000x1001", ((1000, 1001),)),
]
