"""Launches sanitized kernels, with the shadow memory that `cubelet.core.shadows` describes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from xdsl.dialects.builtin import ModuleOp
from xdsl.traits import SymbolTable

from cubelet.core import shadows
from cubelet.core.abi import Entry, Parameter
from cubelet.core.arrays import ArraySpec
from cubelet.core.shadows import Shadow
from cubelet.runtime import cache, compiler
from cubelet.runtime.arrays import Array
from cubelet.runtime.grids import Grid
from cubelet.runtime.program import Program
from cubelet.runtime.settings import Settings
from cubelet.runtime.variants import make_variant


class _Span(NamedTuple):
    """The addresses of arguments that overlap, and their positions."""

    low: int
    high: int
    members: tuple[int, ...]


class Sanitized(compiler.Uncompiled):
    """A module that is compiled at its first launch, when it is known what overlaps."""

    def __init__(self, module: ModuleOp, settings: Settings) -> None:
        super().__init__(module, settings)
        self._programs: dict[tuple[str, int], Program] = {}

    def run(self, entry: Entry, arguments: Sequence[Any], grid: Grid) -> Any:
        spans = _spans(entry.parameters, arguments) if entry.cube_dim else []
        granule = min(
            (arguments[n].itemsize for span in spans if span.members[1:] for n in span.members),
            default=0,
        )
        program = self._program(entry, granule)
        compiled = program.entries[entry.name]
        memory = _ShadowMemory(arguments, spans, granule, grid)
        more = [memory.provide(parameter) for parameter in compiled.parameters[len(arguments) :]]
        variant = make_variant(program, compiled, arguments, bound=more, max_threads=1)
        return variant.run(arguments, grid)

    def _program(self, entry: Entry, granule: int) -> Program:
        with cache.COMPILE_LOCK:
            if (key := (entry.name, granule)) not in self._programs:
                module = self.module.clone()
                if entry.cube_dim:  # Without its launches, a kernel may take further parameters.
                    kernel = SymbolTable.lookup_symbol(module, entry.name)
                    assert kernel is not None
                    kernel.detach()
                    module = ModuleOp([kernel])
                self._programs[key] = Program(
                    compiler.compile_module(module, self.settings, granule)
                )
            return self._programs[key]


def _spans(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> list[_Span]:
    """The arguments in groups that are apart. Those that are only read may overlap freely."""
    singles = [
        _Span(*byte_bounds(arguments[number]), (number,))
        for number, (_, type) in enumerate(parameters)
        if isinstance(type, ArraySpec) and arguments[number].size
    ]
    spans: list[_Span] = []
    for single in sorted(singles):
        if spans and single.low < spans[-1].high:
            low, high, members = spans.pop()
            single = _Span(low, max(high, single.high), members + single.members)
        spans.append(single)
    written = {
        n for n, (_, type) in enumerate(parameters) if getattr(type, "space", "") == "output"
    }
    spans = [span for span in spans if written.intersection(span.members)]
    grouped = {number for span in spans for number in span.members}
    return spans + [single for single in singles if single.members[0] not in grouped]


class _ShadowMemory:
    def __init__(
        self, arguments: Sequence[Any], spans: Sequence[_Span], granule: int, grid: Grid
    ) -> None:
        self.arguments, self.granule = arguments, granule
        self.spans = {number: span for span in spans for number in span.members}
        self.planes: dict[tuple[_Span, str], Array] = {}
        cubes = math.prod(1 << max(count - 1, 0).bit_length() for count in grid.count)
        self.lengths = {
            shadows.LAUNCH_SIZED: grid.shared_bytes,
            shadows.CUBES: cubes,
            shadows.UNITS: cubes << (math.prod(grid.dim) - 1).bit_length(),
        }

    def provide(self, parameter: Parameter) -> Array:
        """The system gives zeroed pages only when they are touched, and most never are."""
        assert isinstance(parameter.type, ArraySpec)
        (owner, plane), dtype = Shadow.named(parameter.name), parameter.type.dtype.numpy
        if isinstance(owner, str):
            return np.zeros(self.lengths[owner], dtype)
        if (span := self.spans.get(owner)) is None:
            return np.zeros(0, dtype)
        array = self.arguments[owner]
        size = min(self.granule or array.itemsize, array.itemsize)
        if (span, plane) not in self.planes:
            self.planes[span, plane] = np.zeros((span.high - span.low) // size, dtype)
        return self.planes[span, plane][(array.ctypes.data - span.low) // size :]
