"""`cuda.jit`: kernels and device functions."""

from collections.abc import Callable, Sequence
from functools import update_wrapper
from typing import TYPE_CHECKING, Any

import numpy as np

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import DType, from_numpy
from cubelet.core.errors import ArgumentError, without_our_frames
from cubelet.frontends.cuda.absent import ABSENT, Absent, refuse
from cubelet.frontends.cuda.signatures import Declared, Signature, parse_signatures
from cubelet.runtime.grids import Grid, Triple, parse_grid
from cubelet.runtime.kernel import Kernel
from cubelet.runtime.launches import Launch

if TYPE_CHECKING:
    from cubelet.frontends.kernel.build import BuiltKernel

DEFAULT_BLOCK_SIZE = 256

# These tune the code for a GPU, or ask for what we always do.
_IGNORED_OPTIONS = {
    "boundscheck", "cache", "debug", "fastmath", "forceinline", "inline", "launch_bounds",
    "lineinfo", "lto", "max_registers", "opt",
}  # fmt: skip
_OWN_OPTIONS = {"checked", "cpu", "interpret", "sanitize"}


class CUDADispatcher(Kernel):
    """A kernel, launched as `kernel[griddim, blockdim, stream, sharedmem](*arguments)`."""

    def __init__(
        self, function: Callable[..., Any], signatures: Sequence[Signature] = (), **options: Any
    ) -> None:
        super().__init__(function, **{**options, "typing": "numba"})
        self.py_func = self.function
        self.options["signatures"] = self._language["signatures"] = tuple(signatures)

    def _parse_grid(self, key: Any) -> Grid:
        if not isinstance(key, tuple) or not 2 <= len(key) <= 4:
            raise ArgumentError(
                "a launch needs the sizes of the grid and of a block",
                remedy="Write kernel[griddim, blockdim], and then any stream and shared bytes.",
            )
        return parse_grid((*key[:2], *key[3:]))

    def build(self, dim: Triple, types: tuple[Any, ...]) -> "BuiltKernel":
        from cubelet.frontends.kernel.build import build_kernel

        options = dict(self._language)
        signatures = options.pop("signatures")
        casts = self._casts(signatures, types) if signatures else ()
        return build_kernel(self.function, types, dim, casts=casts, **options)

    def _casts(self, signatures: Sequence[Signature], types: Sequence[Any]) -> list[DType | None]:
        """The types of the scalar parameters in the signature that fits best."""
        given = tuple(map(_declared, types))
        if not (fitting := [each for each in signatures if _fits(each.parameters, given)]):
            raise ArgumentError(
                f"{self.__name__} cannot take {Signature(Declared(), given)}",
                remedy=f"It is declared for {' and '.join(map(str, signatures))}.",
            )
        best = max(fitting, key=lambda each: sum(map(Declared.__eq__, each.parameters, given)))
        return [
            from_numpy(dtype) if dtype and ndim is None else None for dtype, ndim in best.parameters
        ]

    @without_our_frames
    def forall(self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Launch:
        """A launch of at least `ntasks` threads, in blocks of `tpb`."""
        if ntasks < 0:
            raise ArgumentError(f"the number of tasks cannot be {ntasks}")
        size = tpb or DEFAULT_BLOCK_SIZE
        return self[-(-ntasks // size), size, stream, sharedmem]

    def specialize(self, *args: Any) -> "CUDADispatcher":
        """The kernel itself, whose dispatch on types is already native code."""
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("inspect_", "get_")) or name == "overloads":
            return Absent(name, "Use kernel[griddim, blockdim].ir(*args) or .explain(*args).")
        raise AttributeError(f"a kernel has no attribute {name!r}")


def _declared(type: Any) -> Declared:
    if isinstance(type, ArraySpec):
        return Declared(type.dtype.numpy.type, type.rank)
    if isinstance(type, DType):
        return Declared(type.numpy.type)
    return Declared(np.dtype(type).type) if type in (bool, int, float) else Declared()


def _fits(wanted: tuple[Declared, ...], given: tuple[Declared, ...]) -> bool:
    """Arrays must match. Any scalar can be converted."""
    return len(wanted) == len(given) and all(
        want.dtype is None or want == have or (want.ndim is have.ndim is None and have.dtype)
        for want, have in zip(wanted, given, strict=True)
    )


class DeviceFunction:
    """A function for kernels to call. Outside a kernel, it runs as plain Python."""

    def __init__(self, function: Callable[..., Any], signatures: Sequence[Signature]) -> None:
        update_wrapper(self, function, updated=())
        self.py_func = function
        if signatures:
            self.__wrapped__ = _with_signatures(function, tuple(signatures))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.py_func(*args, **kwargs)


def _with_signatures(function: Callable[..., Any], signatures: tuple[Signature, ...]) -> Any:
    def typed(*args: Any) -> Any:
        for signature in signatures:
            if _is_exact(signature.parameters, args):
                return _call_as(signature, function, args)
        return _call_as(signatures[0], function, args)

    return typed


def _is_exact(wanted: tuple[Declared, ...], args: tuple[Any, ...]) -> bool:
    return len(wanted) == len(args) and all(
        want.dtype is None or (not isinstance(arg, complex) and arg.dtype == want.dtype)
        for want, arg in zip(wanted, args, strict=True)
    )


def _call_as(signature: Signature, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    if len(args) != len(signature.parameters):
        refuse(f"'{function.__name__}' is declared for {signature}")
    converted = [_as(want, arg) for want, arg in zip(signature.parameters, args, strict=True)]
    return _as(signature.result, function(*converted))


def _as(declared: Declared, value: Any) -> Any:
    if declared.dtype is None:
        return value
    if declared.ndim is None:
        return declared.dtype(value)
    if not isinstance(value, np.ndarray) or (value.dtype.type, value.ndim) != declared:
        refuse(f"expected an array of the declared type {declared}")
    return value


@without_our_frames
def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Make a kernel of a function, or with `device` a function that kernels call.

    It is used as `@jit`, `@jit(device=True)` or `@jit("void(float32[:])")`. Beside numba's options,
    it takes `checked`, `sanitize`, `interpret` and `cpu`, as `cubelet.kernel` does.
    """
    if options.pop("link", None) or options.pop("extensions", None):
        raise ABSENT["declare_device"].error()
    if unknown := options.keys() - _IGNORED_OPTIONS - _OWN_OPTIONS:
        raise ArgumentError(f"cuda.jit has no option {min(unknown)!r}")
    is_function = callable(func_or_sig) and not hasattr(func_or_sig, "return_type")
    signatures = () if is_function or func_or_sig is None else parse_signatures(func_or_sig)
    if not device and any(signature.result.dtype for signature in signatures):
        raise ArgumentError("a kernel returns nothing", remedy="Declare it void, or device=True.")

    def decorate(function: Any) -> Any:
        function = getattr(function, "py_func", function)
        if device:
            return DeviceFunction(function, signatures)
        own = {name: value for name, value in options.items() if name in _OWN_OPTIONS}
        return CUDADispatcher(function, signatures, **own)

    return decorate(func_or_sig) if is_function else decorate
