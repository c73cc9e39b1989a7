"""Explicit vectors, masks and addresses, under control flow that is the same in all lanes."""

from xdsl.ir import Dialect

from cubelet.dialects.simd.memory import (
    MARGIN,
    MAX_STACK_BYTES,
    AtomicOp,
    GatherOp,
    LoadOp,
    ScatterOp,
    StackOp,
    StoreOp,
    TallyOp,
)
from cubelet.dialects.simd.structure import FailOp, FuncOp, PrintOp, ReturnOp
from cubelet.dialects.simd.vectors import (
    ComputeOp,
    ConcatOp,
    ConstantOp,
    ExtractOp,
    LookupOp,
    MaskBitsOp,
    MaskTestOp,
    PermuteOp,
    ShuffleOp,
    SplatOp,
)

Simd = Dialect(
    "simd",
    [
        StackOp,
        LoadOp,
        StoreOp,
        GatherOp,
        ScatterOp,
        AtomicOp,
        TallyOp,
        FuncOp,
        ReturnOp,
        PrintOp,
        FailOp,
        ConstantOp,
        ComputeOp,
        SplatOp,
        ConcatOp,
        ShuffleOp,
        PermuteOp,
        ExtractOp,
        MaskTestOp,
        MaskBitsOp,
        LookupOp,
    ],
)
