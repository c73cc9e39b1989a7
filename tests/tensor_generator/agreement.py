"""Runs a function as NumPy does and as a jit function, and compares all that a caller can see."""

import warnings

import numpy as np

import cubelet as cb
from cubelet.dialects.verify import verify
from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.calls import Generality
from cubelet.lowering import pipeline


class Symbolic(cb.Jit):
    """A jit function whose extents are symbols from its first call on."""

    def __init__(self, function, clamps=False, **options):
        super().__init__(function, **options)
        self.clamps = clamps

    def _generality(self, earlier, inputs):
        return Generality(None, self.clamps or bool(earlier))


def duplicate(arguments):
    """The arguments over new memory, with the same strides and the same overlaps."""
    copies = {}

    def copy(x):
        if not isinstance(x, np.ndarray):
            return x
        base = x
        while isinstance(base.base, np.ndarray):
            base = base.base
        memory = copies.setdefault(id(base), base.copy(order="K"))
        offset = x.ctypes.data - base.ctypes.data if x.size else 0
        bytes_ = memory.ravel(order="K").view(np.uint8)
        view = np.ndarray(x.shape, x.dtype, bytes_, offset, x.strides if x.size else None)
        view.flags.writeable = x.flags.writeable
        return view

    structure = trees.flatten(arguments, leaves := [])
    return trees.unflatten(structure, map(copy, leaves))


def usual_tolerance(expected):
    """A few roundings of the largest finite element."""
    if expected.dtype.kind in "biu":
        return 0
    wide = np.abs(expected.astype(np.float64))
    return 16 * float(np.spacing(expected.dtype.type(1))) * wide[np.isfinite(wide)].max(initial=0)


def assert_same(actual, expected, tolerance=None):
    assert type(actual) is type(expected), f"{type(actual)} is not {type(expected)}"
    if not isinstance(expected, np.ndarray | np.generic | float):
        assert actual == expected
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    tolerance = usual_tolerance(expected) if tolerance is None else tolerance
    is_same = actual == expected
    if expected.dtype.kind not in "biu":
        x, y = actual.astype(np.float64), expected.astype(np.float64)
        with np.errstate(all="ignore"):
            is_same = is_same | (x != x) & (y != y) | np.isfinite(y) & (abs(x - y) <= tolerance)
    assert np.all(is_same), f"got\n{actual!r}\nbut NumPy gives\n{expected!r}"


def assert_same_trees(actual, expected):
    structures = trees.flatten(actual, ours := []), trees.flatten(expected, theirs := [])
    assert structures[0] == structures[1]
    for pair in zip(ours, theirs, strict=True):
        assert_same(*pair)


def assert_agrees(jitted, *arguments):
    """The results and the final arguments are NumPy's; or both raise the same kind of error."""
    ours, theirs = duplicate(arguments), duplicate(arguments)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            expected = jitted.function(*theirs)
    except (ValueError, IndexError, TypeError, ArithmeticError) as error:
        assert_raises_like(error, jitted, ours)
        return error
    assert_same_trees((jitted(*ours), ours), (expected, theirs))
    return None


def assert_raises_like(error, jitted, arguments):
    try:
        jitted(*arguments)
    except cb.Error as ours:
        kinds = (ValueError, IndexError, TypeError, ArithmeticError)
        assert any(isinstance(error, kind) and isinstance(ours, kind) for kind in kinds), ours
    else:
        raise AssertionError(f"NumPy raises {error!r}")


def verify_each_pass(jitted, *arguments):
    module = jitted.record(*arguments).module
    verify(module)
    pipeline.lower(module, "expr", after_each=lambda step, module: verify(module, step.name))
