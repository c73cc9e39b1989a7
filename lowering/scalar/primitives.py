"""The scalar operations that are a few LLVM instructions, and never trap or give poison.

A template is lines of LLVM IR, of which the last gives the result. In it, `$x`, `$y` and `$z` are
the operands, and `%a` to `%h` are temporaries. `$T` is the last operand's type, `$R` the result's,
`$B` a mask's, `$I` the integer of `$T`'s size and `$W` that of twice the size. `$zero`, `$one`,
`$ones`, `$infinity` and `$top` (the number of the highest bit) are constants of type `$T`, and
`$half` is half the bits of `$W`.
"""

import re
from collections.abc import Sequence
from functools import cache

from cubelet.core.dtypes import BOOL, F16, F32, F64, I32, DType, integer
from cubelet.core.errors import CompileError
from cubelet.core.target import Target
from cubelet.dialects import simd
from cubelet.dialects.locations import source_of
from cubelet.dialects.types import dtype_of, item_of
from cubelet.lowering.llvm.types import llvm_constant, llvm_type, vector_of
from cubelet.lowering.scalar.rules import is_narrow_float

_COPY = "bitcast $T $x to $R"
# Without the hint, LLVM would make a branch of a choice between scalars that come from memory.
_WHERE = "select $B $x, $T $y, $T $z, !unpredictable !{{}}"
_ANY = {"copy": _COPY, "bitcast": _COPY, "where": _WHERE}


def _intrinsic(name: str, operands: str = "$T $x") -> str:
    return f"call $T @llvm.{name}({operands})"


def _extreme(comparison: str, unordered: str) -> str:
    """The first two lines are x86's `minps` or `maxps`, which give y if either is NaN."""
    return f"""%a = fcmp {comparison} $T $x, $y
        %b = select $B %a, $T $x, $T $y
        %c = fcmp uno $T {unordered}, $zero
        select $B %c, $T $x, $T %b"""


_FLOAT = {
    **{name: f"f{name} $T $x, $y" for name in ("add", "sub", "mul", "div")},
    **{name: f"fcmp o{name} $T $x, $y" for name in ("eq", "lt", "le", "gt", "ge")},
    **{name: _intrinsic(name) for name in ("floor", "ceil", "trunc", "sqrt")},
    "ne": "fcmp une $T $x, $y",
    "neg": "fneg $T $x",
    "abs": _intrinsic("fabs"),
    "round_even": _intrinsic("roundeven"),
    "copysign": _intrinsic("copysign", "$T $x, $T $y"),
    "is_nan": "fcmp uno $T $x, $zero",
    "is_inf": f"%a = {_intrinsic('fabs')}\nfcmp oeq $T %a, $infinity",
    "is_finite": f"%a = {_intrinsic('fabs')}\nfcmp olt $T %a, $infinity",
    "sign_bit": "%a = bitcast $T $x to $I\nicmp slt $I %a, zeroinitializer",
    "min": _extreme("olt", "$x"),
    "max": _extreme("ogt", "$x"),
    "fmin": _extreme("olt", "$y"),
    "fmax": _extreme("ogt", "$y"),
    "mul_add": _intrinsic("fma", "$T $x, $T $y, $T $z"),
}
_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "mul_add"})
_UNFUSED_MUL_ADD = "%a = fmul $T $x, $y\nfadd $T %a, $z"


def _integer(sign: str, extend: str) -> dict[str, str]:
    return {
        **{name: f"{name} $T $x, $y" for name in ("add", "sub", "mul", "and", "or", "xor")},
        **{name: f"icmp {name} $T $x, $y" for name in ("eq", "ne")},
        **{name: f"icmp {sign}{name} $T $x, $y" for name in ("lt", "le", "gt", "ge")},
        **{name: _intrinsic(sign + name, "$T $x, $T $y") for name in ("min", "max")},
        "neg": "sub $T $zero, $x",
        "not": "xor $T $x, $ones",
        "popcount": _intrinsic("ctpop"),
        "leading_zeros": _intrinsic("ctlz", "$T $x, i1 false"),
        "trailing_zeros": _intrinsic("cttz", "$T $x, i1 false"),
        "reverse_bits": _intrinsic("bitreverse"),
        "shl": _shift_out("shl"),
        "mul_high": f"""%a = {extend} $T $x to $W
            %b = {extend} $T $y to $W
            %c = mul $W %a, %b
            %d = lshr $W %c, $half
            trunc $W %d to $T""",
    }


def _shift_out(instruction: str) -> str:
    """Poison in the operand that a `select` does not choose does no harm."""
    return f"""%a = {instruction} $T $x, $y
        %b = icmp ule $T $y, $top
        select $B %b, $T %a, $T $zero"""


# The guards of a division vanish if its divisor is a constant.
_SIGNED = {
    **_integer("s", "sext"),
    "abs": _intrinsic("abs", "$T $x, i1 false"),
    "shr": f"%a = {_intrinsic('umin', '$T $y, $T $top')}\nashr $T $x, %a",
    "div": """%a = add $T $y, $one
        %b = icmp ule $T %a, $one
        %c = select $B %b, $T $one, $T $y
        %d = sdiv $T $x, %c
        %e = mul $T $x, $y
        select $B %b, $T %e, $T %d""",
    "rem": """%a = add $T $y, $one
        %b = icmp ule $T %a, $one
        %c = select $B %b, $T $one, $T $y
        srem $T $x, %c""",
}
_UNSIGNED = {
    **_integer("u", "zext"),
    "abs": _COPY,
    "shr": _shift_out("lshr"),
    "div": f"""%a = {_intrinsic("umax", "$T $y, $T $one")}
        %b = udiv $T $x, %a
        %c = icmp eq $T $y, $zero
        select $B %c, $T $zero, $T %b""",
    "rem": f"%a = {_intrinsic('umax', '$T $y, $T $one')}\nurem $T $x, %a",
}
_TEMPLATES = {"float": _FLOAT, "int": _SIGNED, "uint": _UNSIGNED, "bool": _UNSIGNED}


def emit_primitive(op: simd.ComputeOp, operands: Sequence[str], result: str, target: Target) -> str:
    """Lines of LLVM IR that define the name `result`, from operands written without types."""
    function, (dtype, width) = op.function_name.data, item_of(op.operands[-1])
    text = _instantiate(function, dtype, dtype_of(op.result), width, target)
    if text is None:
        message = f"'{function}' on {dtype} is not an instruction of {target.cpu}"
        raise CompileError(message, source_of(op), "Run the pass simd-expand-math first.")
    if _needs_fence(op):
        type = llvm_type(dtype_of(op.result), width)
        fence = f"{result} = call {type} @llvm.arithmetic.fence({type} {result}.wide)"
        return f"{text.format(f'{result}.wide', *operands)}\n{fence}"
    return text.format(result, *operands)


def _needs_fence(op: simd.ComputeOp) -> bool:
    """LLVM narrows a choice between a widened float and zero, and may then pick the other zero."""
    if op.function_name.data != "cast":
        return False
    types = dtype_of(op.operands[0]), dtype_of(op.result)
    users = (use.operation for use in op.result.uses)
    is_only_arithmetic = all(
        isinstance(user, simd.ComputeOp) and user.function_name.data in _ARITHMETIC
        for user in users
    )
    return types == (F16, F32) or (types == (F32, F64) and not is_only_arithmetic)


@cache
def _instantiate(
    function: str, dtype: DType, result: DType, width: int | None, target: Target
) -> str | None:
    """A format string of the result's name and the operands."""
    if (template := _find_template(function, dtype, result, width, target)) is None:
        return None
    *steps, last = (line.strip() for line in template.splitlines())
    text = re.sub(r"%([a-h])\b", r"{0}.\1", "\n".join([*steps, f"{{0}} = {last}"]))
    return re.sub(r"\$(\w+)", lambda found: _field(found[1], dtype, result, width), text)


def _field(name: str, dtype: DType, result: DType, width: int | None) -> str:
    if name in "xyz":
        return f"{{{'xyz'.index(name) + 1}}}"
    if name in "TRBI":
        types = {"T": dtype, "R": result, "B": BOOL, "I": integer(dtype.size)}
        return llvm_type(types[name], width)
    if name == "W":
        return vector_of(f"i{2 * dtype.bits}", width)
    if name == "half":
        return f"splat (i{2 * dtype.bits} {dtype.bits})" if width else str(dtype.bits)
    if name == "infinity":
        return llvm_constant(float("inf"), dtype, width)
    numbers = {"zero": 0, "one": 1, "ones": dtype.wrap(-1), "top": dtype.bits - 1}
    return llvm_constant(numbers[name], dtype, width)


def _find_template(
    function: str, dtype: DType, result: DType, width: int | None, target: Target
) -> str | None:
    if function == "cast":
        return _cast(dtype, result, width, target)
    if function in _ANY or is_narrow_float(dtype):
        return _ANY.get(function)
    if function == "mul_add" and not target.has_fma:
        return _UNFUSED_MUL_ADD
    return _TEMPLATES[dtype.kind].get(function)


def _cast(source: DType, result: DType, width: int | None, target: Target) -> str | None:
    if source is result:
        return _COPY
    if {source, result} == {F16, F32} and target.has_f16_casts:
        half = vector_of("half", width)
        if source is F16:
            return f"%a = bitcast $T $x to {half}\nfpext {half} %a to $R"
        return f"%a = fptrunc $T $x to {half}\nbitcast {half} %a to $R"
    if is_narrow_float(source) or is_narrow_float(result):
        return None
    if result is BOOL:
        return f"{'fcmp une' if source.is_float else 'icmp ne'} $T $x, $zero"
    if source.is_float and result.is_integer:
        return _saturating_cast(source, result, width, target)
    if source.is_float:
        instruction = "fpext" if source is F32 else "fptrunc"
    elif result.is_float:
        instruction = "sitofp" if source.kind == "int" else "uitofp"
    elif result.bits > source.bits:
        instruction = "sext" if source.kind == "int" else "zext"
    else:
        instruction = "trunc" if result.bits < source.bits else "bitcast"
    return f"{instruction} $T $x to $R"


def _saturating_cast(source: DType, result: DType, width: int | None, target: Target) -> str:
    whole = result if result.size >= 4 else I32
    type, instruction = llvm_type(whole, width), "fptosi" if whole.kind == "int" else "fptoui"
    finish = f"{'bitcast' if whole is result else 'trunc'} {type} %h to $R"
    if target.architecture == "aarch64":
        return f"%h = call {type} @llvm.{instruction}.sat($T $x)\n{finish}"
    # On x86, LLVM would take the saturating intrinsic apart lane by lane.
    least, greatest = whole.limits
    low, high = (llvm_constant(float(limit), source, width) for limit in (least, greatest + 1))
    return f"""%a = fcmp ogt $T $x, {low}
        %b = select $B %a, $T $x, $T {low}
        %c = {instruction} $T %b to {type}
        %d = fcmp oge $T $x, {high}
        %e = select $B %d, {type} {llvm_constant(greatest, whole, width)}, {type} %c
        %f = fcmp ord $T $x, $zero
        %h = select $B %f, {type} %e, {type} zeroinitializer
        {finish}"""
