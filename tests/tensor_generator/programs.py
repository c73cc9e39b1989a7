"""Whole programs from a seed, and their comparison with NumPy."""

import warnings
from contextlib import suppress
from functools import partial
from random import Random

import numpy as np

import cubelet as cb
from tensor_generator.agreement import (
    Symbolic,
    assert_raises_like,
    assert_same,
    duplicate,
    verify_each_pass,
)
from tensor_generator.judging import Judge, Undefined
from tensor_generator.statements import DTYPES, Writer

EXTENTS = [0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 7, 8, 9, 16, 17, 33, 70]
LARGE_EXTENTS = [129, 300, 1031]
MAX_ELEMENTS = 100_000
FIRST_LARGE_SEED = 1_000_000
"""From here on, arrays are large enough to be tiled, packed and shared among cores."""
MATRIX_EXTENTS = [48, 64, 97, 128, 200, 256, 333, 512, 777]
NUMPY_ERRORS = (ValueError, IndexError, TypeError, ArithmeticError)


def make_arguments(seed, round):
    """The seed decides dtypes, ranks, layouts and overlaps; the round, extents and elements."""
    form, sizes = Random(seed), Random(f"{seed} {round}")
    rng = np.random.default_rng([seed, round])
    extents = [sizes.choice(EXTENTS) for _ in range(3)]
    if sizes.random() < 0.1:
        extents[sizes.randrange(3)] = sizes.choice(LARGE_EXTENTS)
    if seed >= FIRST_LARGE_SEED:
        extents[1:] = sizes.choices(MATRIX_EXTENTS, k=2)
        extents[0] = sizes.randint(1, 3)
    usual = form.choice(["float32", "float32", "float64", "int32", *DTYPES])
    arguments = {"k": sizes.randrange(3), "alpha": sizes.choice([0.5, -1.25, 2.0])}
    for name in "abc"[: form.randint(1, 3)]:
        if name != "a" and form.random() < 0.15:
            keys = [np.s_[...], np.s_[..., ::-1], np.s_[..., 1:]][: 3 if arguments["a"].ndim else 1]
            arguments[name] = arguments["a"][form.choice(keys)]
            continue
        axes = form.choice([[], [2], [2], [1], [1, 2], [1, 2], [1, 2], [2, 1], [2, 2], [0, 1, 2]])
        shape = [1 if form.random() < 0.1 else extents[axis] for axis in axes]
        dtype = np.dtype(form.choice([usual, usual, form.choice(DTYPES)]))
        layout = form.choice(["dense"] * 4 + ["transposed", "stepped", "reversed", "rows"])
        arguments[name] = _array(rng, shape, dtype, layout if shape else "dense")
    return arguments


def _array(rng, shape, dtype, layout):
    whole = {"transposed": shape[::-1], "stepped": [2 * n for n in shape]}.get(layout, shape)
    whole = [n + 3 for n in shape] if layout == "rows" else whole
    x = np.array(rng.integers(-12, 13, whole) / (4 if dtype.kind == "f" else 1))
    x = (x > 0 if dtype.kind == "b" else x if dtype.kind == "f" else x.astype(int)).astype(dtype)
    x = np.array(x)
    if x.size and dtype.kind != "b" and rng.random() < 0.3:
        limits = np.iinfo(dtype) if dtype.kind != "f" else None
        edges = [limits.min, limits.max] if limits else [np.nan, np.inf, -np.inf, -0.0, 0.1]
        x.flat[rng.integers(0, x.size, 2)] = rng.choice(np.array(edges, dtype), 2)
    if layout in ("stepped", "reversed"):
        return x[(slice(None, None, 2 if layout == "stepped" else -1),) * x.ndim]
    return x.T if layout == "transposed" else x[(*(slice(n) for n in shape), ...)]


def _copy(arguments):
    return dict(zip(arguments, duplicate(list(arguments.values())), strict=True))


def write_program(seed):
    random, judge = Random(f"{seed} text"), Judge(_copy(make_arguments(seed, 0)))
    writer, statements, length = Writer(random, judge), [], random.randint(2, 8)
    limit = MAX_ELEMENTS * (10 if seed >= FIRST_LARGE_SEED else 1)
    for _ in range(200):
        try:
            statement = writer.statement(f"v{len(statements)}")
            judge.run(statement)
        except (*NUMPY_ERRORS, Undefined, MemoryError):
            continue
        if np.size(judge.values.get(statement.target)) > limit:
            del judge.values[statement.target]
            continue
        statements.append(statement)
        if len(statements) == length:
            break
    used = {name for statement in statements for name in statement.operands}
    targets = [statement.target for statement in statements if statement.target]
    return statements, [name for name in targets if name not in used or random.random() < 0.15]


def source_of(seed):
    statements, results = write_program(seed)
    lines = [*map(str, statements), f"return [{', '.join(results)}]"]
    return "\n    ".join([f"def program({', '.join(make_arguments(seed, 0))}):", *lines])


def check(seed, *, interpret=False, rounds=2, verify=False):
    """Raise unless the jit function of this seed agrees with NumPy. Later rounds try its guards."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        statements, results = write_program(seed)
        exec(source_of(seed), scope := {"np": np, "cb": cb})
        make = (cb.Jit, Symbolic, partial(Symbolic, clamps=True))[seed % 3]
        jitted = make(scope["program"], interpret=interpret)
        if verify:
            verify_each_pass(jitted, *make_arguments(seed, 0).values())
        for round in range(rounds):
            arguments = make_arguments(seed, round)
            with suppress(_Declined):
                was_judged = _check_round(jitted, statements, results, arguments)
                assert was_judged or round, "nothing to judge"
            if seed % 4 and not interpret:
                jitted._compile = _decline


class _Declined(Exception):
    """The guards have turned a later round down. Most programs then skip the second compile."""


def _decline(*_):
    raise _Declined


def _check_round(jitted, statements, results, arguments):
    """False if NumPy gives no results to compare with."""
    ours, judge = _copy(arguments), Judge(_copy(arguments))
    try:
        for statement in statements:
            judge.run(statement)
            if np.size(judge.values.get(statement.target)) > 10 * MAX_ELEMENTS:
                return False
    except (Undefined, MemoryError):
        return False
    except NUMPY_ERRORS as error:
        # An index array is checked only where its elements are used.
        if not any("astype(int)" in each.text for each in statements):
            assert_raises_like(error, jitted, ours.values())
        return False
    for name, actual in zip(results, jitted(*ours.values()), strict=True):
        assert_same(actual, judge.values[name], judge.tolerances.get(name, 0))
    for name, actual in ours.items():
        assert_same(actual, judge.values[name], 0)
    return True
