"""Persistent state as a safetensors file. `docs/graphs.md` has the format."""

import json
import os
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubelet.core.errors import ArgumentError, Error
from cubelet.dialects.graph import Symbols, Variable
from cubelet.dialects.graph.variables import Contents
from cubelet.frontends.graph import files
from cubelet.frontends.graph.files import FormatError, require
from cubelet.frontends.graph.weights import as_values

FORMAT, VERSION = "cubelet.graph.state", "1"


def _declarations(symbols: Symbols) -> dict[str, Any]:
    return {
        each.name: {
            "dtype": each.element.name,
            "shape": list(symbols.static_shape(each)),
            "table": each.table_rank,
            "auto_dim": len(each.auto_dim),
        }
        for each in symbols.of_kind("persistent")
    }


def _checksum(tensors: Mapping[str, NDArray[Any]]) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(files.bytes_of(tensors[name]).data, checksum)
    return f"{checksum:08x}"


def save_state(
    path: str | os.PathLike[str], symbols: Symbols, state: Mapping[str, Contents]
) -> None:
    tensors: dict[str, NDArray[Any]] = {}
    for name, (extents, indices, entries) in state.items():
        tensors[f"{name}/extents"] = np.array(extents, np.int64)
        tensors[f"{name}/indices"], tensors[f"{name}/entries"] = indices, entries
    texts = {"format": FORMAT, "version": VERSION, "crc32": _checksum(tensors)}
    files.write_safetensors(
        path, tensors, texts | {"variables": json.dumps(_declarations(symbols))}
    )


def read_state(path: str | os.PathLike[str], symbols: Symbols) -> dict[str, Contents]:
    data = files.map_file(path)
    try:
        tensors, _, texts = files.read_safetensors(data)
        require(texts.get("format") == FORMAT, "it holds no saved state")
        version = texts.get("version")
        require(version == VERSION, f"it has version {version}, but only {VERSION} can be read")
        is_whole = all(isinstance(x, np.ndarray) for x in tensors.values())
        require(is_whole and texts.get("crc32") == _checksum(tensors), "it is damaged")
        _compare(texts.get("variables", ""), _declarations(symbols))
        return {
            each.name: _contents(tensors, each, symbols.static_shape(each))
            for each in symbols.of_kind("persistent")
        }
    except (FormatError, ArgumentError) as error:
        raise Error(f"cannot restore the state in {os.fspath(path)}: {error}") from None


def _compare(text: str, declared: dict[str, Any]) -> None:
    try:
        saved = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise FormatError("it does not describe its variables") from None
    for name in saved | declared:
        require(name in saved, f"it lacks '{name}'")
        require(name in declared, f"the graph has no persistent '{name}'")
        require(isinstance(saved[name], dict), f"it does not describe '{name}'")
        for key, wanted in declared[name].items():
            given = saved[name].get(key)
            require(given == wanted, f"'{name}' has {key} {given}, but {wanted} in the graph")


def _contents(tensors: Mapping[str, Any], variable: Variable, shape: tuple[int, ...]) -> Contents:
    name, rank = variable.name, variable.table_rank
    keys = [f"{name}/{part}" for part in Contents._fields]
    require(all(key in tensors for key in keys), f"it lacks part of '{name}'")
    extents, indices, entries = (tensors[key] for key in keys)
    entries = as_values(entries, variable.element, name)
    is_valid = (
        extents.dtype == indices.dtype == np.int64
        and (extents.shape, entries.ndim) == ((rank,), 1 + len(shape))
        and indices.shape == (len(entries), rank)
        and (rank or len(entries) == 1)
        and (extents >= 0).all()
        and ((indices >= 0) & (indices < extents)).all()
        and (not rank or len(np.unique(indices, axis=0)) == len(indices))
    )
    require(is_valid, f"the extents, indices and entries of '{name}' do not agree")
    growth = [new - old for new, old in zip(entries.shape[1:], shape, strict=True)]
    is_valid = min(growth, default=0) >= 0 and not any(growth[len(variable.auto_dim) :])
    require(is_valid, f"'{name}' cannot have the shape {list(entries.shape[1:])}")
    for place, (index, count) in enumerate(
        zip(variable.indices, [*extents, *growth], strict=False)
    ):
        fixed = variable.fixed.get(index, count)
        is_allowed = count == fixed if place < rank else count <= fixed
        require(is_allowed, f"{index} of '{name}' is {count}, but is fixed at {fixed}")
    return Contents(tuple(extents.tolist()), indices, entries)
