"""Indexing arrays of any element: numbers, complex numbers or records."""

from dataclasses import dataclass

import numpy as np

from cubelet.frontends.kernel import arrays
from cubelet.frontends.kernel.compounds import Columns, Complex, columns_type
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.operators import as_complex
from cubelet.frontends.kernel.values import Array, Runtime, Value, describe, is_number


@dataclass(eq=False)
class Record(Runtime):
    """A reference to one element of an array of records."""

    columns: Columns
    key: tuple[Value, ...]


Indexable = Array | Columns | Record


def _column(emitter: Emitter, columns: Columns, name: Value) -> Value:
    if name not in columns._fields:
        listed = ", ".join(columns._fields)
        raise emitter.error(f"there is no field {describe(name)}", f"The fields are {listed}.")
    return columns[columns._fields.index(name)]


def shape(emitter: Emitter, array: Array | Columns) -> tuple[Value, ...]:
    if isinstance(array, Array):
        return arrays.shape(emitter, array)
    return shape(emitter, array[0])[: array.rank]


def attribute(emitter: Emitter, owner: Columns | Record, name: str) -> Value:
    if isinstance(owner, Columns) and name not in owner._fields:
        match name:
            case "shape":
                return shape(emitter, owner)
            case "size":
                return arrays.product(emitter, shape(emitter, owner))
            case "ndim":
                return owner.rank
            case "dtype" if owner.is_complex:
                return np.result_type(owner[0].spec.dtype.numpy, 1j)
    return get(emitter, owner, name)


def get(emitter: Emitter, container: Indexable, key: Value) -> Value:
    if isinstance(container, Array):
        return arrays.get(emitter, container, key)
    if isinstance(container, Record):
        return get(emitter, _column(emitter, container.columns, key), container.key)
    if isinstance(key, str):
        return _column(emitter, container, key)
    key = arrays.complete_key(emitter, container.rank, key)
    rank = sum(isinstance(part, slice) for part in key)
    if not rank and not container.is_complex:
        return Record(container, key)
    parts = [get(emitter, column, key) for column in container]
    if not rank:
        return Complex(*parts)
    return columns_type(container._fields, rank, container.is_complex)(parts)


def put(emitter: Emitter, container: Indexable, key: Value, value: Value) -> None:
    if isinstance(container, Array):
        arrays.put(emitter, container, key, value)
    elif isinstance(container, Record):
        put(emitter, _column(emitter, container.columns, key), container.key, value)
    elif isinstance(key, str):
        put(emitter, _column(emitter, container, key), ..., value)
    else:
        key = arrays.complete_key(emitter, container.rank, key)
        for column, part in zip(container, _fields_of(emitter, container, value), strict=True):
            put(emitter, column, key, part)


def _fields_of(emitter: Emitter, target: Columns, value: Value) -> tuple[Value, ...]:
    if is_number(value):
        return as_complex(emitter, value) if target.is_complex else (value,) * len(target)
    if isinstance(value, Record):
        value = tuple(get(emitter, column, value.key) for column in value.columns)
    is_compound = isinstance(value, Complex) or (isinstance(value, Columns) and value.is_complex)
    if not isinstance(value, tuple) or (len(value), is_compound) != (
        len(target),
        target.is_complex,
    ):
        raise emitter.error(f"cannot assign {describe(value)} to {describe(target)}")
    return value
