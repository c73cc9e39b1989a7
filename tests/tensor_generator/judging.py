"""Runs statements in NumPy, and works out how closely compiled code must match each result.

A result is *exact* if no order of evaluation and no rounding of a math function could change it.
Only exact results are used again, so errors never pile up, and tolerances can be tight.
"""

from typing import NamedTuple

import numpy as np

import cubelet as cb


class Statement(NamedTuple):
    target: str | None
    """None for one that only writes into arrays."""
    text: str
    rule: str = "exact"
    """`exact`; `cast`, which must stay in range; `math`; `sum` of products; or `statistic`."""
    operands: tuple[str, ...] = ()

    def __str__(self):
        return f"{self.target} = {self.text}" if self.target else self.text


class Undefined(Exception):
    """NumPy does not define the result, or not closely enough to judge."""


def _finite(x):
    x = np.asarray(x, np.float64)
    return np.where(np.isfinite(x), x, 0)


class Judge:
    def __init__(self, arguments):
        self.values = {"np": np, "cb": cb, **arguments}
        self.tolerances = {}
        """For the variables that are not exact."""

    def evaluate(self, statement, convert=None):
        changed = {name: convert(self.values[name]) for name in statement.operands if convert}
        return eval(statement.text, self.values | changed)

    def run(self, statement):
        if not self.tolerances.keys().isdisjoint(statement.operands):
            raise Undefined
        if statement.target is None:
            exec(statement.text, self.values)
            return
        result = self.evaluate(statement)
        is_float = np.asarray(result).dtype.kind == "f"
        if statement.rule == "cast":
            self.check_cast(np.asarray(self.values[statement.operands[0]]), np.asarray(result))
        elif is_float and statement.rule != "exact":
            result = self.bound_error(statement, result)
        self.values[statement.target] = result

    @staticmethod
    def check_cast(source, result):
        to_integer = source.dtype.kind == "f" and result.dtype.kind in "iu"
        if to_integer and not np.array_equal(np.trunc(source), result.astype(np.float64)):
            raise Undefined

    def bound_error(self, statement, result):
        """The result from f64, if it is not exact."""
        limits = np.finfo(np.asarray(result).dtype)
        if statement.rule == "math":
            self.tolerances[statement.target] = 8 * np.spacing(np.abs(result)).astype(np.float64)
            return result
        given = [self.values[name] for name in statement.operands]
        is_stretched = "einsum" in statement.text and len({x.shape[-1] for x in given}) > 1
        if is_stretched and any(np.isinf(x).any() for x in given):
            raise Undefined  # NumPy may take an infinite factor out of the sum, or may not.
        operands = [_finite(x) for x in given]
        largest = max(np.abs(x).max(initial=0) for x in operands)
        if statement.rule == "statistic":
            scale = (1 + largest) ** 2
            worst = scale * max(x.size for x in operands)
        else:
            scale = self.evaluate(statement, lambda x: np.abs(_finite(x)))
            worst = max(np.max(scale, initial=0), largest)
            is_dyadic = all(np.array_equal(x * 4, np.rint(x * 4)) for x in operands)
            if is_dyadic and worst * 4 ** len(operands) < 2**limits.nmant:
                return result
        if worst > float(limits.max) / 4:
            raise Undefined
        self.tolerances[statement.target] = 8 * (float(limits.eps) * scale + float(limits.tiny))
        wide = self.evaluate(statement, lambda x: np.asarray(x, np.float64))
        return wide.astype(limits.dtype)
