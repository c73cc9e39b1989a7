"""Stateful inference programs: named mutable tensors, blocks of nodes, and caches."""

from xdsl.ir import Dialect

from cubelet.dialects.graph.attributes import PARTS, Access, Slice, Term, Type
from cubelet.dialects.graph.elements import ELEMENTS, Element
from cubelet.dialects.graph.nodes import (
    NODES,
    AssignOp,
    AwaitOp,
    BarrierOp,
    BranchOp,
    CacheDecrementOp,
    CacheIncrementOp,
    CacheReadOp,
    CacheResetOp,
    CacheWriteOp,
    CountOp,
    DepOp,
    HandoverOp,
    LoopOp,
    Node,
    OpOp,
    ReturnOp,
    TransferOp,
    YieldOp,
)
from cubelet.dialects.graph.structure import ENTRY, BlockOp, ProgramOp, Symbols, find_program
from cubelet.dialects.graph.syntax import error_at
from cubelet.dialects.graph.variables import (
    ConstantOp,
    DynamicOp,
    PersistentOp,
    Variable,
    VolatileOp,
)

Graph = Dialect(
    "graph",
    [ProgramOp, BlockOp, DynamicOp, VolatileOp, ConstantOp, PersistentOp, *NODES],
    list(PARTS),
)
