"""Finds out what symbols stand for, so that extents which are equal are also written alike."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, I64, DType
from cubelet.core.errors import KernelError
from cubelet.dialects import ssa
from cubelet.dialects.ssa import parameters, references
from cubelet.dialects.ssa.function import incoming_values
from cubelet.passes.ssa.walking import FunctionPass, replace, substitute_symbols

_MAX_ELEMENTS = 64


def _less(a: Dim, b: Dim) -> int | None:
    return 1 if dims.at_most(a + 1, b) else 0 if dims.at_most(b, a) else None


def _equal(a: Dim, b: Dim) -> int | None:
    return 1 if a == b else 0 if _less(a, b) or _less(b, a) else None


def _divide(a: Dim, b: Dim) -> Dim | None:
    return dims.floor_div(a, b) if dims.at_most(1, b) else None


def _not(truth: Dim | None) -> Dim | None:
    return None if truth is None else 1 - truth


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "min": dims.minimum,
    "max": dims.maximum,
    "floor_div": _divide,
    "div": lambda a, b: _divide(a, b) if dims.at_most(0, a) else None,
    "where": lambda truth, a, b: a if truth else b,
    "eq": _equal,
    "ne": lambda a, b: _not(_equal(a, b)),
    "lt": _less,
    "gt": lambda a, b: _less(b, a),
    "le": lambda a, b: _less(a, b + 1),
    "ge": lambda a, b: _less(b, a + 1),
}
_MOVES = frozenset({"view", "reshape", "concat", "pad", "update", "gather"})


class KnownDims:
    """The elements of small i64 and bool tensors, as arrays of dimensions.

    This sees through the chains of `extent`, `concat`, `gather` and arithmetic by which programs
    compute shapes. Give `visit` the ops in order.
    """

    def __init__(self, dtypes: tuple[DType, ...] = (I64, BOOL)) -> None:
        self.dtypes = dtypes
        self.elements: dict[SSAValue, NDArray[np.object_]] = {}

    def visit(self, op: Operation) -> None:
        if not isinstance(op, ssa.ComputeOp | ssa.LoadConstantOp):
            return
        spec = ssa.spec_of(op.result)
        if spec.dtype not in self.dtypes or not all(x in self.elements for x in op.operands):
            return
        if dims.symbols_of(*spec.shape) or not dims.at_most(spec.size, _MAX_ELEMENTS):
            return
        if isinstance(op, ssa.ComputeOp):
            found = self._compute(op)
        else:
            found = None if op.value is None else op.value.astype(np.int64)
        elements = np.asarray(found, object)
        if all(
            n is not None and (not isinstance(n, int) or spec.dtype.wrap(n) == n)
            for n in elements.flat
        ):
            self.elements[op.result] = elements

    def _compute(self, op: ssa.ComputeOp) -> Any:
        operands = [self.elements[operand] for operand in op.inputs]
        if op.function == "extent":
            return op.parameters["of"]
        if op.function == "cast" and op.parameters["to"] is not BOOL:
            return operands[0]
        if op.function in _ARITHMETIC:
            return np.frompyfunc(_ARITHMETIC[op.function], len(operands), 1)(*operands)
        if op.function == "reduce" and op.parameters["kind"] in ("add", "mul"):
            combine = np.sum if op.parameters["kind"] == "add" else np.prod
            return combine(operands[0], op.parameters["axes"])
        if op.function not in _MOVES or ssa.symbols_used(op):
            return None
        # Move the elements' places in a pool, as the references cannot move objects.
        count = 1 if op.function == "gather" else len(operands)
        if any(parameters.symbols_in(tuple(index.flat)) for index in operands[count:]):
            return None
        pool = np.concatenate([x.ravel() for x in operands[:count]])
        ends = np.cumsum([x.size for x in operands[:count]])
        places = [
            np.arange(e - x.size, e).reshape(x.shape) for x, e in zip(operands, ends, strict=False)
        ]
        indices = [index.astype(np.int64) for index in operands[count:]]
        try:
            return pool[references.evaluate(op.function, places + indices, op.parameters, I64)]
        except KernelError:
            return None


@dataclass(frozen=True)
class InferShapesPass(FunctionPass):
    """Ensures: a symbol that must equal an expression of others is replaced by it, everywhere.

    Such a symbol is bound to a scalar computed from extents, or is one that all predecessors of a
    block agree on. Scalars that are computed from extents become one `extent`, or a literal.
    """

    name = "ssa-infer-shapes"

    def run(self, function: ssa.FuncOp) -> None:
        found: dict[str, Dim] = {}
        known, defined = KnownDims(), set[str]()
        for block in function.body.blocks:
            _infer_arguments(block, defined, found)
            for op in list(block.ops):
                if isinstance(op, ssa.ComputeOp) and op.function == "extent" and found:
                    extent = dims.substitute(op.parameters["of"], found)
                    op.parameters_attr = parameters.parameters_attr({"of": extent})
                known.visit(op)
                if isinstance(op, ssa.BindOp):
                    defined.add(op.symbol.data)
                    _infer_bound(op, known, found)
                elif isinstance(op, ssa.ForkOp):
                    defined |= dims.symbols_of(
                        *(n for x in op.results for n in ssa.spec_of(x).shape)
                    )
                elif isinstance(op, ssa.ComputeOp) and op.result in known.elements:
                    _shorten(op, known)
        substitute_symbols(function, found)


def _infer_arguments(block: Block, defined: set[str], found: dict[str, Dim]) -> None:
    places = {
        name: (argument.index, axis)
        for argument in reversed(block.args)
        for axis, name in enumerate(map(dims.name_of, ssa.spec_of(argument).shape))
        if name and name not in defined
    }
    edges = [values for _, values in incoming_values(block)] if places else []
    for name, (position, axis) in places.items():
        given = {
            dims.substitute(ssa.spec_of(values[position]).shape[axis], found) for values in edges
        }
        given.discard(dims.symbol(name))
        if len(given) == 1 and dims.symbols_of(*given) <= defined:
            found[name] = given.pop()
    defined.update(places)


def _infer_bound(op: ssa.BindOp, known: KnownDims, found: dict[str, Dim]) -> None:
    if op.source in known.elements and not dims.at_most(
        size := known.elements[op.source].item(), -1
    ):
        found[op.symbol.data] = size
        template = "an extent or a position cannot be negative, but is {}"
        ssa.Builder.ahead_of(op).check_dims(0, "le", size, "value", template, size)
        Rewriter.erase_op(op)


def _shorten(op: ssa.ComputeOp, known: KnownDims) -> None:
    elements = known.elements[op.result]
    if elements.ndim == 0 and (op.function != "extent" or isinstance(elements.item(), int)):
        scalar = ssa.Builder.ahead_of(op).tensor(elements.item(), ssa.spec_of(op.result).dtype)
        known.elements[scalar] = elements
        replace(op, scalar)
