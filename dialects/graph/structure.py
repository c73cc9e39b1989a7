"""Programs and their blocks."""

import math
from collections.abc import Iterator, Mapping
from typing import ClassVar

from xdsl import irdl
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.traits import NoTerminator

from cubelet.dialects.graph.attributes import Extent, NameAttr, PairsAttr
from cubelet.dialects.graph.nodes import AssignOp, BranchOp, CacheReadOp, Node
from cubelet.dialects.graph.syntax import GraphOp, error_at, expect
from cubelet.dialects.graph.variables import DeclarationOp, Variable

ENTRY = "entry"


@irdl.irdl_op_definition
class BlockOp(GraphOp):
    """Nodes that run in order. One step runs the block `entry` to its end.

    graph.block @entry {
      graph.op exp(@x) -> @y
    }
    """

    name = "graph.block"
    PARENTS: ClassVar = ("graph.program",)
    SYNTAX: ClassVar = {"block_name": ""}

    block_name = irdl.prop_def(NameAttr)
    body = irdl.region_def("single_block")
    traits = irdl.traits_def(NoTerminator())

    @property
    def nodes(self) -> list[Node]:
        return [op for op in self.children if isinstance(op, Node)]

    def all_nodes(self) -> Iterator[Node]:
        """Also those in loops."""
        return (op for op in self.walk() if isinstance(op, Node))


@irdl.irdl_op_definition
class ProgramOp(GraphOp):
    """Named, mutable variables, and blocks of nodes. It is the only one in its module.

    `sizes` gives the names in shapes, subscripts and bounds their values. A `traced` program
    records when each node starts.

    graph.program sizes {D = 768} {
      graph.dynamic @x : f32[D]
      graph.block @entry {}
    }
    """

    name = "graph.program"
    PARENTS: ClassVar = ("builtin.module",)
    SYNTAX: ClassVar = {"sizes": "sizes", "traced": "traced"}

    sizes = irdl.opt_prop_def(PairsAttr)
    traced = irdl.opt_prop_def(UnitAttr)
    body = irdl.region_def("single_block")
    traits = irdl.traits_def(NoTerminator())

    def verify_values(self) -> None:
        expect(self.prev_op is self.next_op is None, "it must be alone in its module")
        sizes = self.value("sizes", ())
        expect(len(dict(sizes)) == len(sizes), "a size is given twice")
        for name, size in sizes:
            expect(type(size) is int and 0 <= size < 1 << 62, f"the size {name} is not a count")


def find_program(module: ModuleOp) -> ProgramOp | None:
    return next((op for op in module.ops if isinstance(op, ProgramOp)), None)


class Symbols:
    """All that a program names. A name that is declared twice is an error."""

    def __init__(self, program: ProgramOp) -> None:
        self.program = program
        self.sizes: dict[str, int] = dict(program.value("sizes", ()))
        self.variables: dict[str, Variable] = {}
        self.blocks: dict[str, BlockOp] = {}
        self.rebound: set[str] = set()
        """The variables that a cache read writes, and that may therefore take any shape."""
        targets = {ENTRY}
        for op in program.walk():
            if isinstance(op, DeclarationOp | AssignOp):
                variable = op.declared
                if self.variables.setdefault(variable.name, variable) is not variable:
                    raise error_at(op, f"the variable '{variable.name}' is declared twice")
            elif isinstance(op, BlockOp):
                if self.blocks.setdefault(op.block_name.data, op) is not op:
                    raise error_at(op, f"there are two blocks named '{op.block_name.data}'")
            elif isinstance(op, BranchOp):
                targets.update(op.targets)
            elif isinstance(op, CacheReadOp):
                self.rebound.add(op.output.data)
        self.consumers = [name for name in self.blocks if name not in targets]
        self.inputs = self.of_kind("dynamic")
        self.outputs = [each for each in self.of_kind("volatile") if each.pattern is None]
        self.input_axes: dict[str, tuple[str, int]] = {}
        """The names that inputs give values to, each with the first input and axis that does."""
        for variable in self.inputs:
            for axis, extent in enumerate(variable.shape):
                if (name := size_name(extent)) and name not in self.sizes:
                    self.input_axes.setdefault(name, (variable.name, axis))

    def of_kind(self, kind: str) -> list[Variable]:
        return [variable for variable in self.variables.values() if variable.kind == kind]

    def static_shape(self, variable: Variable) -> tuple[int, ...]:
        """The shape of a weight or of persistent memory, which depends on sizes alone."""
        return tuple(extent_value(extent, self.sizes) or 0 for extent in variable.shape)


def size_name(extent: Extent) -> str | None:
    """The name that an extent is, if it is no more than one."""
    return extent[0] if extent and len(extent) == 1 and isinstance(extent[0], str) else None


def extent_value(extent: Extent, sizes: Mapping[str, int]) -> int | None:
    """None if it is open, or has a name that `sizes` lacks."""
    if extent is None or any(isinstance(n, str) and n not in sizes for n in extent):
        return None
    return math.prod(sizes[n] if isinstance(n, str) else n for n in extent)
