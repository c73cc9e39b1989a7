"""The 47 operations of graphs: what each takes and gives. See `docs/graph-operations.md`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cubelet.dialects.graph.attributes import Access, Operand
from cubelet.dialects.graph.elements import ELEMENTS, Element, element_of
from cubelet.dialects.graph.syntax import expect
from cubelet.dialects.ssa.signatures import parameter_names

ROUNDING_MODES = ("trunc", "floor", "ceil", "nearest")
REQUIRED = ...

_FLOATS = frozenset({"float"})
_INTEGERS = frozenset({"int", "uint"})
_SIGNED = _FLOATS | {"int"}
_NUMBERS = _FLOATS | _INTEGERS
_BITS = _INTEGERS | {"bool", "bitset"}
_ANY = _NUMBERS | _BITS


class Signature(NamedTuple):
    arity: int
    kinds: frozenset[str]
    defaults: Mapping[str, Any] = {}
    """For each attribute, its default: None if it has no value then, or `REQUIRED`."""
    result: str | None = None
    """The dtype of the result, if it is not that of the operands or of an attribute."""
    broadcasts: bool = False
    in_place: bool = True


def _each(names: str, *fields: Any, **options: Any) -> dict[str, Signature]:
    return dict.fromkeys(names.split(), Signature(*fields, **options))


_ACC, _MASK = {"acc": None}, {"div_by_zero_mask": None}
_AXES = {"axes": REQUIRED, "keepdims": False}
_AXIS = {"axis": REQUIRED, "keepdims": False, "select_first": True}
_CAST = {"to": REQUIRED, "rounding_mode": "trunc", "saturate": True}

SIGNATURES = {
    **_each("add mul matmul", 2, _ANY, _ACC, broadcasts=True),
    **_each("sub", 2, _ANY - {"bool"}, _ACC, broadcasts=True),
    **_each("abs", 1, _SIGNED, _ACC),
    **_each("neg", 1, _SIGNED),
    **_each("div", 2, _NUMBERS, _MASK, broadcasts=True),
    **_each("recip", 1, _FLOATS, _MASK),
    **_each("floor_div", 2, _INTEGERS, _MASK, broadcasts=True),
    **_each("rem", 2, _INTEGERS, broadcasts=True),
    **_each("fma", 3, _FLOATS),
    **_each("min max", 2, _NUMBERS),
    **_each("relu", 1, _NUMBERS, {"alpha": 0, "clamp_max": None}),
    **_each("clamp", 1, _NUMBERS, {"min": None, "max": None}),
    **_each("fill", 1, _ANY, {"value": REQUIRED}),
    **_each("floor ceil trunc round", 1, _FLOATS),
    **_each("sign", 1, _NUMBERS, result="i8", in_place=False),
    **_each("and or xor", 2, _BITS),
    **_each("not", 1, _BITS),
    **_each("shl shr", 1, _BITS - {"bool"}, {"bits": REQUIRED}),
    **_each("popcount", 1, _BITS - {"bool"}, result="u8", in_place=False),
    **_each("eq ne", 2, _ANY, result="bool", in_place=False),
    **_each("lt le gt ge", 2, _NUMBERS, result="bool", in_place=False),
    **_each("is_nan is_inf is_neg is_finite", 1, _NUMBERS, result="bool", in_place=False),
    **_each("filter", 3, _ANY, in_place=False),
    **_each("sum_axis mean_axis prod_axis", 1, _NUMBERS, _AXES | _ACC, in_place=False),
    **_each("max_axis min_axis", 1, _NUMBERS, _AXES, in_place=False),
    **_each("argmax_axis argmin_axis", 1, _NUMBERS, _AXIS, result="i64", in_place=False),
    **_each("cast", 1, _NUMBERS, _CAST, in_place=False),
}

RUN_TIME_ATTRIBUTES = frozenset(
    {"alpha", "clamp_max", "min", "max", "value", "div_by_zero_mask", "bits"}
)
"""Those that may be a scalar variable."""
BOUNDS = frozenset({"clamp_max", "min", "max"})
"""Those that may lie outside an integer type, and then stand for its nearest value."""

_Test = tuple[str, Callable[[Any], bool]]
_NUMBER: _Test = "a number or a scalar variable", lambda x: isinstance(x, Access | int | float)
_TRUTH: _Test = "true or false", lambda x: isinstance(x, bool)
_DTYPE: _Test = "a dtype", lambda x: isinstance(x, Element)
_ATTRIBUTES: dict[str, _Test] = {
    **dict.fromkeys(RUN_TIME_ATTRIBUTES, _NUMBER),
    **dict.fromkeys(("keepdims", "select_first", "saturate"), _TRUTH),
    **dict.fromkeys(("acc", "to"), _DTYPE),
    "bits": ("a count", lambda x: isinstance(x, Access) or (type(x) is int and x >= 0)),
    "axis": ("an integer", lambda x: type(x) is int),
    "axes": (
        "a list of one or more integers",
        lambda x: type(x) is tuple and {type(each) for each in x} == {int},
    ),
    "rounding_mode": (f"one of {', '.join(ROUNDING_MODES)}", lambda x: x in ROUNDING_MODES),
}


def ssa_function(operation: str) -> str | None:
    """The function of `ssa.compute` that an operation is, unless it is one of the 47."""
    return None if operation in SIGNATURES else operation.removeprefix("ssa.")


def verify_form(
    operation: str, inputs: Sequence[Operand], options: Mapping[str, Any], output: str
) -> None:
    """What can be checked without the types. Any attribute may still be a name to look up."""
    function = ssa_function(operation)
    known = parameter_names(function) if function is not None else SIGNATURES[operation].defaults
    for name in options:
        choice = f"; it has {', '.join(known)}" if known else ""
        expect(name in known, f"'{operation}' has no attribute '{name}'{choice}")
    has_variable = not inputs or any(isinstance(x, Access) for x in inputs)
    expect(has_variable, "at least one operand must be a variable")
    if function is not None:
        return
    signature = SIGNATURES[operation]
    operands = f"{signature.arity} operand{'s' * (signature.arity > 1)}"
    expect(len(inputs) == signature.arity, f"'{operation}' takes {operands}, not {len(inputs)}")
    for name, default in signature.defaults.items():
        expect(default is not REQUIRED or name in options, f"'{operation}' needs '{name}'")
    _verify_attributes({k: v for k, v in options.items() if not isinstance(v, Access)})
    if Access(output) in inputs:
        expect(signature.in_place, f"'{operation}' cannot write to its own operand")
        expect("acc" not in options, "with acc, it cannot write to its own operand")


def _verify_attributes(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        wanted, test = _ATTRIBUTES[name]
        expect(test(value), f"the attribute '{name}' must be {wanted}")


def _is_wider(wide: Element, narrow: Element) -> bool:
    return wide.is_integer and wide.kind == narrow.kind and wide.bits > narrow.bits


def result_element(
    operation: str, operands: Sequence[Element | float], options: Mapping[str, Any]
) -> Element:
    """The dtype of one of the 47 operations, given the operands' dtypes or literal values."""
    signature = SIGNATURES[operation]
    element, *others = dict.fromkeys(x for x in operands if isinstance(x, Element))
    expect(
        not others, f"the operands must have one dtype, not {element} and {others and others[0]}"
    )
    expect(element.kind in signature.kinds, f"'{operation}' is not defined on {element}")
    _verify_attributes(options)
    verify_literals([x for x in operands if not isinstance(x, Element)], element)
    for name in options.keys() & RUN_TIME_ATTRIBUTES - {"bits"}:
        if not isinstance(value := options[name], Access):
            least, greatest = element.dtype.extremes
            is_beyond = name in BOUNDS and (value < least or value > greatest)
            # For a packed type, an attribute need only fit a byte, and then wraps.
            verify_literals([] if is_beyond else [value], element_of(element.dtype))
    if (acc := options.get("acc")) is not None:
        expect(
            _is_wider(acc, element), f"acc must be a wider integer of the same sign as {element}"
        )
    if (to := options.get("to")) is not None:
        is_plain = element.dtype.is_float and to.is_integer and not to.is_packed
        is_valid = to.dtype.is_float or is_plain or _is_wider(to, element)
        expect(is_valid, f"'cast' does not turn {element} into {to}, though 'ssa.cast' does")
    return acc or to or ELEMENTS.get(signature.result or "", element)


def verify_literals(numbers: Sequence[float], element: Element) -> None:
    for number in numbers:
        is_held = element.holds(number) and (isinstance(number, float) or abs(number) < 1 << 64)
        expect(is_held, f"{number} is not a value of {element}")
