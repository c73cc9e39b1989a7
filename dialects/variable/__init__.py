"""Where a value lives, the position builtins, and the ops on storage, items and subcubes."""

from xdsl.ir import Dialect

from cubelet.dialects.storage_types import ArrayType, CellType, MatrixType
from cubelet.dialects.variable.items import ItemGetOp, ItemSetOp, MakeItemOp
from cubelet.dialects.variable.matrix import (
    MatrixExecuteOp,
    MatrixFillOp,
    MatrixLoadOp,
    MatrixOp,
    MatrixStoreOp,
)
from cubelet.dialects.variable.memory import (
    COMBINED_BY,
    AccessOp,
    AtomicOp,
    PrefetchOp,
    ReadOp,
    ShapeOp,
    SliceOp,
    StrideOp,
    ViewOp,
    WriteOp,
)
from cubelet.dialects.variable.positions import POSITIONS, PositionOp, RankOp, SubcubeDimOp
from cubelet.dialects.variable.storage import (
    AllocationOp,
    CellOp,
    ConstantScalarOp,
    GetOp,
    GlobalInputArrayOp,
    GlobalOutputArrayOp,
    GlobalScalarOp,
    LocalArrayOp,
    LocalOp,
    LocalScalarOp,
    ParameterOp,
    SetOp,
    SharedMemoryOp,
)
from cubelet.dialects.variable.subcube import (
    SubcubeBallotOp,
    SubcubeElectOp,
    SubcubeOp,
    SubcubeReduceOp,
    SubcubeScanOp,
    SubcubeShuffleOp,
)
from cubelet.dialects.variable.tiles import TileProductOp

Variable = Dialect(
    "variable",
    [
        MakeItemOp,
        ItemGetOp,
        ItemSetOp,
        MatrixOp,
        MatrixFillOp,
        MatrixLoadOp,
        MatrixStoreOp,
        MatrixExecuteOp,
        TileProductOp,
        ReadOp,
        WriteOp,
        PrefetchOp,
        AtomicOp,
        ShapeOp,
        StrideOp,
        SliceOp,
        ViewOp,
        RankOp,
        SubcubeDimOp,
        GlobalInputArrayOp,
        GlobalOutputArrayOp,
        GlobalScalarOp,
        ConstantScalarOp,
        LocalOp,
        LocalScalarOp,
        GetOp,
        SetOp,
        SharedMemoryOp,
        LocalArrayOp,
        SubcubeReduceOp,
        SubcubeScanOp,
        SubcubeBallotOp,
        SubcubeElectOp,
        SubcubeShuffleOp,
        *POSITIONS.values(),
    ],
    [ArrayType, CellType, MatrixType],
)
