"""Python functions that build IR of their own, for use in kernels and `jit` functions alike."""

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from cubelet.core.errors import Error

if TYPE_CHECKING:
    from cubelet.frontends.kernel.emitter import Emitter


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_each(function, part) for part in value)
    return function(value)


class Intrinsic:
    """Wraps `build(builder, *arguments)`, which adds ops and returns their values.

    Arguments and results are IR values, or tuples of them. The arguments are promoted to one type:
    a scalar or an item in a kernel, and tensors of one shape in a `jit` function.

    The key of the disk cache cannot cover another package's passes, so callers are not kept there.
    """

    def __init__(self, build: Callable[..., Any], name: str | None = None) -> None:
        self._build = build
        self.__name__, self.__doc__ = name or build.__name__, build.__doc__

    def __repr__(self) -> str:
        return f"<intrinsic {self.__name__}>"

    def emit(self, emitter: "Emitter", /, *arguments: Any) -> Any:
        """What the kernel front end does with a call."""
        from cubelet.dialects.types import item_of
        from cubelet.frontends.kernel.values import Scalar, Type

        def adopt(value: Any) -> Scalar:
            dtype, width = item_of(value)
            return Scalar(value, Type(dtype, False, width))

        self._check(arguments, emitter.error)
        common = emitter.common_type(*_leaves(arguments)) if arguments else None
        operands = _each(lambda value: common and emitter.convert(value, common), arguments)
        return _each(adopt, self._build_valid(emitter, operands))

    def __call__(self, *arguments: Any) -> Any:
        from cubelet.frontends.numpy import conversions
        from cubelet.frontends.numpy.trace import ACTIVE
        from cubelet.frontends.numpy.values import new_result

        if (trace := ACTIVE.get(None)) is None:
            raise Error(f"'{self.__name__}' can be called only in a kernel or a jit function")
        self._check(arguments, trace.error)
        given = [conversions.as_operand(value) for value in _leaves(arguments)]
        dtype = conversions.dtype_for(conversions.result_type(*given)) if given else None
        tensors = [conversions.tensor_of(value, dtype) for value in given]
        shape = trace.broadcast_shapes(*map(trace.shape, tensors))
        # A copy costs nothing once fused, and spells equal extents alike in all the types.
        spread = iter([trace.apply("copy", trace.broadcast_to(x, shape)) for x in tensors])
        results = self._build_valid(trace, _each(lambda _: next(spread), arguments))
        return _each(lambda value: new_result(trace, value), results)

    def _check(self, arguments: tuple[Any, ...], error: Callable[[str], Error]) -> None:
        try:
            inspect.signature(self._build).bind(None, *arguments)
        except TypeError as problem:
            raise error(f"bad call of '{self.__name__}': {problem}") from None

    def _build_valid(self, builder: Any, operands: tuple[Any, ...]) -> Any:
        """The new ops' own verifiers judge the arguments, so a bad call fails at its line."""
        from xdsl.utils.exceptions import VerifyException

        block, last = builder.block, builder.block.last_op
        try:
            results = self._build(builder, *operands)
            op = last.next_op if last else block.first_op
            while op is not None:
                op.verify_()
                op = op.next_op
        except VerifyException as problem:
            raise builder.error(f"bad call of '{self.__name__}': {problem}") from None
        return results
