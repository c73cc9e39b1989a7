"""Operators that read shapes, or put the same elements in another one."""

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects.ssa import composites, views
from cubelet.frontends.onnx.registry import choose, operator
from cubelet.frontends.onnx.tensor import (
    Entry,
    Integers,
    Tensor,
    extent_of,
    integers,
    scalar,
    vector,
)


@operator("Shape")
def shape_(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return vector(x.b, x.shape[start:end])


@operator("Size")
def size(x: Tensor) -> Tensor:
    return scalar(x.b, x.spec.size)


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    """An entry of 0 copies the extent, and one of -1 takes what is left."""
    b, entries = x.b, list[Entry]()
    for axis, entry in enumerate(shape.entries()):
        if axis < x.rank and not allowzero and entry != (old := x.shape[axis]):
            if isinstance(entry, int):
                entry = entry or old
            elif isinstance(entry, Tensor) or not b.assume(entry - 1):
                entry = scalar(b, entry).eq(0).where(old, entry)
        is_open = not isinstance(entry, int | Tensor) and not b.assume(entry)
        entries.append(scalar(b, entry) if is_open else entry)
    if entries.count(-1) > 1 or any(isinstance(n, int) and n < -1 for n in entries):
        raise b.error(f"{entries} is not a shape")
    if -1 in entries:
        others = dims.product(extent_of(entry) for entry in entries if entry != -1)
        entries[entries.index(-1)] = dims.floor_div(x.spec.size, others)
    elif any(isinstance(entry, Tensor) for entry in entries):
        others = abs(vector(b, entries).reduce("mul", [0]))
        rest = scalar(b, x.spec.size) // others
        entries = [n.eq(-1).where(rest, n) if isinstance(n, Tensor) else n for n in entries]
    return x.reshape(*map(extent_of, entries))


@operator("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    axis = axis if axis == x.rank else x.axis(axis)
    return x.reshape(dims.product(x.shape[:axis]), dims.product(x.shape[axis:]))


@operator("Squeeze")
def squeeze(x: Tensor, axes: "Integers | None" = None) -> Tensor:
    if axes is not None:
        return x.via(composites.squeeze, axes=integers(axes))
    is_one = [not x.b.assume(n - 2) and x.b.fixed(n, "the rank") == 1 for n in x.shape]
    return x.reshape(*(n for n, vanishes in zip(x.shape, is_one, strict=True) if not vanishes))


@operator("Unsqueeze")
def unsqueeze(x: Tensor, axes: Integers) -> Tensor:
    return x.via(views.expand_dims, integers(axes))


@operator("Transpose")
def transpose(x: Tensor, *, perm: tuple[int, ...] | None = None) -> Tensor:
    return x.permute(*(reversed(range(x.rank)) if perm is None else perm))


@operator("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    return x.broadcast_to(x.b.broadcast_shapes(x.shape, shape.extents()))


@operator("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    pairs = list(zip(repeats.extents(), x.shape, strict=True))
    spread = x.reshape(*(n for extent in x.shape for n in (1, extent)))
    repeated = spread.broadcast_to(tuple(n for pair in pairs for n in pair))
    return repeated.reshape(*map(dims.product, pairs))


def _blocks_first(mode: str) -> bool:
    return choose("mode", mode, DCR=True, CRD=False)


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    channels: Dim = depth // blocksize**2
    if _blocks_first(mode):
        x = x.reshape(batch, blocksize, blocksize, channels, height, width).move(3, 1)
    x = x.reshape(batch, channels, blocksize, blocksize, height, width).permute(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, channels, height * blocksize, width * blocksize)


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = *x.shape[:2], *(n // blocksize for n in x.shape[2:])
    x = x.reshape(batch, channels, height, blocksize, width, blocksize).permute(0, 1, 3, 5, 2, 4)
    x = x.move(1, 3) if _blocks_first(mode) else x
    return x.reshape(batch, channels * blocksize**2, height, width)
