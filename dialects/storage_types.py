"""The types of storage: arrays, cells and matrix fragments."""

from functools import lru_cache
from typing import Literal, NamedTuple, cast, get_args

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute, Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from cubelet.core.arrays import MAX_RANK, ArraySpec, Layout, Space
from cubelet.core.dtypes import DType
from cubelet.dialects.types import Item, find_item, ir_type


def _parse_item(parser: AttrParser, type: Attribute) -> Item:
    if (item := find_item(type)) is None:
        parser.raise_error(f"expected a scalar or a vector of scalars, but got {type}")
    return item


@irdl_attr_definition
class ArrayType(Data[ArraySpec], TypeAttribute):
    """A reference to an n-dimensional array of items, in one of four spaces.

    The space is `input` or `output` (global; only the latter may be written), `shared` or `local`.
    The layout is `dense` (C order, the default), `rows` (only the last axis is contiguous) or
    `strided`. Extents and indices count items; strides count scalars.

    !variable.array<?x4xf32, input, strided>
    """

    name = "variable.array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> ArraySpec:
        with parser.in_angle_brackets():
            extents, element = parser.parse_ranked_shape()
            if len(extents) > MAX_RANK:
                parser.raise_error(f"an array has at most {MAX_RANK} axes, not {len(extents)}")
            dtype, width = _parse_item(parser, element)
            parser.parse_punctuation(",")
            space = cast(Space, parser.parse_keyword_in(get_args(Space)))
            layout = "dense"
            if parser.parse_optional_punctuation(","):
                layout = cast(Layout, parser.parse_keyword_in(get_args(Layout)))
        shape = tuple(None if extent == DYNAMIC_INDEX else extent for extent in extents)
        return ArraySpec(dtype, shape, space, layout, width)

    def print_parameter(self, printer: Printer) -> None:
        dtype, shape, space, layout, width = self.data
        extents = "".join(f"{'?' if extent is None else extent}x" for extent in shape)
        suffix = "" if layout == "dense" else f", {layout}"
        printer.print_string(f"<{extents}{ir_type(dtype, width)}, {space}{suffix}>")


@lru_cache(maxsize=1024)
def array_type(spec: ArraySpec) -> ArrayType:
    return ArrayType(spec)


def spec_of(array: SSAValue) -> ArraySpec:
    return cast(ArrayType, array.type).data


@irdl_attr_definition
class CellType(ParametrizedAttribute, TypeAttribute):
    """A mutable variable of one unit, which holds a scalar, an item or a reference to an array.

    !variable.cell<f32>
    """

    name = "variable.cell"
    content: Attribute


def content_of(cell: SSAValue) -> Attribute:
    return cast(CellType, cell.type).content


Role = Literal["a", "b", "accumulator"]
MatrixLayout = Literal["row_major", "col_major", "undefined"]


class MatrixSpec(NamedTuple):
    role: Role
    m: int
    n: int
    k: int
    dtype: DType
    layout: MatrixLayout

    @property
    def shape(self) -> tuple[int, int]:
        m, n, k = self.m, self.n, self.k
        return {"a": (m, k), "b": (k, n), "accumulator": (m, n)}[self.role]


@irdl_attr_definition
class MatrixType(Data[MatrixSpec], TypeAttribute):
    """A fragment of the product D(m, n) = A(m, k) B(k, n) + C(m, n), held by a whole subcube.

    It has a role (`a`, `b` or `accumulator`), m x n x k, an element type, and the layout in which
    it is loaded (`row_major`, `col_major`, or `undefined` to leave that to each load).

    !variable.matrix<a, 16x16x16xf16, row_major>
    """

    name = "variable.matrix"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> MatrixSpec:
        with parser.in_angle_brackets():
            role = cast(Role, parser.parse_keyword_in(get_args(Role)))
            parser.parse_punctuation(",")
            sizes, element = parser.parse_ranked_shape()
            dtype, width = _parse_item(parser, element)
            if len(sizes) != 3 or DYNAMIC_INDEX in sizes or width:
                parser.raise_error("expected m x n x k and a scalar type, such as 16x16x16xf16")
            parser.parse_punctuation(",")
            layout = cast(MatrixLayout, parser.parse_keyword_in(get_args(MatrixLayout)))
        return MatrixSpec(role, sizes[0], sizes[1], sizes[2], dtype, layout)

    def print_parameter(self, printer: Printer) -> None:
        role, m, n, k, dtype, layout = self.data
        printer.print_string(f"<{role}, {m}x{n}x{k}x{ir_type(dtype)}, {layout}>")
