"""All that a plug-in builds on. `docs/plugins.md` explains each part."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from cubelet.core.dtypes import DType
from cubelet.core.errors import CompileError
from cubelet.core.scalar_ops import FLOATS, INTEGERS, NUMBERS, SCALAR_OPS, ScalarOp, define
from cubelet.dialects import ssa
from cubelet.dialects.builder import Builder
from cubelet.dialects.elementwise import Lanewise
from cubelet.dialects.locations import source_of
from cubelet.dialects.types import find_item
from cubelet.frontends.intrinsics import Intrinsic
from cubelet.interpreter.rules import Rules
from cubelet.lowering.llvm.rules import rule as llvm_rule
from cubelet.lowering.scalar import rules, values
from cubelet.passes.rewriting import Patterns

__all__ = [
    "FLOATS",
    "INTEGERS",
    "NUMBERS",
    "Builder",
    "CompileError",
    "Lanewise",
    "Patterns",
    "Rules",
    "ScalarOp",
    "arithmetic_ahead_of",
    "element_dtype",
    "intrinsic",
    "llvm_rule",
    "scalar_op",
    "source_of",
    "values",
]


def intrinsic(build: Callable[..., Any]) -> Intrinsic:
    """Makes `build(builder, *values)` callable, without its builder, in kernels and under `jit`."""
    return Intrinsic(build)


def scalar_op(row: ScalarOp, expansion: values.Expansion) -> Intrinsic:
    """Adds a row to the scalar table, and returns a function that applies it.

    `expansion` computes it from other rows, with the operators and functions of `values`.
    """
    if row.name in SCALAR_OPS:
        raise ValueError(f"the scalar table already has '{row.name}'")
    define(row)
    rules.ADDED_RULES[row.name] = expansion

    def build(builder: Any, *operands: SSAValue) -> SSAValue:
        if len(operands) != row.arity:
            raise VerifyException(f"it takes {row.arity} arguments")
        return builder.compute(row.name, *operands)

    return Intrinsic(build, row.name)


def element_dtype(type: Attribute) -> DType | None:
    """That of a scalar, an item or a tensor; None for any other type."""
    if isinstance(type, ssa.TensorType):
        return type.data.dtype
    return item.dtype if (item := find_item(type)) else None


def arithmetic_ahead_of(op: Operation) -> Builder | ssa.Builder:
    """A builder whose `compute`, `constant` and `cast` suit the level that `op` stands in."""
    return (ssa.Builder if isinstance(op.parent_op(), ssa.FuncOp) else Builder).ahead_of(op)
