"""Telling kinds of file apart, and writing a file in one step."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path


def is_model(path: str) -> bool:
    return path.lower().endswith(".onnx")


@contextmanager
def replacing(path: Path) -> Generator[Path]:
    """A path to write to, whose file takes the place of `path` if the block ends well."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
