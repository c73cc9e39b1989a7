"""Complex numbers: how they are made, and some functions of `cmath`."""

import cmath
from functools import partial

import numpy as np

from cubelet.core.dtypes import F32, F64, DType
from cubelet.frontends.kernel.compounds import Complex
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.library.conversions import cast_to
from cubelet.frontends.kernel.operators import as_complex, binary, unary
from cubelet.frontends.kernel.registry import implements, method
from cubelet.frontends.kernel.values import Value


@implements(complex)
def _complex(emitter: Emitter, real: Value = 0.0, imag: Value = 0) -> Complex:
    return real if isinstance(real, Complex) and imag == 0 else as_complex(emitter, real, imag)


def _sized(part: DType, emitter: Emitter, real: Value = 0.0, imag: Value = 0, /) -> Complex:
    return Complex(*(cast_to(emitter, x, dtype=part) for x in _complex(emitter, real, imag)))


implements(np.complex64)(partial(_sized, F32))
implements(np.complex128)(partial(_sized, F64))


@method(Complex, "conjugate")
def _conjugate(emitter: Emitter, z: Complex) -> Complex:
    return Complex(z.real, unary(emitter, "neg", z.imag))


def _real(emitter: Emitter, function: str, *operands: Value) -> Value:
    return emitter.apply(function, emitter.common_type(*operands), *operands)


@implements(cmath.phase)
def _phase(emitter: Emitter, z: Value, /) -> Value:
    return _real(emitter, "atan2", *reversed(_complex(emitter, z)))


@implements(cmath.polar)
def _polar(emitter: Emitter, z: Value, /) -> tuple[Value, Value]:
    return unary(emitter, "abs", _complex(emitter, z)), _phase(emitter, z)


@implements(cmath.rect)
def _rect(emitter: Emitter, radius: Value, angle: Value, /) -> Complex:
    radius, angle = as_complex(emitter, radius, angle)
    return Complex(
        *(binary(emitter, "mul", radius, _real(emitter, f, angle)) for f in ("cos", "sin"))
    )


@implements(cmath.exp)
def _exp(emitter: Emitter, z: Value, /) -> Complex:
    real, imag = _complex(emitter, z)
    return _rect(emitter, _real(emitter, "exp", real), imag)
