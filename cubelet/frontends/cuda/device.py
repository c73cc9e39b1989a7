"""What a thread can use, but for warp functions: positions, memory, barriers, atomics, numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cubelet.frontends.cuda.absent import refuse
from cubelet.frontends.kernel import language as cb
from cubelet.frontends.kernel.language import Index, kernel_only
from cubelet.frontends.kernel.registry import implements


@kernel_only
def is_known_as(value: Any, *choices: int) -> Any:
    """Whether a value is known at compile time, and is one of the choices."""


implements(is_known_as)(lambda emitter, value, *choices: value in choices)


@dataclass(frozen=True)
class Dim3:
    x: int
    y: int
    z: int


threadIdx = Dim3(cb.UNIT_POS_X, cb.UNIT_POS_Y, cb.UNIT_POS_Z)
blockIdx = Dim3(cb.CUBE_POS_X, cb.CUBE_POS_Y, cb.CUBE_POS_Z)
blockDim = Dim3(cb.CUBE_DIM_X, cb.CUBE_DIM_Y, cb.CUBE_DIM_Z)
gridDim = Dim3(cb.CUBE_COUNT_X, cb.CUBE_COUNT_Y, cb.CUBE_COUNT_Z)


@kernel_only
def grid(ndim: int) -> Any:
    """The thread's position in the whole grid: an integer, or a tuple of two or three."""
    return _first(ndim, (cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_Z))


@kernel_only
def gridsize(ndim: int) -> Any:
    """The number of threads in the whole grid, along one to three axes."""
    return _first(ndim, (blockDim.x * gridDim.x, blockDim.y * gridDim.y, blockDim.z * gridDim.z))


def _first(ndim: int, axes: tuple[int, int, int]) -> Any:
    if not is_known_as(ndim, 1, 2, 3):
        refuse("the number of dimensions must be a literal 1, 2 or 3")
    return axes[0] if ndim == 1 else axes[:ndim]


@dataclass(frozen=True)
class VectorType:
    """`float32x4` and its kin. Their values are items, with the components x, y, z and w."""

    dtype: type
    width: int

    def __call__(self, *parts: Any) -> Any:
        scalars = [self.dtype(x) for part in parts for x in (part if part.shape else (part,))]
        if len(scalars) != self.width:
            refuse(f"this vector has {self.width} components, not {len(scalars)}")
        return cb.item(*scalars)


_ALIASES = {
    "int8": "char", "int16": "short", "int32": "int", "int64": "longlong",
    "uint8": "uchar", "uint16": "ushort", "uint32": "uint", "uint64": "ulonglong",
    "float32": "float", "float64": "double",
}  # fmt: skip
VECTOR_TYPES = {
    name: VectorType(np.dtype(dtype).type, width)
    for dtype, alias in _ALIASES.items()
    for width in (1, 2, 3, 4)
    for name in (
        f"{dtype}x{width}",
        f"{alias}{width}",
        f"{alias.replace('longlong', 'long')}{width}",
    )
}


def _element(dtype: Any) -> tuple[Any, int | None]:
    return (dtype.dtype, dtype.width) if isinstance(dtype, VectorType) else (dtype, None)


class shared:
    @staticmethod
    @kernel_only
    def array(shape: Index, dtype: Any, alignment: int | None = None) -> Any:
        """An array of each block. With the shape 0 it spans the launch's dynamic shared memory."""
        return cb.shared_memory(None if is_known_as(shape, 0) else shape, *_element(dtype))


class local:
    @staticmethod
    @kernel_only
    def array(shape: Index, dtype: Any, alignment: int | None = None) -> Any:
        """An array of each thread."""
        return cb.local_array(shape, *_element(dtype))


class const:
    @staticmethod
    @kernel_only
    def array_like(ary: Any) -> Any:
        """An array from outside the kernel, for reading."""
        return ary


@kernel_only
def syncthreads() -> None:
    """Wait for the block's other threads."""
    cb.sync_units()


@kernel_only
def syncthreads_count(predicate: Any) -> Any:
    """As `syncthreads`, and give the number of threads in which the predicate is true."""
    votes = cb.shared_memory(1, np.int32)
    votes[0] = 0
    cb.sync_units()
    if predicate:
        cb.atomic_add(votes, 0, 1)
    cb.sync_units()
    count = votes[0]
    cb.sync_units()  # In a loop, the next round must not clear it before all have read it.
    return count


@kernel_only
def syncthreads_and(predicate: Any) -> Any:
    """As `syncthreads`, and give 1 if the predicate is true in all threads, else 0."""
    return np.int32(syncthreads_count(not predicate) == 0)


@kernel_only
def syncthreads_or(predicate: Any) -> Any:
    """As `syncthreads`, and give 1 if the predicate is true in any thread, else 0."""
    return np.int32(syncthreads_count(predicate) != 0)


@kernel_only
def threadfence() -> None:
    """Nothing: every atomic already orders the accesses before and after it."""


@kernel_only
def nanosleep(ns: int) -> None:
    """Nothing: a pause would only hold up the other threads of the block."""


def _update(operation: Callable[..., Any]) -> Any:
    def update(ary: Any, idx: Index, val: Any) -> Any:
        return operation(ary, idx, val)

    return staticmethod(kernel_only(update))


def _bound(operation: Callable[..., Any], neutral: float) -> Any:
    """A NaN that is offered is ignored, but one that is already there stays."""

    def bound(ary: Any, idx: Index, val: Any) -> Any:
        if ary.dtype.kind == "f":
            val = ary.dtype.type(val)
            val = val if val == val else ary.dtype.type(neutral)
        return operation(ary, idx, val)

    return staticmethod(kernel_only(bound))


def _ignoring_nan(on_floats: Callable[..., Any], on_integers: Callable[..., Any]) -> Any:
    def bound(ary: Any, idx: Index, val: Any) -> Any:
        return (on_floats if ary.dtype.kind == "f" else on_integers)(ary, idx, val)

    return staticmethod(kernel_only(bound))


class atomic:
    """Each updates `ary[idx]` in one step, and gives its old value."""

    add = _update(cb.atomic_add)
    sub = _update(cb.atomic_sub)
    and_ = _update(cb.atomic_and)
    or_ = _update(cb.atomic_or)
    xor = _update(cb.atomic_xor)
    exch = _update(cb.atomic_swap)
    inc = _update(cb.atomic_inc)
    dec = _update(cb.atomic_dec)
    max = _bound(cb.atomic_max, -math.inf)
    min = _bound(cb.atomic_min, math.inf)
    nanmax = _ignoring_nan(cb.atomic_fmax, cb.atomic_max)
    nanmin = _ignoring_nan(cb.atomic_fmin, cb.atomic_min)

    @staticmethod
    @kernel_only
    def cas(ary: Any, idx: Index, old: Any, val: Any) -> Any:
        return cb.atomic_compare_and_swap(ary, idx, old, val)

    @staticmethod
    @kernel_only
    def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
        """As `cas`, on the first element."""
        return cb.atomic_compare_and_swap(ary, 0, old, val)


@kernel_only
def ffs(x: Any) -> Any:
    """The place of the lowest set bit, counting from 1; 0 if there is none."""
    return np.uint32(cb.trailing_zeros(x) + 1 if x else 0)


@kernel_only
def selp(test: Any, a: Any, b: Any) -> Any:
    """`a if test else b`, with both already computed."""
    return np.where(test, a, b)


@kernel_only
def cbrt(x: Any) -> Any:
    """The cube root."""
    return math.cbrt(x)
