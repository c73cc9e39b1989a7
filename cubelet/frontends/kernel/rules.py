"""The two ways of typing a kernel: as NumPy's scalars do, and as compiled numba does."""

from functools import cache

from cubelet.core.dtypes import BOOL, F16, F32, F64, I8, I32, I64, U64, DType, integer
from cubelet.frontends.kernel.values import WEAK_BOOL, WEAK_FLOAT, WEAK_INT, Type

_RANKS = {"bool": 0, "int": 1, "uint": 1, "float": 2}
BITWISE = ("and", "or", "xor")


def float_holding(dtype: DType) -> DType:
    """The narrowest standard float that holds all values of a type, else f64."""
    return {1: F16, 2: F32}.get(dtype.size, F64)


@cache
def promote_dtypes(a: DType, b: DType) -> DType:
    """NumPy's promotion, extended to the floats that it lacks."""
    a, b = sorted((a, b), key=lambda dtype: (_RANKS[dtype.kind], dtype.size))
    if a is b or a is BOOL:
        return b
    if b.is_float:
        return b if b.size > a.size else float_holding(a)
    signed, unsigned = (a, b) if a.kind == "int" else (b, a)
    if a.kind == b.kind or signed.size > unsigned.size:
        return b
    return F64 if unsigned is U64 else integer(2 * unsigned.size)


@cache
def promote(a: Type, b: Type) -> Type:
    """The type in which two values meet."""
    width = a.width or b.width
    if a.weak and b.weak:
        dtype = promote_dtypes(a.dtype, b.dtype)
        return Type(dtype, True, width, (a.tally or b.tally) and dtype is I64)
    if not a.weak and not b.weak:
        return Type(promote_dtypes(a.dtype, b.dtype), False, width)
    weak, typed = (a, b) if a.weak else (b, a)
    widens = weak.tally and typed.dtype.is_integer and typed.dtype is not U64
    outranks = _RANKS[weak.dtype.kind] > _RANKS[typed.dtype.kind]
    return Type(weak.dtype if widens or outranks else typed.dtype, False, width)


class NumpyRules:
    """A kernel means what the same Python means on NumPy's scalars."""

    BOOL, INT, FLOAT = WEAK_BOOL, WEAK_INT, WEAK_FLOAT
    """The types of Python's own numbers: literals, positions and plain arguments."""
    wraps_indices = False
    """Whether a computed negative index counts from the end."""
    floor_is_float = False
    """Whether `math.floor`, `ceil` and `trunc` keep their operand's float type."""
    extremes_skip_nan = False
    """Whether `min` and `max` prefer a number to NaN, as a GPU's do."""

    def integer_literal(self, value: int) -> Type:
        return self.INT

    def unary(self, function: str, a: Type) -> Type:
        """The type in which a row of the scalar table is applied, for Python's operator."""
        return a.holding(self.INT) if a.weak and a.dtype is BOOL else a

    def binary(self, function: str, a: Type, b: Type) -> Type:
        common = promote(a, b)
        if function == "div" and not common.dtype.is_float:
            return Type(F64, common.weak, common.width)
        if common.dtype is not BOOL or function in BITWISE:
            return common
        if common.weak:
            return common.holding(self.INT)
        return common if function in ("add", "mul", "sub") else common._replace(dtype=I8)

    def to_int(self, a: Type) -> Type:
        """The type of `int(a)`."""
        return a.holding(self.INT)

    def to_float(self, a: Type) -> Type:
        """The type of `float(a)`."""
        return a.holding(self.FLOAT)


class NumbaRules(NumpyRules):
    """Python's numbers are int64 and float64, and operators widen all integers to 64 bits."""

    BOOL, INT, FLOAT = Type(BOOL), Type(I64), Type(F64)
    wraps_indices = True
    floor_is_float = True
    extremes_skip_nan = True

    def integer_literal(self, value: int) -> Type:
        return Type(U64) if value >= 1 << 63 else self.INT

    def unary(self, function: str, a: Type) -> Type:
        if a.dtype.is_float or function == "abs" or (function == "not" and a.dtype is BOOL):
            return a
        return a._replace(dtype=U64 if a.dtype.kind == "uint" else I64)

    def binary(self, function: str, a: Type, b: Type) -> Type:
        common, x, y = promote(a, b), a.dtype, b.dtype
        if function == "pow" and x is F32 and not y.is_float:
            dtype = F32
        elif x.is_float or y.is_float:
            is_u16_with_f32 = {x.name, y.name} == {"u16", "f32"}  # Here alone numba is not NumPy.
            dtype = F64 if is_u16_with_f32 else common.dtype
        elif function == "div":
            dtype = F64
        elif function in BITWISE and common.dtype is BOOL:
            dtype = BOOL
        elif function == "pow" and (x, y) == (BOOL, I32):
            dtype = F32
        else:
            is_unsigned = x.kind == "uint" and (y.kind == "uint" or function in ("shl", "shr"))
            dtype = U64 if is_unsigned else I64
        return Type(dtype, False, common.width)

    def to_int(self, a: Type) -> Type:
        return a if a.dtype.is_integer else super().to_int(a)

    def to_float(self, a: Type) -> Type:
        return a if a.dtype.is_float else super().to_float(a)


RULES = {"numpy": NumpyRules(), "numba": NumbaRules()}
