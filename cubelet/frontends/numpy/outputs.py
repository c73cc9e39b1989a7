"""How a call's return value is put together from the results of compiled code."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.calls import Shapes


class Source(NamedTuple):
    kind: Literal["result", "input", "constant"]
    """An input is an argument or a captured array, which comes back as the same object."""
    value: Any
    """The number of the result or the input, or the constant."""


class Outputs(NamedTuple):
    structure: trees.Structure
    sources: tuple[Source, ...]
    conversions: tuple[Literal["", "array", "number"], ...]
    """What each result becomes. One of rank 0 arrives as a NumPy scalar."""

    @property
    def is_plain(self) -> bool:
        """Whether the launcher's own None, value or tuple is already right."""
        count = len(self.conversions)
        if not count:
            return self.structure is None and self.sources == (("constant", None),)
        structure = None if count == 1 else (tuple, None, (None,) * count)
        sources = tuple(("result", number) for number in range(count))
        return (self.structure, self.sources) == (structure, sources) and not any(self.conversions)

    def assemble(self, returned: Any, inputs: Sequence[Any]) -> Any:
        results: list[Any] = [returned] if len(self.conversions) == 1 else list(returned or ())
        for number, conversion in enumerate(self.conversions):
            if conversion:
                results[number] = (np.asarray if conversion == "array" else np.generic.item)(
                    results[number]
                )
        leaves = [
            value if kind == "constant" else (results if kind == "result" else inputs)[value]
            for kind, value in self.sources
        ]
        return trees.unflatten(self.structure, iter(leaves))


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
