"""Reading and writing at positions that tensors give."""

from cubelet.core.dtypes import BOOL, F64, I64, U64
from cubelet.dialects.ssa import composites, indexing, views
from cubelet.frontends.onnx.registry import choose, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, extent_of, full, positions, scalar


@operator("Gather")
def gather(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    axis = x.axis(axis)
    if index.spec.size == 1 and index.known is not None:
        position = index.known.item()
        position += x.shape[axis] if isinstance(position, int) and position < 0 else 0
        if index.constant is not None or x.b.assume(position):
            shape = *x.shape[:axis], *index.shape, *x.shape[axis + 1 :]
            return x.run(axis, position, 1).reshape(*shape)
    return x.take(index, axis)


@operator("GatherElements")
def gather_elements(x: Tensor, index: Tensor, *, axis: int) -> Tensor:
    return x.via(composites.gather_elements, index, axis=axis)


def _coordinates(index: Tensor) -> list[Tensor]:
    count = index.b.fixed(index.shape[-1], "the number of coordinates")
    return [index[..., axis] for axis in range(count)]


@operator("GatherND")
def gather_nd(x: Tensor, index: Tensor, *, batch_dims: int = 0) -> Tensor:
    coordinates = _coordinates(index)
    batch = [positions(coordinates[0], axis) for axis in range(batch_dims)]
    return x.gather(*batch, *coordinates)


def _scatter(x: Tensor, indices: list[Tensor], updates: Tensor, reduction: str) -> Tensor:
    kinds = {"add": "or", "mul": "and", "max": "or", "min": "and"}
    if x.dtype is not BOOL:
        kinds = {name: name for name in (*kinds, "mean")}
    if (kind := choose("reduction", reduction, none="set", **kinds)) != "mean":
        return x.scatter(indices, updates, kind)
    wide = F64 if x.dtype.is_float else U64 if x.dtype is U64 else I64
    sums = x.cast(wide).scatter(indices, updates.cast(wide), "add")
    counts = full(x.b, x.shape, 1, wide).scatter(indices, scalar(x.b, 1, wide), "add")
    return (sums / counts if wide is F64 else sums // counts).cast(x.dtype)


@operator("ScatterElements", "Scatter")
def scatter_elements(
    x: Tensor, index: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    indices = indexing.along_axis(x.b, index.value, index.axis(axis))
    return _scatter(x, [Tensor(x.b, each) for each in indices], updates, reduction)


@operator("ScatterND")
def scatter_nd(x: Tensor, index: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    return _scatter(x, _coordinates(index), updates, reduction)


@operator("TensorScatter")
def tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, mode: str, axis: int
) -> Tensor:
    cache, update = cache.move(axis, 1), update.move(axis, 1)
    slots = arange(cache.b, update.shape[1])[None] + (0 if starts is None else starts[:, None])
    if choose("mode", mode, linear=False, circular=True):
        slots %= cache.shape[1]
    rows = arange(cache.b, cache.shape[0])[:, None]
    return cache.scatter([rows, slots], update, "set").move(1, axis)


@operator("OneHot")
def one_hot(index: Tensor, depth: Tensor, values: Tensor, *, axis: int) -> Tensor:
    count = extent_of(depth.reshape().cast(I64))
    index = index.cast(I64).via(views.expand_dims, [axis])
    classes = arange(index.b, count).along(index.axis(axis), index.rank)
    return (index < 0).where(index + count, index).eq(classes).where(values[1], values[0])


def reversed_prefixes(x: Tensor, lengths: Tensor) -> Tensor:
    """x [time, batch, ...], with the first `lengths` steps of each sequence in reverse."""
    time, lengths = arange(x.b, x.shape[0])[:, None], lengths.cast(I64)
    return x.gather((time < lengths).where(lengths - 1 - time, time), arange(x.b, x.shape[1]))


@operator("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    if {batch_axis, time_axis} != {0, 1}:
        raise x.b.error("the axes of batch and time must be the first two")
    return reversed_prefixes(x.move(time_axis, 0), lengths).move(0, time_axis)
