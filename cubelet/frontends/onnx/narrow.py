"""The element types that `ssa` lacks, such as int4. Their values are held in a type that it has."""

import math

import ml_dtypes
from onnx import TensorProto, helper
from xdsl.ir import SSAValue

from cubelet.core.dtypes import F32, F64, I32, DType
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.reading import CARRIERS, DTYPES, dtype_for
from cubelet.frontends.onnx.registry import choose
from cubelet.frontends.onnx.tensor import Tensor, compute


class Narrow(Tensor):
    """A tensor of the ONNX type `code`, whose values its own dtype holds exactly."""

    def __init__(self, b: ModelBuilder, value: SSAValue, code: int) -> None:
        super().__init__(b, value)
        self.code = code


def code_of(x: Tensor) -> int:
    return x.code if isinstance(x, Narrow) else helper.np_dtype_to_tensor_dtype(x.dtype.numpy)


def typed(x: Tensor, code: int) -> Tensor:
    """x, whose values are all of this type."""
    x = x.cast(carrier_for(code))
    return Narrow(x.b, x.value, code) if code in CARRIERS else Tensor(x.b, x.value)


def carrier_for(code: int) -> DType:
    return CARRIERS.get(code) or dtype_for(code)


def limits_of(code: int) -> tuple[float, float]:
    """The least and the greatest finite value."""
    dtype = helper.tensor_dtype_to_np_dtype(code)
    info = ml_dtypes.finfo(dtype) if carrier_for(code).is_float else ml_dtypes.iinfo(dtype)
    return float(info.min), float(info.max)


def convert(x: Tensor, code: int, saturate: int, round_mode: str = "up") -> Tensor:
    """What `Cast` gives. Only floats of 8 bits may `saturate`; narrower ones always do."""
    dtype = carrier_for(code)
    if code == code_of(x) or (code in DTYPES and not (dtype.is_float and dtype.size == 1)):
        return typed(x, code)
    least, greatest = limits_of(code)
    if not dtype.is_float:
        if x.dtype.is_float:  # Undefined if out of range, where NumPy gives 0.
            x = ((x >= least) & (x <= greatest)).where(x, 0)
        return typed((x.cast(I32) - int(least) & int(greatest - least)) + int(least), code)
    x = x if x.dtype is F64 else x.cast(F32)
    if code == TensorProto.FLOAT8E8M0:
        return typed(_power_of_two(x.cast(F64), saturate, round_mode), code)
    info = ml_dtypes.finfo(helper.tensor_dtype_to_np_dtype(code))
    x = x.clip(least, greatest) if saturate or info.bits < 8 else x
    if code in DTYPES:
        return x.cast(dtype)
    unit = (x.map("exponent") - 1).max(int(info.minexp)) - int(info.nmant)
    rounded = x.map("ldexp", -unit).map("round_even").map("ldexp", unit)
    if info.bits < 8:
        return typed(x.map("is_nan").where(-0.0, rounded), code)
    # The others have NaN in the place of -0, and no infinities.
    return typed((abs(rounded) <= greatest).where(rounded + 0.0, math.nan), code)


def _power_of_two(x: Tensor, saturate: int, round_mode: str) -> Tensor:
    rounds_up_from = choose("round_mode", round_mode, up=0.5 + 2**-53, nearest=0.75, down=1)
    is_raised = abs(x).map("significand") >= rounds_up_from
    exponent = x.eq(0).where(-127, x.map("exponent") - 1 + is_raised.cast(F64)).max(-127)
    exponent = exponent.min(127) if saturate else exponent
    is_valid = x.map("is_finite") & (exponent <= 127)
    return is_valid.where(compute(x.b, "ldexp", 1.0, exponent), math.nan)
