"""Room for the compiler: on Python's stack, and between the garbage collector's runs."""

import gc
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager

from cubelet.core.errors import CompileError

_limit_lock = threading.Lock()

_COMPILER_FRAMES = 6000
_OBJECTS_PER_COLLECTION = 200_000


def _raise_limit(frames: int) -> None:
    with _limit_lock:
        sys.setrecursionlimit(sys.getrecursionlimit() + frames)


@contextmanager
def more_frames(frames: int) -> Generator[None]:
    """Raise the recursion limit for a while. Threads may do so at the same time."""
    _raise_limit(frames)
    try:
        yield
    finally:
        _raise_limit(-frames)


def _raise_threshold(objects: int) -> None:
    with _limit_lock:
        youngest, *older = gc.get_threshold()
        if youngest:  # Otherwise the user has turned the collector off.
            gc.set_threshold(max(youngest + objects, 1), *older)


@contextmanager
def _fewer_collections() -> Generator[None]:
    """IR is many small objects in cycles, and the collector would walk them again and again."""
    _raise_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        _raise_threshold(-_OBJECTS_PER_COLLECTION)


@contextmanager
def compiler_stack() -> Generator[None]:
    try:
        with more_frames(_COMPILER_FRAMES), _fewer_collections():
            yield
    except RecursionError:
        raise CompileError("this program is nested too deeply to compile") from None
