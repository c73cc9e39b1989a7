"""Sends decorated functions to other processes, which compile them for their own CPU."""

import io
import linecache
import marshal
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import reduce
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from cubelet.core.errors import CompileError

_is_inside = ContextVar("inside a decorated function's pickle", default=False)


def reduce_decorated(
    decorated: Any, function: Callable[..., Any], decorate: Callable[[Any], Any]
) -> str | tuple[Any, ...]:
    """What `__reduce__` gives for `decorated`, which `decorate(function)` makes anew.

    One that can be imported goes by name. Any other, such as a notebook's, goes by value, and
    with the source text that the compiler will need.
    """
    module, name = getattr(decorated, "__module__", None), getattr(decorated, "__qualname__", "")
    home = sys.modules.get(module) if module and module != "__main__" else None
    if reduce(lambda owner, part: getattr(owner, part, None), name.split("."), home) is decorated:
        return name
    if _is_inside.get():  # One pickler must see them all, as they may refer to each other.
        return decorate, (function,)
    token, stream = _is_inside.set(True), io.BytesIO()
    try:
        _SourcePickler(stream).dump(decorated)
    finally:
        _is_inside.reset(token)
    return pickle.loads, (stream.getvalue(),)


class _SourcePickler(cloudpickle.Pickler):
    """Sends code with its file's name and text, both of which cloudpickle would leave behind."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.functions: dict[CodeType, FunctionType] = {}

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, FunctionType):
            self.functions[obj.__code__] = obj
        if not isinstance(obj, CodeType):
            return super().reducer_override(obj)
        file = obj.co_filename
        if not linecache.getlines(file) and obj in self.functions:
            from cubelet.frontends.kernel.source import find_definition

            with suppress(CompileError):
                file = find_definition(self.functions[obj])[0].file
        return _restore_code, (
            marshal.dumps(obj),
            file,
            linecache.getlines(file),
            sys.version_info[:2],
        )


def _restore_code(code: bytes, file: str, lines: list[str], python: tuple[int, int]) -> CodeType:
    if python != sys.version_info[:2]:
        raise pickle.UnpicklingError("this function was pickled by Python {}.{}".format(*python))
    if lines and linecache.getlines(file) not in ([], lines):
        file += f" (sent as {zlib.crc32(ascii(lines).encode()):08x})"
    if lines and not linecache.getlines(file):
        linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
    return marshal.loads(code).replace(co_filename=file)
