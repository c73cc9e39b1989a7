"""A line on the terminal that tells how a long compile is going."""

import shutil
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager

QUIET_SECONDS = 1.0
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress(subject: str) -> Generator[Callable[[str], None]]:
    """Gives a function to call with each step. Nothing is left on the line afterwards."""
    stream, start, is_shown = sys.stderr, time.monotonic(), False
    on_terminal = stream is not None and stream.isatty()

    def show(step: str) -> None:
        nonlocal is_shown
        if on_terminal and (seconds := time.monotonic() - start) >= QUIET_SECONDS:
            line = f"compiling {subject!r}, {seconds:.0f} s: {step}"
            width = shutil.get_terminal_size().columns - 1
            print(_CLEAR_LINE + line[:width], end="", file=stream, flush=True)
            is_shown = True

    try:
        yield show
    finally:
        if is_shown:
            print(_CLEAR_LINE, end="", file=stream, flush=True)
