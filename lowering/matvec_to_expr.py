"""Products with one row or one column, as reductions."""

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.expr import NodeBuilder, node_of
from cubelet.dialects.ssa import spec_of
from cubelet.dialects.ssa.types import along
from cubelet.passes.expr.estimate import VIEWS, Estimator
from cubelet.passes.expr.matvec import STREAMS, packing_along
from cubelet.passes.expr.nests import NestBuilder, stored_strides
from cubelet.passes.expr.positions import Axis, Ranges
from cubelet.passes.expr.terms import walk

_LARGE = 1 << 15
"""The elements of a matrix that gains more from a kernel of its own than from fusion."""
_MIN_SIDE = 32
_MAX_UNPACKING = 24
"""The nodes between memory and a matrix that count as unpacking it."""
_ROW_RUN = 1 << 13
_PARTS, _MIN_RUN, _MAX_RUN = 8, 64, 384


def multiply_vector(
    build: NodeBuilder, a: SSAValue, b: SSAValue, dtype: DType, estimate: Estimator
) -> SSAValue:
    """The matrix is read where it lies, in its own dtype, and is widened in registers."""
    (*batch, m, k), n = build.shape(a), build.shape(b)[-1]
    factors, is_column = [build.cast(a, dtype), build.cast(b, dtype)], n == 1
    run = _run_for(factors[not is_column], -1 if is_column else -2, estimate)
    if run is not None:
        factors[is_column] = build.apply("pack", factors[is_column], purpose="rows")
    rank = len(batch) + 3
    outer = [along(axis, rank) for axis in range(len(batch))]
    row, depth, column = (along(axis, rank) for axis in range(rank - 3, rank))
    space, axis = (*batch, m, k, n), rank - 2
    if is_column:
        space, axis, depth, column = (*batch, m, n, k), rank - 1, column, depth
    products = build.apply(
        "mul",
        build.view(factors[0], [*outer, row, depth], space),
        build.view(factors[1], [*outer, depth, column], space),
    )
    if run is None:
        return build.reduce("add", products, [axis])
    parts = build.apply("partial_reduce", products, kind="add", axes=(axis,), run=run, matvec=True)
    if build.shape(parts)[0] == 1:
        return build.reshape(parts, (*batch, m, n))
    return build.reduce("add", parts, [0])


def _run_for(matrix: SSAValue, depth: int, estimate: Estimator) -> Dim | None:
    """How much of the depth to sum in one part; or None, to leave it a reduction like any other."""
    shape = spec_of(matrix).shape
    sides = [estimate(extent) for extent in shape[-2:]]
    if sides[0] * sides[1] < _LARGE or min(sides) < _MIN_SIDE or not _is_unpacked(matrix):
        return None
    axes = [Axis(f"#i{axis}", extent) for axis, extent in enumerate(shape)]
    builder = NestBuilder(lambda x: None if node_of(x) else stored_strides(x, "$"), lambda _: False)
    builder.ranges = Ranges(axes)
    terms = walk([builder.value(matrix, tuple(axis.symbol for axis in axes))])
    if packing_along(axes[depth].name, terms, estimate):
        return _ROW_RUN
    if not packing_along(axes[-3 - depth].name, terms, estimate):
        return None
    # Cubes take whole rows, since pieces of rows would be short runs of memory.
    parts = _PARTS * dims.maximum(dims.ceil_div(shape[depth], _PARTS * _MAX_RUN), 1)
    return dims.maximum(STREAMS * dims.ceil_div(shape[depth], STREAMS * parts), _MIN_RUN)


def _is_unpacked(matrix: SSAValue) -> bool:
    """Whether a few cheap steps lead from memory to the matrix. Else it had better be fused."""
    values = [matrix]
    for node in filter(None, map(node_of, values)):
        row = SCALAR_OPS.get(node.operation)
        is_cheap = row.cost <= 2 if row else node.operation in (*VIEWS, "iota")
        if not is_cheap or len(values) > _MAX_UNPACKING:
            return False
        values += [x for x in node.inputs if spec_of(x).shape]
    return True
