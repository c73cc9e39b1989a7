"""Reads a model, and leaves its large tensors where they lie in the file."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from cubelet.core import dtypes
from cubelet.core.dtypes import DType
from cubelet.core.errors import CompileError, Error
from cubelet.core.mapping import drop_pages
from cubelet.frontends.onnx.interface import Array, Extent, Interface, Metadata, Port
from cubelet.frontends.onnx.source import Source

DTYPES: dict[int, DType] = {
    helper.np_dtype_to_tensor_dtype(dtype.numpy): dtype for dtype in dtypes.DTYPES.values()
}
CARRIERS: dict[int, DType] = {
    TensorProto.DataType.Value(name): dtype
    for dtype, names in (
        (dtypes.I8, ("INT4", "INT2")),
        (dtypes.U8, ("UINT4", "UINT2")),
        (
            dtypes.F16,
            ("FLOAT8E4M3FNUZ", "FLOAT8E5M2FNUZ", "FLOAT6E2M3", "FLOAT6E3M2", "FLOAT4E2M1"),
        ),
        (dtypes.F32, ("FLOAT8E8M0",)),
    )
    for name in names
    if name in TensorProto.DataType.keys()  # noqa: SIM118
}
"""For each type that `ssa` lacks, one that holds all its values."""
_TO_RAW_DATA = (7, 5, 9)
"""The numbers of the fields `graph`, `initializer` and `raw_data`."""
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_NO_NAMES = ("", "?", "*", "-1", "None")
"""What exporters call dimensions that need not be equal."""


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else str(code)


def dtype_for(code: int) -> DType:
    if code not in DTYPES:
        raise CompileError(f"tensors of the type {type_name(code)} are not supported")
    return DTYPES[code]


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise DecodeError


def _write_varint(value: int) -> bytes:
    shifts = range(0, max(value.bit_length(), 1), 7)
    return bytes(value >> shift & 0x7F | (0x80 if value >> shift > 0x7F else 0) for shift in shifts)


def _cut_out(message: memoryview, path: tuple[int, ...], cuttings: list[memoryview]) -> bytes:
    """A protobuf message in which each field at `path` holds only its number among `cuttings`.

    Protobuf's own parser would copy the weights once, and copy them again at each access.
    """
    if not path:
        cuttings.append(message)
        return b"%d" % (len(cuttings) - 1)
    kept, position = bytearray(), 0
    while (start := position) < len(message):
        tag, position = _read_varint(message, position)
        if (size := _FIXED_SIZES.get(tag & 7)) is None:
            size, position = _read_varint(message, position)
            size *= tag & 7 == _LENGTH_DELIMITED
        if (position := position + size) > len(message):
            raise DecodeError
        if tag == path[0] << 3 | _LENGTH_DELIMITED:
            inner = _cut_out(message[position - size : position], path[1:], cuttings)
            kept += _write_varint(tag) + _write_varint(len(inner)) + inner
        else:
            kept += message[start:position]
    return bytes(kept)


def graphs_in(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


class Model:
    """A parsed model. The raw data of its main graph's initializers is not in `proto`."""

    def __init__(self, source: Source) -> None:
        self.name, self.source = source.name, source
        self._data = data = source.read()
        self._raw_data: list[memoryview] = []
        try:
            self.proto = onnx.load_from_string(
                _cut_out(memoryview(data), _TO_RAW_DATA, self._raw_data)
            )
        except DecodeError:
            is_pointer = data[:23] == b"version https://git-lfs"
            cause = (
                "is a Git LFS pointer" if is_pointer else "is cut short, damaged or another file"
            )
            raise Error(f"{self.name} is not an ONNX model: it {cause}") from None
        graph = self.proto.graph
        if not graph.output or not self.proto.opset_import:
            lack = "opset" if graph.output else "graph with outputs"
            raise Error(f"{self.name} is not an ONNX model: it has no {lack}")
        names = Counter(name for node in graph.node for name in node.output if name)
        names.update(value.name for value in graph.input)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise Error(f"{self.name} is damaged: it defines {repeated[0]!r} more than once")
        self.functions = {(f.domain, f.name, f.overload): f for f in self.proto.functions}
        self.initializers = {
            tensor.name: self.array(tensor, is_cut=True) for tensor in graph.initializer
        }
        for sparse in graph.sparse_initializer:
            self.initializers[sparse.values.name] = self.dense_array(sparse)
        self.drop_pages()

    def interface(self) -> Interface:
        inputs = [_port(value) for value in self.proto.graph.input]
        return Interface(
            [port for port in inputs if port.name not in self.initializers],
            [port for port in inputs if port.name in self.initializers and port.dtype],
            [_port(value) for value in self.proto.graph.output],
            Metadata(
                self.proto.producer_name,
                self.proto.graph.name,
                self.proto.graph.doc_string,
                self.proto.domain,
                self.proto.doc_string,
                self.proto.model_version,
                {entry.key: entry.value for entry in self.proto.metadata_props},
            ),
        )

    def drop_pages(self) -> None:
        for data in (self._data, *(each.data for each in self.source.external.values())):
            drop_pages(data)

    def array(self, tensor: TensorProto, is_cut: bool = False) -> Array:
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError(f"its shape is {list(tensor.dims)}")
            if tensor.data_location == TensorProto.EXTERNAL:
                raw = self._external_data(tensor)
            elif is_cut and tensor.HasField("raw_data"):
                raw = self._raw_data[int(tensor.raw_data)]
            else:
                return numpy_helper.to_array(tensor)
            if dtype := DTYPES.get(tensor.data_type):
                if len(raw) != (size := math.prod(tensor.dims) * dtype.size):
                    raise ValueError(f"it has {len(raw)} bytes, but its shape needs {size}")
                return np.frombuffer(raw, dtype.numpy).reshape(tensor.dims)
            packed = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=bytes(raw))
            return numpy_helper.to_array(packed)
        except (ValueError, TypeError, KeyError) as error:
            raise Error(f"{self.name}: the tensor '{tensor.name}' is damaged: {error}") from None

    def dense_array(self, sparse: onnx.SparseTensorProto) -> Array:
        values, indices = self.array(sparse.values), self.array(sparse.indices)
        try:
            dense = np.zeros(sparse.dims, values.dtype)
            (dense.reshape(-1) if indices.ndim == 1 else dense)[*np.atleast_2d(indices.T)] = values
        except (ValueError, IndexError) as error:
            raise Error(f"{self.name}: a sparse tensor is damaged: {error}") from None
        return dense

    def _external_data(self, tensor: TensorProto) -> memoryview:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        data = self.source.open_external(entries["location"]).data
        start, dtype = int(entries.get("offset", 0)), DTYPES.get(tensor.data_type)
        usual = math.prod(tensor.dims) * dtype.size if dtype else len(data)
        if min(start, length := int(entries.get("length", usual))) < 0:
            raise ValueError("its offset or length is negative")
        return memoryview(data)[start : start + length]


def _port(value: onnx.ValueInfoProto) -> Port:
    if (kind := value.type.WhichOneof("value")) != "tensor_type":
        return Port(value.name, (kind or "undefined").removesuffix("_type"), None, None)
    tensor = value.type.tensor_type
    shape = list(map(_extent, tensor.shape.dim)) if tensor.HasField("shape") else None
    return Port(
        value.name, f"tensor({type_name(tensor.elem_type)})", shape, DTYPES.get(tensor.elem_type)
    )


def _extent(dim: Any) -> Extent:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    return None if dim.dim_param in _NO_NAMES else dim.dim_param
