"""The table of converters.

A converter takes a node's inputs in order, with None for an omitted one, and its attributes by
keyword, with the schema's defaults filled in. If it has the parameter `node`, it gets a `Node`.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple, TypeAlias, TypeVar

from cubelet.core.errors import CompileError
from cubelet.frontends.onnx.builder import ModelBuilder
from cubelet.frontends.onnx.tensor import Tensor

Value: TypeAlias = Tensor | list[Tensor] | None
"""A tensor, a sequence, or an optional that is empty."""
Converter = Callable[..., Any]
"""Gives a value, or a tuple of them. Those beyond the node's outputs are dropped."""
T = TypeVar("T")
ConverterT = TypeVar("ConverterT", bound=Converter)

NEWEST_OPSETS = {"": 29, "ai.onnx.ml": 5, "ai.onnx.preview": 1, "ai.onnx.preview.training": 1}
"""An operator that changes after these may have a meaning that its converter does not know."""
OLDEST_OPSET = 7


class Node(NamedTuple):
    b: ModelBuilder
    opset: int
    outputs: int


class Subgraph(NamedTuple):
    """A graph attribute. It sees the values around its node."""

    build: Callable[[Sequence[Value]], list[Value]]


class Row(NamedTuple):
    convert: Converter
    signature: inspect.Signature


CONVERTERS: dict[tuple[str, str], Row] = {}
"""By domain and name."""


def operator(
    *names: str, domain: str = "", wide: bool = False
) -> Callable[[ConverterT], ConverterT]:
    """With `wide`, floats narrower than f32 are computed in f32, and rounded once."""

    def register(convert: ConverterT) -> ConverterT:
        row = Row(_widened(convert) if wide else convert, inspect.signature(convert))
        CONVERTERS.update(((domain, name), row) for name in names)
        return convert

    return register


def choose(attribute: str, given: str, /, **meanings: T) -> T:
    """What the value of an attribute stands for."""
    if given not in meanings:
        allowed = ", ".join(meanings)
        raise CompileError(f"its attribute '{attribute}' must be one of {allowed}, not '{given}'")
    return meanings[given]


def _widened(convert: Converter) -> Converter:
    @wraps(convert)
    def widened(x: Tensor, *others: Tensor | None, **attributes: Any) -> Any:
        results = convert(x.widen(), *(y and y.widen() for y in others), **attributes)
        results = results if isinstance(results, tuple) else (results,)
        return tuple(y.cast(x.dtype) if y.dtype.is_float else y for y in results)

    return widened
