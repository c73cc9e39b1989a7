"""A generated kernel as a tree, which can be turned into IR and made smaller.

What keeps a kernel free of races is never one of a node's `parts`, so any tree that is left when
parts are dropped or replaced is race-free too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from cubelet.core.errors import SourceLocation
from cubelet.dialects import kernel
from cubelet.dialects.builder import Builder
from cubelet.dialects.locations import location_attr
from cubelet.dialects.types import Item


class Node:
    """`build(emitter, *parts)` adds the node's ops. An expression has a type, and gives a value."""

    def __init__(self, build, *parts, type: Item | None = None, span=None):
        self.build, self.parts, self.type = build, list(parts), type
        self.span = span
        """The least and the greatest value of an index."""


def block(*statements):
    return Node(_build_block, *statements)


def _build_block(emit, *statements):
    for statement in statements:
        if not emit.has_left:
            emit(statement)


def constant(value, type):
    span = (value, value) if isinstance(value, int) else None
    return Node(lambda emit: emit.constant(value, *type), type=type, span=span)


def call(function, *operands, type, span=None):
    """A row of the scalar table."""

    def build(emit, *operands):
        return emit.compute(function, *map(emit, operands), to=type.dtype)

    return Node(build, *operands, type=type, span=span)


def sealed(node):
    """The node, out of the shrinker's reach."""
    return Node(lambda emit: emit(node), type=node.type, span=node.span)


class Emitter(Builder):
    """Parameters and variables are declared on first use, so that a small tree gives small IR."""

    def __init__(self):
        super().__init__(Block())
        self.prologue, self.main = Block(), self.block
        self.known = {}
        self.parameters = []
        self.epilogue = []
        self.shared_bytes = 0

    def __call__(self, node):
        return node.build(self, *node.parts)

    @property
    def has_left(self):
        return isinstance(self.block.last_op, kernel.ExitOp)

    def declared(self, key, declare):
        if key not in self.known:
            with self.inside(self.prologue):
                self.known[key] = declare()
        return self.known[key]

    def parameter(self, name, type, make):
        """`make` gives a fresh argument for each run, given those before it by name."""
        self.parameters.append((name, make))
        return self.prologue.insert_arg(type, len(self.prologue.args))

    def arithmetic(self, function, *operands):
        """On indices, where an operand may be a Python integer."""
        return self.compute(
            function, *(self.constant(x) if isinstance(x, int) else x for x in operands)
        )


class Program(NamedTuple):
    module: ModuleOp
    cube_count: tuple[int, int, int]
    shared_bytes: int
    arguments: Callable[[], list]


@dataclass
class Kernel:
    body: Node
    cube_count: tuple[int, int, int]
    cube_dim: tuple[int, int, int]
    subcube_dim: int

    def program(self):
        emit = Emitter()
        emit(self.body)
        emit(block(*emit.epilogue))
        if not emit.has_left:
            emit.emit(kernel.ReturnOp)
        names = [name for name, _ in emit.parameters]
        parameters = list(zip(names, emit.prologue.arg_types, strict=True))
        entry = kernel.FuncOp.declare("generated", parameters, self.cube_dim, self.subcube_dim)
        for stand_in, argument in zip(emit.prologue.args, entry.body.block.args, strict=True):
            stand_in.replace_all_uses_with(argument)
        for op in [*emit.prologue.ops, *emit.main.ops]:
            op.detach()
            entry.body.block.add_op(op)
        for line, op in enumerate(entry.walk(), 1):
            op.location = location_attr(SourceLocation("generated", line))

        def arguments():
            made = {}
            for name, make in emit.parameters:
                made[name] = make(made)
            return list(made.values())

        return Program(ModuleOp([entry]), self.cube_count, emit.shared_bytes, arguments)


def shrink(kernel, fails):
    """Make `kernel` as small as it can be while `fails(program)` holds."""

    def still_fails():
        try:
            program = kernel.program()
        except KeyError:  # A counter has been moved out of its loop.
            return False
        return fails(program)

    def visit(node):
        shrunk, position = False, 0
        while position < len(node.parts):
            before = node.parts
            for replacement in _simpler(node, before[position]):
                node.parts = [*before[:position], *replacement, *before[position + 1 :]]
                if still_fails():
                    shrunk = True
                    break
            else:
                node.parts = before
                shrunk |= visit(before[position])
                position += 1
        return shrunk

    while visit(kernel.body):
        pass


def _simpler(parent, part):
    if parent.build is _build_block:
        yield []
        yield from (body.parts for body in getattr(part, "bodies", lambda: ())())
    elif part.type and part.parts:
        yield [constant(np.ones((), part.type.dtype.numpy), part.type)]
        yield from ([operand] for operand in part.parts if operand.type == part.type)
