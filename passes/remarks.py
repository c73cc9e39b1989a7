"""Remarks: what the optimiser did with a source line, for whoever asks."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from xdsl.ir import Operation

from cubelet.core.errors import SourceLocation
from cubelet.dialects.locations import source_of


class Remark(NamedTuple):
    location: SourceLocation | None
    text: str

    def __str__(self) -> str:
        return f"{self.location}: {self.text}" if self.location else self.text


_collected: ContextVar[list[Remark] | None] = ContextVar("remarks", default=None)


def remark(op: Operation, text: str) -> None:
    if (found := _collected.get()) is not None and (
        new := Remark(source_of(op), text)
    ) not in found:
        found.append(new)


@contextmanager
def collect_remarks() -> Generator[list[Remark]]:
    """Gather the remarks of the passes that run inside."""
    found: list[Remark] = []
    token = _collected.set(found)
    try:
        yield found
    finally:
        _collected.reset(token)
