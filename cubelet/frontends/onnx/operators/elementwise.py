"""Arithmetic, logic, conversions and activations."""

from functools import partial, reduce

import numpy as np

from cubelet.core import dims, dtypes
from cubelet.core.dtypes import BOOL, F64, I64
from cubelet.dialects.ssa import composites
from cubelet.frontends.onnx import narrow
from cubelet.frontends.onnx.operators.reductions import log_of_sum
from cubelet.frontends.onnx.reading import dtype_for, type_name
from cubelet.frontends.onnx.registry import Node, Value, choose, operator
from cubelet.frontends.onnx.tensor import Tensor, full, vector

_SCALAR_OPS = {
    **{
        name: name.lower()
        for name in (
            *("Abs", "Neg", "Sign", "Sqrt", "Exp", "Expm1", "Log1p"),
            *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
            *("Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
            *("Add", "Sub", "Mul", "Div", "Floor", "Ceil", "Not", "And", "Or", "Xor", "Where"),
        )
    },
    **{f"Bitwise{name}": name.lower() for name in ("Not", "And", "Or", "Xor")},
    "Round": "round_even",
    "IsNaN": "is_nan",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
}


def _map(function: str, x: Tensor, *others: Tensor) -> Tensor:
    return x.map(function, *others)


def _combine(function: str, *operands: Tensor) -> Tensor:
    return reduce(partial(_map, function), operands)


for _name, _function in _SCALAR_OPS.items():
    operator(_name)(partial(_map, _function))
operator("Max")(partial(_combine, "max"))
operator("Min")(partial(_combine, "min"))
operator("Sum", wide=True)(partial(_combine, "add"))


@operator("Mean", wide=True)
def mean(*operands: Tensor) -> Tensor:
    return _combine("add", *operands) / len(operands)


@operator("Identity")
def identity(x: Value) -> Value:
    return x


@operator("Equal")
def equal(x: Tensor, y: Tensor) -> Tensor:
    """Exporters look for -1 in the shapes that they expand to, where no extent has that value."""
    if x.known is not None and y.constant is not None and (y.constant < 0).all():
        extents = [n for n in x.known.flat if not isinstance(n, int)]
        if extents and x.b.assume(*extents):
            numbers = [n if isinstance(n, int) else 0 for n in x.known.flat]
            x = vector(x.b, numbers).reshape(*x.shape).cast(x.dtype)
    return x.eq(y)


@operator("Log")
def log(x: Tensor) -> Tensor:
    """A log-sum-exp that is written out is as accurate as the operator."""
    inner = x.made_by("view") or x.made_by("reshape")
    sums = (inner.operand if inner else x).made_by("reduce")
    if not (sums and sums.parameters["kind"] == "add" and sums.operand.made_by("exp")):
        return x.map("log")
    logs = log_of_sum(sums.operand.widen(), sums.parameters["axes"]).cast(x.dtype)
    return logs.apply(inner.function, **inner.parameters) if inner else logs


@operator("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return 1 / x


@operator("Erf")
def erf(x: Tensor) -> Tensor:
    return x.map("erf") if x.dtype.is_float else x.cast(F64).map("erf").cast(x.dtype)


@operator("Mod")
def mod(x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    if x.dtype is I64 and x.known is not None and y.known is not None:
        a, b = np.broadcast_arrays(x.known, y.known)
        pairs = list(zip(a.flat, b.flat, strict=True))
        if all(dims.at_most(0, n) and dims.at_most(1, divisor) for n, divisor in pairs):
            return vector(x.b, [n % divisor for n, divisor in pairs]).reshape(*a.shape)
    return x.map("rem" if fmod else "floor_mod", y)


@operator("Pow", wide=True)
def power(x: Tensor, y: Tensor) -> Tensor:
    if y.constant is not None and y.constant.size == 1 and y.rank <= x.rank:
        if (exponent := y.constant.item()) in (1, 2, 3):
            return _combine("mul", *[x] * int(exponent))
        if exponent == 0.5 and x.dtype.is_float:
            return x.map("sqrt")
    if x.dtype.is_float:
        return x.map("pow", y.cast(x.dtype))
    function, dtype = ("pow", F64) if y.dtype.is_float else ("int_pow", I64)
    return x.cast(dtype).map(function, y.cast(dtype)).cast(x.dtype)


@operator("BitShift")
def bit_shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    return x.map(choose("direction", direction, LEFT="shl", RIGHT="shr"), y)


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    x = x.widen()
    found = x.map("is_inf")
    found = found if detect_negative else found & (x > 0)
    return found if detect_positive else found & (x < 0)


@operator("Clip")
def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    for function, bound in (("max", min), ("min", max)):
        if bound is not None:
            x = x.map(function, bound.reshape() if isinstance(bound, Tensor) else bound)
    return x


# Conversions


@operator("Cast")
def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return narrow.convert(x, to, saturate, round_mode)


@operator("CastLike")
def cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return narrow.convert(x, narrow.code_of(like), saturate, round_mode)


@operator("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    if isinstance(x, narrow.Narrow):
        raise x.b.error(f"the bits of {type_name(x.code)} cannot be read")
    x = x.cast(dtypes.U8) if x.dtype is BOOL else x
    if (dtype := dtype_for(to)) is BOOL:
        return x.apply("bitcast", to=dtypes.U8).cast(BOOL)
    return x.apply("bitcast", to=dtype)


# Activations

operator("Relu")(lambda x: x.via(composites.relu))
operator("Sigmoid")(lambda x: x.via(composites.sigmoid))
operator("Softplus")(lambda x: x.via(composites.softplus))
operator("Mish")(lambda x: x.via(composites.mish))
operator("PRelu")(lambda x, slope: x.via(composites.prelu, slope))
operator("LeakyRelu")(lambda x, *, alpha: x.via(composites.leaky_relu, alpha=alpha))
operator("Elu")(lambda x, *, alpha: x.via(composites.elu, alpha=alpha))


@operator("Gelu")
def gelu(x: Tensor, *, approximate: str) -> Tensor:
    return x.via(composites.gelu, exact=choose("approximate", approximate, none=True, tanh=False))


@operator("Selu", wide=True)
def selu(x: Tensor, *, alpha: float, gamma: float) -> Tensor:
    return x.via(composites.elu, alpha=alpha) * gamma


@operator("Celu", wide=True)
def celu(x: Tensor, *, alpha: float) -> Tensor:
    return x.max(0) + ((x / alpha).map("expm1") * alpha).min(0)


@operator("HardSigmoid", wide=True)
def hard_sigmoid(x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return (x * alpha + beta).clip(0, 1)


@operator("HardSwish", wide=True)
def hard_swish(x: Tensor) -> Tensor:
    return x * hard_sigmoid(x, alpha=1 / 6, beta=0.5)


@operator("Softsign", wide=True)
def softsign(x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


@operator("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float) -> Tensor:
    return (x > alpha).where(x, 0)


@operator("Dropout")
def dropout(
    x: Tensor,
    ratio: Tensor | float | None = None,
    training: Tensor | None = None,
    *,
    node: Node,
    seed: int = 0,
) -> tuple[Tensor, Tensor]:
    is_training = training is not None and training.require("the training mode").any()
    if is_training and (not isinstance(ratio, Tensor) or ratio.require("the ratio").any()):
        raise x.b.error("in training mode it draws random numbers, which is not supported")
    return x, full(x.b, x.shape, True, BOOL if node.opset >= 10 else x.dtype)
