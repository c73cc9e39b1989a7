"""Device arrays, which here are NumPy arrays with numba's methods."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cubelet.core.errors import ArgumentError

Shape = int | tuple[int, ...]
Order = Literal["C", "F"]


class DeviceNDArray(np.ndarray[Any, Any]):
    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: Any = 0) -> NDArray[Any]:
        """A copy of the contents, in `ary` if that is given."""
        if ary is None:
            return np.array(self, order="K")
        _copy(ary, self)
        return ary

    def copy_to_device(self, ary: ArrayLike, stream: Any = 0) -> None:
        _copy(self, np.asarray(ary))

    def is_c_contiguous(self) -> bool:
        return self.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.flags.f_contiguous

    @property
    def alloc_size(self) -> int:
        return self.nbytes

    def bind(self, stream: Any = 0) -> "DeviceNDArray":
        return self.view()

    def getitem(self, item: Any, stream: Any = 0) -> Any:
        return self[item]

    def setitem(self, key: Any, value: Any, stream: Any = 0) -> None:
        self[key] = value

    def split(self, section: int, stream: Any = 0) -> Generator[Any]:
        """Views of `section` elements each; the last may be shorter."""
        return (self[start : start + section] for start in range(0, len(self), section))


def _copy(target: NDArray[Any], source: NDArray[Any]) -> None:
    if target.dtype != source.dtype or target.squeeze().shape != source.squeeze().shape:
        raise ArgumentError(
            f"cannot copy {source.dtype} of shape {source.shape} "
            f"to {target.dtype} of shape {target.shape}"
        )
    np.copyto(target, source.reshape(target.shape))


def to_device(
    obj: ArrayLike, stream: Any = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    """A device array with a copy of `obj`: a new one, or `to`."""
    if to is None:
        if isinstance(obj, DeviceNDArray):
            return obj
        to = device_array_like(np.asarray(obj))
    if copy:
        to.copy_to_device(obj)
    return to


def pinned_array(
    shape: Shape, dtype: DTypeLike = np.float64, strides: Shape | None = None, order: Order = "C"
) -> NDArray[Any]:
    """A host array with undefined contents."""
    if type(dtype).__module__.startswith("numba."):
        dtype = str(dtype)
    array = np.empty(shape, dtype, order)
    if strides is None:
        return array
    steps = (strides,) if isinstance(strides, int) else strides
    reach = sum(step * max(size - 1, 0) for step, size in zip(steps, array.shape, strict=True))
    return np.ndarray(shape, dtype, np.empty(reach + array.itemsize, np.uint8), strides=steps)


def device_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: Any = 0,
) -> DeviceNDArray:
    """A device array with undefined contents."""
    return pinned_array(shape, dtype, strides, order).view(DeviceNDArray)


def mapped_array(
    shape: Shape,
    dtype: DTypeLike = np.float64,
    strides: Shape | None = None,
    order: Order = "C",
    stream: Any = 0,
    portable: bool = False,
    wc: bool = False,
    attach_global: bool = True,
) -> DeviceNDArray:
    """An array for both host and kernels, as every array is here."""
    return device_array(shape, dtype, strides, order)


def pinned_array_like(ary: NDArray[Any]) -> NDArray[Any]:
    return np.empty_like(ary, order="A", subok=False)


def device_array_like(ary: NDArray[Any], stream: Any = 0) -> DeviceNDArray:
    return pinned_array_like(ary).view(DeviceNDArray)


def mapped_array_like(
    ary: NDArray[Any], stream: Any = 0, portable: bool = False, wc: bool = False
) -> DeviceNDArray:
    return device_array_like(ary)


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceNDArray)


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceNDArray:
    """A device array over the same memory as a CPU array of any library."""
    from cubelet.runtime.arrays import as_array

    if (array := as_array(obj, "obj")) is None:
        raise ArgumentError(f"an object of type {type(obj).__name__} is not an array on the CPU")
    return array.view(DeviceNDArray)


@contextmanager
def pinned(*arylist: NDArray[Any]) -> Generator[None]:
    yield


@contextmanager
def mapped(*arylist: NDArray[Any], stream: Any = 0) -> Generator[Any]:
    """Device arrays over the memory of host arrays: one, or a list."""
    views = [as_cuda_array(array) for array in arylist]
    yield views[0] if len(views) == 1 else views


def In(value: ArrayLike) -> NDArray[Any]:
    """An argument whose changes the host does not see."""
    return np.array(value)


def InOut(value: Any) -> Any:
    """An argument whose changes the host sees, as with any array."""
    return value
