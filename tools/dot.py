"""IR as a Graphviz graph, for any dialect."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import IO, Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation
from xdsl.traits import SymbolTable
from xdsl.utils.target import Target

from cubelet.core.errors import Error

_MAX_LABEL_LINE = 60


@dataclass(frozen=True)
class DotTarget(Target):
    """With `view=data`, ops and the values between them; with `view=control`, blocks and jumps.

    An op with regions, such as a function, a loop or a fused group, is a box around them.
    """

    name = "dot"
    view: str = "data"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        if self.view not in ("data", "control"):
            raise Error(f"unknown view '{self.view}'", remedy="Choose data or control.")
        drawing = _DataFlow() if self.view == "data" else _ControlFlow()
        lines = [*drawing.block(module.body.block), *drawing.edges(module)]
        output.write('digraph {\nnode [shape=box, fontname="monospace"]\n')
        output.write("".join(f"{line}\n" for line in lines) + "}\n")


def _label(*lines: str) -> str:
    cut = (f"{line[:_MAX_LABEL_LINE]}..." if line[_MAX_LABEL_LINE:] else line for line in lines)
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in cut)
    return 'label="' + "".join(f"{line}\\l" for line in escaped) + '"'


def _brief(attribute: Attribute) -> str:
    if isinstance(text := getattr(attribute, "data", None), str) and text.isprintable():
        return text
    return re.sub(r"^#[\w.]+<(.*)>$", r"\1", str(attribute))


def _describe(op: Operation) -> list[str]:
    if "data" in op.properties and hasattr(op, "value"):  # A constant, which is kept as bytes.
        return [op.name, str(cast(Any, op).value)]
    texts = {key: _brief(attribute) for key, attribute in op.properties.items()}
    texts.pop("operandSegmentSizes", None)
    return [op.name, *(f"{key} = {text}" for key, text in texts.items() if text != "{}")]


def _block_title(block: Block) -> str:
    arguments = ", ".join(f"%{a.name_hint or a.index}: {a.type}" for a in block.args)
    return f"^{block.name_hint or 'block'}({arguments})"


def _referenced(op: Operation) -> Iterator[Operation]:
    for value in op.properties.values():
        if isinstance(value, SymbolRefAttr) and (target := SymbolTable.lookup_symbol(op, value)):
            yield target


class _Drawing:
    def __init__(self) -> None:
        self.names: dict[Operation | Block, str] = {}
        self.clusters = count()

    def node(self, part: Operation | Block) -> str:
        return self.names.setdefault(part, f"n{len(self.names)}")

    def block(self, block: Block) -> Iterator[str]:
        raise NotImplementedError

    def cluster(self, op: Operation) -> Iterator[str]:
        yield f"subgraph cluster{next(self.clusters)} {{"
        yield f"{self.node(op)} [{_label(*_describe(op))}, style=filled]"
        for region in op.regions:
            for block in region.blocks:
                yield from self.block(block)
        yield "}"

    def jumps(self, op: Operation, source: Operation | Block) -> Iterator[str]:
        for number, target in enumerate(op.successors):
            yield f"{self.node(source)} -> {self.node(target)} [label={number}, style=bold]"
        for target in _referenced(op):
            yield f"{self.node(source)} -> {self.node(target)} [style=dashed]"


class _DataFlow(_Drawing):
    def block(self, block: Block) -> Iterator[str]:
        yield f"subgraph cluster{next(self.clusters)} {{ style=dotted"
        if block.args or (block.parent and len(block.parent.blocks) > 1):
            yield f"{self.node(block)} [{_label(_block_title(block))}, style=rounded]"
        for op in block.ops:
            if op.regions:
                yield from self.cluster(op)
            else:
                types = map(str, op.result_types)
                yield f"{self.node(op)} [{_label(*_describe(op), *types)}]"
        yield "}"

    def edges(self, module: ModuleOp) -> Iterator[str]:
        for op in module.walk():
            for operand in op.operands:
                name = f" [{_label(operand.name_hint)}]" if operand.name_hint else ""
                yield f"{self.node(operand.owner)} -> {self.node(op)}{name}"
            yield from self.jumps(op, op)


class _ControlFlow(_Drawing):
    def block(self, block: Block) -> Iterator[str]:
        listing = (" ".join(_describe(op)) for op in block.ops)
        yield f"{self.node(block)} [{_label(_block_title(block), *listing)}]"
        for op in block.ops:
            if op.regions:
                yield from self.cluster(op)

    def edges(self, module: ModuleOp) -> Iterator[str]:
        for op in module.body.walk():
            assert op.parent is not None
            if op.regions:
                yield f"{self.node(op.parent)} -> {self.node(op)}"
            for region in op.regions:
                if region.first_block:
                    yield f"{self.node(op)} -> {self.node(region.first_block)}"
            yield from self.jumps(op, op.parent)
