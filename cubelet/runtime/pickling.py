"""Sends decorated functions to other processes, which compile them for their own CPU."""

import linecache
import pickle
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

from cubelet.frontends.capture import capture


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
    import cloudpickle

    sources = {file: linecache.getlines(file) for file in capture(function).files}
    return _rebuild, (cloudpickle.dumps(function), sources, decorate)


def _rebuild(function: bytes, sources: dict[str, list[str]], decorate: Callable[[Any], Any]) -> Any:
    for file, lines in sources.items():
        if lines and not linecache.getlines(file):
            linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
    return decorate(pickle.loads(function))
