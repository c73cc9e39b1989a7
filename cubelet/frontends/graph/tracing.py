"""Traces in Chrome's event format, which Perfetto opens."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cubelet.core.errors import Error
from cubelet.dialects import graph
from cubelet.dialects.graph import Node
from cubelet.dialects.locations import source_of
from cubelet.passes.graph.effects import accesses_of, block_of

Marks = Mapping[str, Sequence[tuple[Node | None, int, int]]]
"""For `entry` and each consumer: the nodes that started, each with its depth and time."""


class Trace:
    """`events` has one for each node that ran, with its start and duration in microseconds."""

    def __init__(self, symbols: graph.Symbols) -> None:
        self.events: list[dict[str, Any]] = []
        self._tracks = [graph.ENTRY, *symbols.consumers]
        self._places = {
            node: place
            for block in symbols.blocks.values()
            for place, node in enumerate(block.all_nodes())
        }
        self._steps = self._origin = 0

    def add_step(self, marks: Marks) -> None:
        """A node ends where the next one starts that is not within it."""
        self._origin = self._origin or marks[graph.ENTRY][0][2]
        for track, listed in marks.items():
            running: list[tuple[int, int, dict[str, Any]]] = []
            for node, depth, time in listed:
                while running and running[-1][0] >= depth:
                    _, start, event = running.pop()
                    event["dur"] = (time - start) / 1000
                if node is not None:
                    self.events.append(self._event(node, track, time))
                    running.append((depth, time, self.events[-1]))
        self._steps += 1

    def _event(self, node: Node, track: str, time: int) -> dict[str, Any]:
        details = {
            "step": self._steps,
            "block": block_of(node),
            "node": self._places[node],
            "uses": [access.name for access in accesses_of(node)],
            "output": node.value("output"),
            "source": str(source_of(node) or ""),
        }
        return {
            "name": str(node.value("label") or node.value("function") or node.kind),
            "cat": node.kind,
            "ph": "X",
            "ts": (time - self._origin) / 1000,
            "pid": 1,
            "tid": 1 + self._tracks.index(track),
            "args": details,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        names = [
            {"name": "thread_name", "ph": "M", "pid": 1, "tid": number, "args": {"name": track}}
            for number, track in enumerate(self._tracks, 1)
        ]
        text = json.dumps({"traceEvents": names + self.events, "displayTimeUnit": "ns"})
        try:
            Path(path).write_text(text)
        except OSError as error:
            raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None
