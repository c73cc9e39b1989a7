"""The program of one unit: loads and stores, declarations, arithmetic, control flow, barriers."""

from xdsl.ir import Dialect

from cubelet.dialects.attributes import KeywordAttr
from cubelet.dialects.kernel.arithmetic import BinaryOp, TernaryOp, UnaryOp, WhereOp, op_for
from cubelet.dialects.kernel.control import (
    BreakOp,
    ConditionOp,
    ContinueOp,
    EndIfOp,
    EndLoopOp,
    ExitOp,
    IfOp,
    LeaveOp,
    LocalBarrierOp,
    LoopOp,
    ReturnOp,
    ScopeOp,
    WhileOp,
)
from cubelet.dialects.kernel.diagnostics import AssertOp, CheckIndexOp, PrintOp
from cubelet.dialects.kernel.host import AllocateOp, ClockOp, CopyOp, ForkOp, ReleaseOp
from cubelet.dialects.kernel.storage import (
    DeclareIndexOp,
    DeclareLocalVarOp,
    DeclareVarOp,
    InitAccumulatorOp,
    InitIndexOp,
    LoadGlobalOp,
    SetIndexOp,
    StoreGlobalOp,
)
from cubelet.dialects.kernel.structure import FuncOp, LaunchOp, UnitsOp

Kernel = Dialect(
    "kernel",
    [
        UnaryOp,
        BinaryOp,
        TernaryOp,
        WhereOp,
        EndIfOp,
        EndLoopOp,
        ConditionOp,
        BreakOp,
        ContinueOp,
        LeaveOp,
        ReturnOp,
        IfOp,
        LoopOp,
        WhileOp,
        ScopeOp,
        LocalBarrierOp,
        PrintOp,
        AssertOp,
        CheckIndexOp,
        LoadGlobalOp,
        StoreGlobalOp,
        DeclareVarOp,
        InitAccumulatorOp,
        DeclareLocalVarOp,
        DeclareIndexOp,
        InitIndexOp,
        SetIndexOp,
        FuncOp,
        UnitsOp,
        LaunchOp,
        AllocateOp,
        ReleaseOp,
        CopyOp,
        ClockOp,
        ForkOp,
    ],
    [KeywordAttr],
)
