"""Arguments as a command line spells them, and results as text."""

import ast
import math
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubelet.core import references
from cubelet.core.abi import Entry, Parameter
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import BOOL, DType, from_numpy
from cubelet.core.errors import Error

_FILLED = re.compile(r"(zeros|ones|arange|random)(?::(\d+(?:x\d+)*))?")
_SPELLINGS = "Write a number, a list such as [1,2,3], a .npy file, or zeros, ones, arange or random"
_MAX_PRINTED = 10_000
_RANDOM_INTEGERS = 8


def dtype_and_shape(type: DType | ArraySpec) -> tuple[DType, tuple[int | None, ...]]:
    if isinstance(type, DType):
        return type, ()
    return type.dtype, type.shape + ((type.item_width,) if type.item_width else ())


def assign(entry: Entry, words: Sequence[str]) -> dict[str, str]:
    """Match `NAME=VALUE` words with parameters. Bare values fill the others in order."""
    names, given, bare = [parameter.name for parameter in entry.parameters], {}, []
    signature = f"{entry.name}({', '.join(names)})"
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or (name not in names and not name.isidentifier()):
            bare.append(word)
        elif name in given or name not in names:
            raise Error(f"{signature} has no parameter '{name}' left to fill")
        else:
            given[name] = text
    free = [name for name in names if name not in given]
    if len(bare) > len(free):
        raise Error(f"{signature} takes {len(names)} arguments, not {len(words)}")
    return given | dict(zip(free, bare, strict=False))


def read_arguments(entry: Entry, words: Sequence[str], seed: int) -> list[Any]:
    """A value for each parameter."""
    given, rng = assign(entry, words), np.random.default_rng(seed)
    if missing := [name for name, _ in entry.parameters if name not in given]:
        example = f"Give each as NAME=VALUE, such as {missing[0]}=[1,2,3] or {missing[0]}=zeros:8."
        raise Error(f"{entry.name} needs a value for {', '.join(missing)}", remedy=example)
    return [read_value(each, given[each.name], rng) for each in entry.parameters]


def read_value(parameter: Parameter, text: str, rng: np.random.Generator) -> Any:
    dtype, shape = dtype_and_shape(parameter.type)
    try:
        if filled := _FILLED.fullmatch(text):
            extents = tuple(map(int, filled[2].split("x"))) if filled[2] else shape
            if None in extents:
                raise ValueError(f"its shape is not fixed, so give one, as in {text}:2x3")
            array = _fill(filled[1], dtype, extents, rng)
        elif text.endswith(".npy"):
            array = _load(text, dtype)
        else:
            array = _from_literal(text, dtype)
    except (ValueError, MemoryError, OSError, EOFError, RecursionError) as error:
        reason = f"{text}: {error.strerror}" if isinstance(error, OSError) else error
        raise Error(f"bad value for '{parameter.name}': {reason}") from None
    return array[()] if isinstance(parameter.type, DType) and array.ndim == 0 else array


def _fill(kind: str, dtype: DType, shape: Any, rng: np.random.Generator) -> NDArray[Any]:
    if kind == "arange":
        numbers = np.arange(math.prod(shape)).reshape(shape)
    elif kind != "random":
        return np.full(shape, kind == "ones", dtype.numpy)
    elif dtype.is_float:
        numbers = rng.uniform(0, 1, shape)
    else:
        numbers = rng.integers(0, 2 if dtype is BOOL else _RANDOM_INTEGERS, shape)
    return np.array(references.cast(np.asarray(numbers), dtype))


def _load(path: str, dtype: DType) -> NDArray[Any]:
    with open(path, "rb") as file:
        array = np.lib.format.read_array(file)
    if array.dtype.kind == "V" and array.dtype.itemsize == dtype.size and not array.dtype.names:
        return array.view(dtype.numpy)  # NumPy saves bf16 and f8 as bare bytes.
    if from_numpy(array.dtype) is not dtype:
        raise ValueError(f"{path} holds {array.dtype.name}, not {dtype.numpy_name}")
    return array.astype(dtype.numpy, order="C", copy=False)


class _NamedNumbers(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        numbers = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}
        return ast.Constant(numbers[node.id]) if node.id in numbers else node


def _from_literal(text: str, dtype: DType) -> NDArray[Any]:
    try:
        tree = _NamedNumbers().visit(ast.parse(text.strip(), mode="eval"))
        numbers = np.array(ast.literal_eval(tree), object)
    except (SyntaxError, TypeError, ValueError):
        raise ValueError(f"'{text}'\n{_SPELLINGS}.") from None
    for number in numbers.flat:
        if not isinstance(number, int | float):
            raise ValueError("expected numbers, in lists of equal length")
        if dtype.is_float:
            fits = isinstance(number, float) or abs(number) <= sys.float_info.max
        else:
            fits = isinstance(number, int) and dtype.wrap(number) == number
        if not fits:
            raise ValueError(f"{number} is not a value of {dtype}")
    if not dtype.is_float:
        return numbers.astype(dtype.numpy)
    with np.errstate(over="ignore"):
        return np.array(references.cast(numbers.astype(np.float64), dtype))


def _show_number(number: Any) -> str:
    if isinstance(number, np.bool_):
        return "true" if number else "false"
    is_narrow = number.dtype.kind not in "iu" and number.dtype.itemsize < 4
    return str(np.float32(number) if is_narrow else number)


def show(value: Any) -> str:
    """One line, which `read_value` takes back unless a large array had to be cut short."""
    text = np.array2string(
        np.asarray(value),
        sys.maxsize,
        separator=", ",
        formatter={"all": _show_number},
        threshold=_MAX_PRINTED,
    )
    return " ".join(text.split())


def outcome(entry: Entry, arguments: Sequence[Any], returned: Any) -> dict[str, Any]:
    """The arrays that a run may have written, by their names, and then its results."""
    found = {
        name: value
        for (name, type), value in zip(entry.parameters, arguments, strict=True)
        if isinstance(type, ArraySpec) and type.space == "output"
    }
    results = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    for position, value in enumerate(results):
        name = "result" if len(results) == 1 else f"result{position}"
        while name in found:
            name += "_"
        found[name] = value
    return found
