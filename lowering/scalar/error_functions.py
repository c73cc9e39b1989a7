"""The error function and its complement."""

from cubelet.core.dtypes import F32, F64
from cubelet.lowering.scalar.coefficients import ERF, ERF_TAIL, ERFC
from cubelet.lowering.scalar.exponentials import Exponential
from cubelet.lowering.scalar.floats import scale
from cubelet.lowering.scalar.pairs import exact_product, exact_sum, ordered_sum
from cubelet.lowering.scalar.values import (
    Value,
    at_most,
    flip_sign,
    mul_add,
    polynomial,
    shared,
    where,
)

_ERF_IS_ONE = {F32: 4.0, F64: 6.0}
_ERFC_IS_ZERO = {F32: 10.25, F64: 27.5}


@shared
def erf(x: Value) -> Value:
    """The fourth root of erfc falls slowly enough to be a polynomial, which spares an `exp`."""
    size = at_most(abs(x), _ERF_IS_ONE[x.dtype])
    near = mul_add(polynomial(size * size, ERF[x.dtype]), size, size)
    root = polynomial(size - 1, ERF_TAIL[x.dtype])
    square = root * root
    return flip_sign(where(size < 1, near, mul_add(-square, square, 1)), x)


@shared
def erfc(x: Value) -> Value:
    size = at_most(abs(x), _ERFC_IS_ZERO[x.dtype])
    square = exact_product(size, size)
    near = 1 - x - x * polynomial(square.high, ERF[x.dtype])
    gaussian = Exponential.of(-square.high, -square.low)
    factor = ordered_sum(1, polynomial((size - 3) / (size + 3), ERFC[x.dtype]))
    ratio = gaussian.significand() * factor / exact_sum(2 * size, 1)
    far = scale(ratio.rounded(), gaussian.rounded)
    return where(size < 0.5, near, where(x < 0, 2 - far, far))
