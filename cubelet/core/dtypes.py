"""Element types. Each exists once, so they compare by identity."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

Kind = Literal["bool", "int", "uint", "float"]


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    kind: Kind
    size: int
    """Bytes in memory. A bool takes one."""
    numpy_name: str

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if hasattr(np, self.numpy_name):
            return np.dtype(self.numpy_name)
        import ml_dtypes  # Slow to import, and most programs have no use for it.

        return np.dtype(getattr(ml_dtypes, self.numpy_name))

    @cached_property
    def bits(self) -> int:
        return 1 if self.kind == "bool" else 8 * self.size

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "float"

    @cached_property
    def is_integer(self) -> bool:
        """True for signed and unsigned integers, but not for bool."""
        return self.kind in ("int", "uint")

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type or of bool."""
        if self.kind == "int":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, (1 << self.bits) - 1

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """As `limits`, for any type. One float type has no infinities."""
        greatest = 448.0 if self is F8E4M3 else np.inf
        return (-greatest, greatest) if self.is_float else self.limits

    def neutral(self, function: str) -> float:
        """The value with which a combining function leaves every other as it is."""
        least, greatest = self.extremes
        if function == "and":
            return self.wrap(-1)
        if function in ("fmin", "fmax"):
            return float("nan")
        zero = -0.0 if self.is_float else 0
        return {"mul": 1, "min": greatest, "max": least}.get(function, zero)

    def wrap(self, value: int) -> int:
        """The value of this integer type that has the same low bits as `value`."""
        least = self.limits[0]
        return (value - least) % (1 << self.bits) + least


BOOL = DType("bool", "bool", 1, "bool")
I8 = DType("i8", "int", 1, "int8")
I16 = DType("i16", "int", 2, "int16")
I32 = DType("i32", "int", 4, "int32")
I64 = DType("i64", "int", 8, "int64")
U8 = DType("u8", "uint", 1, "uint8")
U16 = DType("u16", "uint", 2, "uint16")
U32 = DType("u32", "uint", 4, "uint32")
U64 = DType("u64", "uint", 8, "uint64")
F8E4M3 = DType("f8e4m3", "float", 1, "float8_e4m3fn")
F8E5M2 = DType("f8e5m2", "float", 1, "float8_e5m2")
F16 = DType("f16", "float", 2, "float16")
BF16 = DType("bf16", "float", 2, "bfloat16")
F32 = DType("f32", "float", 4, "float32")
F64 = DType("f64", "float", 8, "float64")

DTYPES = {
    dtype.name: dtype
    for dtype in (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3, F8E5M2, F16, BF16, F32, F64)
}
_BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in DTYPES.values()}


def from_numpy(dtype: DTypeLike) -> DType | None:
    """The element type that matches a NumPy dtype in any byte order, if we have one."""
    return _BY_NUMPY_NAME.get(np.dtype(dtype).name)


def integer(size: int, *, signed: bool = True) -> DType:
    """The integer type of `size` bytes."""
    return DTYPES[f"{'i' if signed else 'u'}{8 * size}"]
