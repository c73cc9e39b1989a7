"""Room on Python's stack for the walks that follow a program's nesting."""

import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager

from cubelet.core.errors import CompileError

_limit_lock = threading.Lock()

_COMPILER_FRAMES = 6000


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


@contextmanager
def compiler_stack() -> Generator[None]:
    try:
        with more_frames(_COMPILER_FRAMES):
            yield
    except RecursionError:
        raise CompileError("this program is nested too deeply to compile") from None
