"""The inputs of a step: which are needed, and what they must be."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cubelet.core.errors import ArgumentError
from cubelet.dialects import graph
from cubelet.dialects.graph.structure import extent_value, size_name
from cubelet.dialects.locations import source_of
from cubelet.frontends.graph.memory import first_value
from cubelet.frontends.graph.weights import as_values
from cubelet.lowering.graph_to_ssa.layout import Layout

_ABSENT = object()


class Inputs:
    def __init__(self, layout: Layout) -> None:
        self.symbols, self.variables = layout.symbols, layout.symbols.inputs
        self.names = tuple(variable.name for variable in self.variables)
        read = layout.analysis.of_block(graph.ENTRY).reads
        self.required = [
            x.name for x in self.variables if x.name in read and x.op.value("init") is None
        ]
        self.are_plain = not any(variable.element.is_packed for variable in self.variables)
        """Whether the native launcher makes all the checks that the inputs need."""

    def arrange(self, given: Mapping[str, Any]) -> list[Any]:
        """All inputs in order."""
        if self.are_plain and given.keys() == set(self.names):
            return [given[name] for name in self.names]
        for name in given.keys() - self.names:
            remedy = f"Its inputs are {', '.join(self.names)}." if self.names else None
            raise ArgumentError(f"the graph has no input '{name}'", remedy=remedy)
        if missing := [name for name in self.required if name not in given]:
            raise ArgumentError(f"a step needs a value for {', '.join(missing)}")
        return self.convert([given.get(name, _ABSENT) for name in self.names])

    def convert(self, values: Sequence[Any]) -> list[Any]:
        """Dense arrays of the declared shapes. Scalars stay Python's where they can."""
        pairs = zip(self.variables, values, strict=True)
        arrays = {v.name: as_values(x, v.element, v.name) for v, x in pairs if x is not _ABSENT}
        sizes = dict(self.symbols.sizes)
        for variable in self.variables:
            shape = arrays[variable.name].shape if variable.name in arrays else ()
            for extent, size in zip(variable.shape, shape, strict=False):
                if name := size_name(extent):
                    sizes.setdefault(name, size)
        converted: list[Any] = []
        for variable, value in zip(self.variables, values, strict=True):
            wanted = [extent_value(extent, sizes) for extent in variable.shape]
            if value is _ABSENT:
                if any(n is None and e for n, e in zip(wanted, variable.shape, strict=True)):
                    raise ArgumentError(f"a step needs a value for {variable.name}, for its shape")
                arrays[variable.name] = np.full([n or 0 for n in wanted], first_value(variable))
            array = arrays[variable.name]
            fits = all(m in (None, n) for m, n in zip(wanted, array.shape, strict=False))
            if not fits or array.ndim != len(wanted):
                shown = str(wanted).replace("None", "?")
                message = f"'{variable.name}' must have the shape {shown}, not {list(array.shape)}"
                raise ArgumentError(message, source_of(variable.op))
            converted.append(array if wanted else _scalar(value, array, variable.element))
        return converted


def _scalar(given: Any, array: Any, element: graph.Element) -> Any:
    """The launcher takes Python's own numbers for the usual dtypes, with no conversion."""
    name = element.name
    is_native = {
        float: name in ("f32", "f64"),
        bool: name == "bool",
        int: element.is_integer and name != "u64",
    }
    return given if is_native.get(type(given)) else array[()]
