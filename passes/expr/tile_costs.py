"""Whether a product should go to AMX or VNNI, by counting the cycles of a core that has them."""

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BF16, I16, DType
from cubelet.core.target import Target
from cubelet.core.tiles import SIDE, Form, forms_for, terms_of
from cubelet.dialects.expr import NodeBuilder, node_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import VIEWS, Estimator
from cubelet.passes.expr.tiles import Forms, Tile

_AMX_CYCLES, _VNNI_CYCLES = 20, 160
"""To multiply two tiles: 16, or 128 with vectors of 64 bytes, at four fifths of the peak."""
_CALL_CYCLES = 100
"""To wait for the last multiplication of 32 rows, and to store their sums."""
_FIXED_CYCLES = 400
"""To configure the tiles, and to sum up the guard."""
PACKED_PANELS = 8
"""About how many panels use the rows that a cube has packed."""
_LARGE = 128
"""Code for symbolic extents must be ready for large ones, whatever the first call had."""
_BYTES_PER_CYCLE = 8
"""What one core gets of a weight, which is seldom in its own caches."""
_PANEL_BYTES = 36 << 10
"""A block of a panel takes three quarters of the first-level cache of a CPU with AMX."""


def _packing_cycles(form: Form) -> int:
    """For a row of a tile, at two instructions a cycle: 3 for each piece, and 4 for the guard."""
    return form.per_word * (3 * form.pieces + 4 if form.element.is_float else 2) // 2


def cycles_saved(target: Target, forms: Forms, rows: Dim, depth: Dim, columns: Dim) -> Dim:
    """By tiles, against multiply-adds at nine tenths of their peak, or integers' third of that."""
    left, right, is_packed = forms
    steps, panels = dims.ceil_div(depth, left.step), dims.ceil_div(columns, 2 * SIDE)
    each = _AMX_CYCLES if target.has_amx else _VNNI_CYCLES
    each = 2 * _VNNI_CYCLES if left.element is I16 else each
    multiplying = 2 * each * len(terms_of(left, right)) * dims.ceil_div(rows, SIDE)
    if is_packed:
        multiplying = dims.maximum(multiplying, right.pieces * 2048 // _BYTES_PER_CYCLE)
    packing = 0 if is_packed else 2 * SIDE * _packing_cycles(right)
    on_tiles = (
        panels * (steps * (multiplying + packing) + _CALL_CYCLES * dims.ceil_div(rows, 2 * SIDE))
        + rows * steps * _packing_cycles(left) * dims.ceil_div(panels, PACKED_PANELS)
        + _FIXED_CYCLES
    )
    vectors = rows * depth * dims.ceil_div(columns, SIDE)
    on_vectors = dims.floor_div(vectors * (5 if left.element.is_float else 15), 9)
    if is_packed and right.pieces == 1:
        on_vectors = dims.maximum(on_vectors, depth * panels * 2 * SIDE * 4 // _BYTES_PER_CYCLE)
    return on_vectors - on_tiles


def narrowest(build: NodeBuilder, x: SSAValue) -> SSAValue:
    """x in the type from which it was widened, if it was."""
    if (node := node_of(x)) is None or node.operation not in (*VIEWS, "cast"):
        return x
    if node.operation == "cast":
        source, dtype = spec_of(node.inputs[0]).dtype, node.spec.dtype
        is_wider = source.is_float <= dtype.is_float and source.size < dtype.size
        return node.inputs[0] if is_wider else x
    source = narrowest(build, node.inputs[0])
    return x if source is node.inputs[0] else build.apply(node.operation, source, **node.parameters)


def stored_narrow(build: NodeBuilder, a: SSAValue, form: Form) -> SSAValue:
    """A left factor that many cubes will pack, rounded once and for all by what computes it."""
    source = a
    while (node := node_of(source)) and node.operation in VIEWS:
        source = node.inputs[0]
    if form.is_guarded or (node and node.operation == "pack"):  # Windows repeat their image.
        return a
    a = narrowest(build, a)
    return build.apply("pack", build.cast(a, BF16) if form.element is BF16 else a, purpose="image")


def packed_tile(
    target: Target,
    precision: str,
    estimate: Estimator,
    dtype: DType,
    factors: tuple[SSAValue, SSAValue],
    rows: Dim,
    is_weight: bool,
) -> Tile | None:
    """The tile of a product that gains by AMX or VNNI. The factors have their narrowest types.

    A weight is packed ahead, unless that makes it larger and the product may have so few rows that
    reading the weight is all its cost.
    """
    a, b = factors
    pair = forms_for(target, precision, dtype, spec_of(a).dtype, spec_of(b).dtype)
    if pair is None:
        return None
    (left, right), (depth, columns) = pair, spec_of(b).shape[-2:]
    forms = Forms(left, right, is_weight)
    if is_weight and right.pieces * right.element.size > spec_of(b).dtype.size:
        fewest = dims.substitute(rows, dict.fromkeys(dims.symbols_of(rows), 1))
        is_worth = estimate(cycles_saved(target, forms, fewest, depth, columns)) > 0
        forms = forms._replace(is_packed=is_worth)
    saved = cycles_saved(target, forms, rows, depth, columns)
    sizes = {name: max(estimate(dims.symbol(name)), _LARGE) for name in dims.symbols_of(saved)}
    if dims.evaluate(saved, sizes) <= 0:
        return None
    width = 2 * SIDE if target.vector_bytes == 64 else SIDE
    room = _PANEL_BYTES if target.has_amx else _PANEL_BYTES // 2
    steps = room // (right.pieces * SIDE * 4 * width)
    return Tile("tiles", 2 * SIDE, width, steps * right.step, forms)
