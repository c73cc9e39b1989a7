"""Seeded operands for scalar operations, and the ways in which results are compared."""

import numpy as np

from cubelet.core.dtypes import BOOL


def special_values(dtype):
    """The values at which an operation is most likely to go wrong."""
    if dtype is BOOL:
        return np.array([False, True])
    if dtype.is_integer:
        least, greatest = dtype.limits
        # The last three lie just past a tie of bf16 or f32, by a bit that a first rounding loses.
        numbers = [0, 1, 2, 3, 5, 7, dtype.bits - 1, dtype.bits, least, least + 1, greatest]
        numbers += [2**24 + 1, 2**50, 2**51, 2**53 + 1, 2**30 + 2**22 + 1]
        numbers += [2**60 + 2**52 + 1, 2**60 + 2**36 + 1]
        wrapped = {dtype.wrap(sign * number) for number in numbers for sign in (1, -1)}
        return np.array(sorted(wrapped), dtype.numpy)
    numbers = [0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 10, 255.5, 65520, 1 + 2**-11 + 2**-30, np.pi / 2]
    numbers += [2.0**31, 2.0**32, 2.0**51, 2.0**63, 2.0**64, 2.0**-126, 2.0**-1022, np.inf, np.nan]
    with np.errstate(all="ignore"):
        listed = np.array(numbers).astype(dtype.numpy)
        neighbours = np.nextafter(*np.array([[0, 0.5, 1, 1, np.inf], [1, 0, 0, 2, 0]], dtype.numpy))
        positive = np.concatenate([listed, neighbours])
        return np.concatenate([positive, -positive])


def random_values(dtype, count, rng):
    """Values from all over the type, most of them of everyday size."""
    if dtype is BOOL:
        return rng.random(count) < 0.5
    values = np.frombuffer(rng.bytes(count * dtype.size), dtype.numpy)
    if dtype.is_integer:
        return values >> rng.integers(0, dtype.bits, count).astype(dtype.numpy)
    sizes = rng.choice([0.1, 1, 1, 2, 4, 12, 110, 760, 1e5, 2e6], count)
    with np.errstate(all="ignore"):
        everyday = (rng.uniform(-1, 1, count) * sizes).astype(dtype.numpy)
    return np.where(rng.random(count) < 0.7, everyday, values)


def operands_for(dtypes, count, seed=0):
    """Every combination of special values (of the first two operands), and `count` random ones."""
    rng = np.random.default_rng(seed)
    grid = [axis.ravel() for axis in np.meshgrid(*map(special_values, dtypes[:2]))]
    grid += [rng.choice(special_values(dtype), len(grid[0])) for dtype in dtypes[2:]]
    return [
        np.concatenate([special, random_values(dtype, count, rng)])
        for special, dtype in zip(grid, dtypes, strict=True)
    ]


def assert_same_bits(actual, expected, operands, what=""):
    """All NaNs count as the same."""
    assert actual.dtype == expected.dtype, what
    bits = f"u{actual.itemsize}"
    with np.errstate(all="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    wrong = np.flatnonzero((actual.view(bits) != expected.view(bits)) & ~both_nan)
    examples = [([x[i] for x in operands], actual[i], expected[i]) for i in wrong[:4]]
    assert not examples, f"{what}: {len(wrong)} wrong; (operands, actual, expected) = {examples}"
