"""The operations of `ssa` as graphs spell them, with names and text where `ssa` has dimensions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.ir import SSAValue
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects import ssa
from cubelet.dialects.graph.attributes import Access
from cubelet.dialects.graph.elements import Element, element_of
from cubelet.dialects.graph.syntax import expect
from cubelet.dialects.ssa import signatures
from cubelet.dialects.ssa.parameters import parse_indices, substitute, symbols_in
from cubelet.dialects.ssa.types import parse_dim

_WORDS = frozenset({"kind"})
"""The parameters whose strings are no expressions."""
_LISTS = frozenset({"axes", "shape", "sizes", "low", "high", "strides", "dilations", "at"})


def _expression(text: str) -> Dim:
    try:
        parser = Parser(Context(), text)
        dim = parse_dim(parser)
        is_whole = not text[parser.pos :].strip()
    except ParseError:
        raise VerifyException(f"{text!r} is no expression of integers and names") from None
    expect(is_whole, f"{text!r} is no expression of integers and names")
    return dim


def _dim(value: Any) -> Any:
    if isinstance(value, Access):
        return dims.symbol(value.name)
    return _expression(value) if isinstance(value, str) else value


def _expressions(options: Mapping[str, Any]) -> dict[str, Any]:
    found = dict(options)
    for name, value in options.items():
        if type(value) is tuple:
            found[name] = tuple(map(_dim, value))
        elif name not in _WORDS:
            found[name] = (_dim(value),) if name in _LISTS else _dim(value)
    return found


def names_in(options: Mapping[str, Any]) -> list[str]:
    """The sizes, loop indices and variables that the parameters mention."""
    parts = _expressions(options)
    names = symbols_in(tuple(parts.values()))
    return sorted(name for name in names if "at" not in parts or dims.is_symbol_name(name))


def _parameters(
    b: ssa.Builder,
    operands: Sequence[SSAValue],
    options: Mapping[str, Any],
    names: Mapping[str, Dim],
) -> dict[str, Any]:
    found = _expressions(options)
    if "at" in found and operands:
        rank = len(found.get("shape", b.shape(operands[-1])))
        try:
            found["at"] = parse_indices(Parser(Context(), ""), found["at"], rank)
        except ParseError as error:
            raise VerifyException(error.msg) from None
    for name, value in found.items():
        if isinstance(value, Element):
            found[name] = value.dtype
        elif name == "alpha" and type(value) is int:
            found[name] = float(value)
        else:
            found[name] = substitute(value, names)
    if (shape := found.get("shape", ())).count(-1) == 1 and operands:
        rest = dims.floor_div(b.spec(operands[0]).size, -dims.product(shape))
        found["shape"] = tuple(rest if extent == -1 else extent for extent in shape)
    return found


def apply_function(
    b: ssa.Builder,
    function: str,
    operands: Sequence[SSAValue],
    options: Mapping[str, Any],
    resolve: Callable[[str], Dim],
) -> SSAValue:
    """Add the function to `b`. `resolve` gives the value of a name, and one extent may be -1."""
    parameters = _parameters(
        b, operands, options, {name: resolve(name) for name in names_in(options)}
    )
    if function in SCALAR_OPS and not parameters:
        expect(operands, f"'{function}' needs operands")
        return b.compute(function, *operands)
    signatures.infer(function, [b.spec(x) for x in operands], parameters)
    return b.apply(function, *operands, **parameters)


def typed_operands(function: str, operands: Sequence[Element | float]) -> list[Element]:
    """The dtypes of the operands, where a literal has that of the first variable."""
    is_selection = function == "where" and any(isinstance(x, Element) for x in operands[1:])
    elements = [x for x in operands[is_selection:] if isinstance(x, Element)]
    return [x if isinstance(x, Element) else elements[0] for x in operands]


def function_element(
    result: SSAValue, operands: Sequence[Element], options: Mapping[str, Any]
) -> Element:
    """A result is packed if `to` is, or if an operand is that has its values in the same dtype."""
    dtype = ssa.spec_of(result).dtype
    return options.get("to") or next((x for x in operands if x.dtype is dtype), element_of(dtype))
