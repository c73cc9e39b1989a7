"""Immutable tensors with symbolic extents, in a control-flow graph."""

from xdsl.ir import Dialect

from cubelet.dialects.ssa.builder import MAX_LITERAL_SIZE, Builder, literal_of
from cubelet.dialects.ssa.control import BranchOp, JumpOp, PhiOp, ReturnOp, edges_of
from cubelet.dialects.ssa.effects import ClockOp, ForkOp, LoadOp, StoreOp
from cubelet.dialects.ssa.function import FuncOp, Parameter, symbol_definitions, symbols_used
from cubelet.dialects.ssa.instructions import (
    BarrierOp,
    BindOp,
    CheckOp,
    ComputeOp,
    LaunchOp,
    LoadConstantOp,
)
from cubelet.dialects.ssa.parameters import ParametersAttr
from cubelet.dialects.ssa.primitives import PRIMITIVES
from cubelet.dialects.ssa.types import Index, IndexMap, TensorSpec, TensorType, spec_of, tensor_type

Ssa = Dialect(
    "ssa",
    [
        FuncOp,
        ComputeOp,
        LoadConstantOp,
        PhiOp,
        JumpOp,
        BranchOp,
        ReturnOp,
        BindOp,
        CheckOp,
        BarrierOp,
        LaunchOp,
        LoadOp,
        StoreOp,
        ClockOp,
        ForkOp,
    ],
    [TensorType, ParametersAttr],
)
