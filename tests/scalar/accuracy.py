"""The errors of the math functions, as the interpreter computes them, in ULPs of the truth."""

import math

import mpmath
import numpy as np
from scalar.samples import assert_same_bits, operands_for

from cubelet.core.dtypes import F64
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import find_target
from cubelet.lowering.scalar.evaluation import evaluate
from cubelet.lowering.scalar.lgamma_zeros import TAYLOR_SERIES

FUNCTIONS = [name for name, op in SCALAR_OPS.items() if not op.exact and name != "mul_add"]
WITH_AND_WITHOUT_FMA = [find_target("x86-64-v3"), find_target("x86-64-v2")]

MPMATH_SPELLINGS = {
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    "exp2": lambda x: 2**x,
    "exp10": lambda x: 10**x,
    "lgamma": lambda x: mpmath.log(abs(mpmath.gamma(x))),
    "log2": lambda x: mpmath.log(x, 2),
    # mpmath's own power loses digits when y is a large odd multiple of 1/2.
    "pow": lambda x, y: mpmath.exp(y * mpmath.log(abs(x))) * (-1 if x < 0 and y % 2 else 1),
}


def hard_cases(op, dtype, count, seed):
    """Arguments that random ones seldom hit: near 1, near zeros and poles, near overflow."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype.numpy)
    near_one = 1 + rng.uniform(-1, 1, count) * 2.0 ** -rng.integers(1, info.nmant, count)
    extreme_logarithms = math.log(2) * rng.uniform(info.minexp - info.nmant, info.maxexp, count)
    with np.errstate(all="ignore"):
        if op.name == "pow":
            bases = np.where(rng.random(count) < 0.5, near_one, rng.uniform(0.6, 1.5, count))
            found = [bases, extreme_logarithms / np.log(bases)]
        elif op.name in ("sin", "cos", "tan"):
            turns = rng.integers(1, 1 << 24, count) >> rng.integers(0, 24, count)
            # No f64 lies nearer to a multiple of pi / 2 than the last.
            found = [np.append(turns * (math.pi / 2), 6381956970095103 * 2.0**797)]
        elif "gamma" in op.name:
            zeros = np.array([row[0] for row in TAYLOR_SERIES])
            around = rng.choice(zeros, count) * near_one
            poles = -rng.integers(1, 185, count) * near_one
            found = [np.concatenate([zeros, np.nextafter(zeros, 0), around, poles])]
        else:
            sizes = np.exp(rng.uniform(-40, 4, count))
            x = np.concatenate([near_one, -near_one, extreme_logarithms, sizes])
            found = [x, x[::-1]][: op.arity]
        return [x.astype(dtype.numpy) for x in found]


def sample(op, dtype, count, seed):
    plain = operands_for([dtype] * op.arity, count, seed)
    hard = hard_cases(op, dtype, count // 4, seed)
    return [np.concatenate(pair) for pair in zip(plain, hard, strict=True)]


def true_values(op, operands, dtype):
    """The rounded results, and for the finite ones the truth in f64, plus its rest in ULPs."""
    with np.errstate(all="ignore"):
        truth = op.evaluate([x.astype(np.float64) for x in operands], F64)
    rest = np.zeros(len(truth))
    if dtype is F64 or op.name == "lgamma":  # Near its zeros, Python's lgamma has no right digit.
        function = MPMATH_SPELLINGS.get(op.name) or getattr(mpmath, op.name)
        ordinary = np.logical_and.reduce([np.isfinite(x) & (x != 0) for x in (truth, *operands)])
        if op.name == "lgamma":
            ordinary |= truth == 0
        with mpmath.workprec(140):
            for i in np.flatnonzero(ordinary):
                if op.name != "erfc" or operands[0][i] > -30:
                    exact = function(*(mpmath.mpf(float(x[i])) for x in operands))
                    truth[i] = float(exact)
                    rest[i] = (exact - truth[i]) / math.ulp(truth[i]) if dtype is F64 else 0
    with np.errstate(over="ignore"):
        return truth.astype(dtype.numpy), truth, rest


def worst_errors(function, dtype, count, seed=0):
    """For each of the two kinds of CPU, the worst error in ULPs, and its operands."""
    op, info = SCALAR_OPS[function], np.finfo(dtype.numpy)
    operands = sample(op, dtype, count, seed)
    nearest, truth, rest = true_values(op, operands, dtype)
    ordinary = np.isfinite(nearest) & (nearest != 0)
    truth, rest = truth[ordinary], rest[ordinary]
    ulp = np.ldexp(1.0, np.maximum(np.frexp(truth)[1] - 1, info.minexp) - info.nmant)
    for target in WITH_AND_WITHOUT_FMA:
        actual = evaluate(op, operands, dtype, target)
        assert_same_bits(actual[~ordinary], nearest[~ordinary], [x[~ordinary] for x in operands])
        errors = np.abs((actual[ordinary] - truth) / ulp - rest)
        yield errors.max(), [x[ordinary][errors.argmax()] for x in operands]
