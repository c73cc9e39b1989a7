"""Binds a graph to its weights and sizes, which checks names, dtypes and shapes."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from numbers import Integral
from string import Formatter
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from cubelet.core.errors import ArgumentError, Error
from cubelet.dialects import graph
from cubelet.dialects.graph import Access, Element, Symbols, Variable, error_at
from cubelet.dialects.graph.signatures import RUN_TIME_ATTRIBUTES, SIGNATURES
from cubelet.dialects.graph.structure import extent_value, size_name
from cubelet.frontends.graph import files, oinf
from cubelet.frontends.graph.files import Archive, Declared, Packed, Unreadable
from cubelet.runtime.arrays import as_array

Weights: TypeAlias = Mapping[str, Any] | str | os.PathLike[str] | None


def open_weights(weights: Weights) -> Archive:
    """A file's format goes by its first bytes."""
    if weights is None or isinstance(weights, Mapping):
        texts = {key: x for key, x in (weights or {}).items() if isinstance(x, str)}
        return Archive(weights or {}, texts=texts)
    if not isinstance(weights, str | os.PathLike):
        raise ArgumentError(f"weights must be a mapping or a path, not {type(weights).__name__}")
    data, name = files.map_file(weights), os.fspath(weights)
    try:
        if data[:4].tobytes() == oinf.MAGIC[:4] or name.endswith(".oinf"):
            return oinf.read_oinf(data)
        if data[:4].tobytes() == b"PK\3\4" or name.endswith(".npz"):
            return files.read_npz(weights, data)
        return files.read_safetensors(data)
    except files.FormatError as error:
        raise Error(f"cannot read the weights in {name}: {error}") from None


def as_values(value: Any, element: Element, name: str) -> NDArray[Any]:
    """An array of a type's values. Python's numbers are converted, but an array's dtype is not."""
    dtype = element.dtype.numpy
    array = np.asarray(value) if isinstance(value, np.generic) else as_array(value, name)
    if array is None:
        numbers = np.array(value, object)
        for number in numbers.flat:
            is_number = isinstance(number, int | float | np.number | np.bool_)
            if not (is_number and element.holds(cast(float, number))):
                raise ArgumentError(f"'{name}' must hold {element}, but {number!r} is none")
        with np.errstate(over="ignore"):
            return numbers.astype(np.float64 if element.dtype.is_float else dtype).astype(dtype)
    if array.dtype == f"V{dtype.itemsize}" and dtype.kind not in "biu" and dtype.isbuiltin == 2:
        array = array.view(dtype)  # NumPy saves bf16 and f8 as bare bytes.
    if array.dtype.newbyteorder("=") != dtype:
        raise ArgumentError(f"'{name}' must hold {dtype.name}, not {array.dtype.name}")
    if (
        element.is_packed
        and array.size
        and not all(map(element.holds, (int(array.min()), int(array.max()))))
    ):
        least, greatest = element.limits
        raise ArgumentError(f"'{name}' holds {element}, so its values lie in {least} to {greatest}")
    return np.require(np.asarray(array), dtype, ["C", "A"])


def _members(family: Variable, keys: Mapping[str, Any]) -> list[tuple[int, ...]]:
    parts = list(Formatter().parse(family.pattern or ""))
    regex = "".join(re.escape(text) + "([0-9]{1,18})" * bool(field) for text, field, _, _ in parts)
    fields, found = [field for _, field, _, _ in parts if field], list[tuple[int, ...]]()
    for key in keys:
        if isinstance(key, str) and (match := re.fullmatch(regex, key)):
            numbers = dict(zip(fields, map(int, match.groups()), strict=True))
            if family.key_of(member := tuple(numbers[name] for name in family.indices)) == key:
                found.append(member)
    return sorted(found)


def _missing(variable: Variable, key: str, archive: Archive, remedy: str | None = None) -> Error:
    close = get_close_matches(key, [str(name) for name in archive.tensors], 1)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    return error_at(variable.op, f"the weights have no '{key}'{hint}", remedy)


def _keys_of(variable: Variable, archive: Archive) -> Iterator[str]:
    """The weights that a variable takes. Its declaration is made to name them."""
    if variable.pattern is not None:
        members = variable.members or _members(variable, archive.tensors)
        if not members:
            raise _missing(variable, variable.pattern, archive)
        variable.op.update(members=tuple(index for member in members for index in member))
        keys = list(map(variable.key_of, members))
    elif variable.ref is not None or variable.name in archive.tensors:
        keys = [variable.name if variable.ref is None else variable.ref]
    elif variable.kind == "constant" and archive.tensors and variable.op.value("init") is None:
        raise _missing(variable, variable.name, archive, "A constant with no weight needs init.")
    else:
        keys = []
    for key in keys:
        if key not in archive.tensors:
            raise _missing(variable, key, archive)
        yield key


def _stored(
    key: str, given: Any, variable: Variable
) -> tuple[tuple[int, ...], NDArray[Any] | None]:
    """An entry's shape, and the array that compiled code reads, if it has data."""
    element = variable.element
    if isinstance(given, Packed | Declared | Unreadable):
        kind = given.element.name if isinstance(given, Packed) else given.type
        if kind != element.name or isinstance(given, Unreadable):
            raise error_at(variable.op, f"the weight '{key}' must hold {element}, not {kind}")
        return given.shape, given.data if isinstance(given, Packed) else None
    try:
        array = as_values(given, element, key)
    except ArgumentError as error:
        raise error_at(variable.op, f"the weight {error.message}") from None
    if element.is_packed:
        return array.shape, element.pack(array.reshape(-1))
    # Some weights are packed ahead of time, so a later change would reach only the others.
    may_change = array.flags.writeable and (array is given or not array.flags.owndata)
    return array.shape, array.copy() if may_change else array


def _fix_attributes(symbols: Symbols, archive: Archive, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Put in the values of metadata, and of constants where an attribute cannot vary."""
    for node in symbols.program.walk():
        if not isinstance(node, graph.OpOp) or node.operation not in SIGNATURES:
            continue
        options = node.options
        for key, access in node.options.items():
            if not isinstance(access, Access):
                continue
            variable = symbols.variables.get(access.name)
            if variable is None and access.name in archive.texts:
                options[key] = archive.texts[access.name]
            elif variable and variable.kind == "constant" and key not in RUN_TIME_ATTRIBUTES:
                value = arrays[variable.ref].tolist() if variable.ref else variable.init
                options[key] = tuple(value) if isinstance(value, list) else value
        node.update(attrs=tuple(options.items()) or None)


def bind(
    program: graph.ProgramOp, weights: Weights, sizes: Mapping[str, int] | None
) -> dict[str, NDArray[Any]]:
    """Write into `program` which weights it takes, and all sizes. Gives those weights.

    A size comes from `sizes`, else the program, else the file, else the shape of a weight.
    """
    archive, symbols = open_weights(weights), Symbols(program)
    for name, size in (sizes or {}).items():
        if not isinstance(size, Integral) or size < 0:
            raise ArgumentError(f"the size {name} must be a count, not {size!r}")
    known = {**archive.sizes, **symbols.sizes, **{k: int(n) for k, n in (sizes or {}).items()}}
    arrays: dict[str, NDArray[Any]] = {}
    shapes: list[tuple[Variable, str, tuple[int, ...]]] = []
    for variable in (*symbols.of_kind("volatile"), *symbols.of_kind("constant")):
        for key in _keys_of(variable, archive):
            shape, array = _stored(key, archive.tensors[key], variable)
            shapes.append((variable, key, shape))
            if array is None and (variable.ref or variable.pattern):
                raise error_at(variable.op, f"the weight '{key}' has no data")
            if array is not None:
                arrays[key] = array
                variable.op.update(ref=None if variable.pattern else key)
            for extent, size in zip(variable.shape, shape, strict=False):
                if name := size_name(extent):
                    known.setdefault(name, size)
    for variable, key, shape in shapes:
        wanted = [extent_value(extent, known) for extent in variable.shape]
        if len(wanted) != len(shape) or any(
            m not in (None, n) for m, n in zip(wanted, shape, strict=True)
        ):
            shown = str(wanted).replace("None", "?")
            message = f"the weight '{key}' must have the shape {shown}, not {list(shape)}"
            raise error_at(variable.op, message)
    program.update(sizes=tuple(known.items()) or None)
    _fix_attributes(Symbols(program), archive, arrays)
    return arrays
