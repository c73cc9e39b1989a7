"""How a call's return value is put together from the results of compiled code."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from cubelet.core.errors import ArgumentError
from cubelet.core.guards import Guard
from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.calls import Shapes


class Source(NamedTuple):
    kind: Literal["result", "input", "container", "constant"]
    """An input is an argument or a captured array. It comes back as the same object, and so does
    a container among the arguments."""
    value: Any
    """The number of the result, the input or the container; or the constant."""


class Edit(NamedTuple):
    """A change to a container among the arguments."""

    container: int
    removed: tuple[Any, ...]
    keys: tuple[Any, ...]
    """The items or attributes that it gets."""


class Unfinished(NamedTuple):
    """A call's value that still needs the containers, which the launcher does not know."""

    finish: Callable[[Sequence[Any]], Any]


class Outputs(NamedTuple):
    structure: trees.Structure
    """That of the return value; with `edits`, of a tuple of it and then the new items of each."""
    sources: tuple[Source, ...]
    conversions: tuple[Literal["", "array", "number"], ...]
    """What each result becomes. One of rank 0 arrives as a NumPy scalar."""
    edits: tuple[Edit, ...]

    @property
    def is_plain(self) -> bool:
        """Whether the launcher's own None, value or tuple is already right."""
        count = len(self.conversions)
        if not count:
            return self.structure is None and self.sources == (("constant", None),)
        structure = None if count == 1 else (tuple, None, (None,) * count)
        sources = tuple(("result", number) for number in range(count))
        is_same = (self.structure, self.sources) == (structure, sources)
        return is_same and not any(self.conversions) and not self.edits

    def assembler(self, guards: Iterable[Guard]) -> Callable[[Any, Sequence[Any]], Any]:
        """A function from what the launcher returns, and the inputs, to the call's value."""
        if not self.edits and all(source.kind != "container" for source in self.sources):
            return self._assemble
        captured = {id(guard.holder) for guard in guards}
        return lambda returned, inputs: Unfinished(partial(self._edit, captured, returned, inputs))

    def _assemble(
        self, returned: Any, inputs: Sequence[Any], containers: Sequence[Any] = ()
    ) -> Any:
        results: list[Any] = [returned] if len(self.conversions) == 1 else list(returned or ())
        for number, conversion in enumerate(self.conversions):
            if conversion:
                results[number] = (np.asarray if conversion == "array" else np.generic.item)(
                    results[number]
                )
        tables = {"result": results, "input": inputs, "container": containers}
        leaves = [
            value if kind == "constant" else tables[kind][value] for kind, value in self.sources
        ]
        return trees.unflatten(self.structure, iter(leaves))

    def _edit(
        self, captured: set[int], returned: Any, inputs: Sequence[Any], containers: Sequence[Any]
    ) -> Any:
        value = self._assemble(returned, inputs, containers)
        if not self.edits:
            return value
        if any(id(containers[edit.container]) in captured for edit in self.edits):
            raise ArgumentError(
                "a jit function cannot change an argument that it also captures",
                remedy="Use it only through its parameter.",
            )
        for (number, removed, keys), items in zip(self.edits, value[1:], strict=True):
            trees.put(containers[number], zip(keys, items, strict=True), removed)
        return value[0]


class Plan(NamedTuple):
    """How to call what was traced. A call's *inputs* are its leaves, then its captured arrays."""

    passed: tuple[int, ...]
    """The inputs that are parameters, in order. Shared memory's first stands for all its parts."""
    written: tuple[int, ...]
    """The inputs that it writes, but for those in shared memory."""
    shapes: Shapes
    """Those of the arrays that it was traced with."""
    outputs: Outputs
    assumptions: str
    """What it is specialised on, in words."""
