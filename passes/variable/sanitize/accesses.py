"""The accesses of a kernel, the memory that they touch, and which of them may conflict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from xdsl.ir import Operation, SSAValue

from cubelet.core import messages, shadows
from cubelet.core.dtypes import DType
from cubelet.core.shadows import Shadow
from cubelet.dialects import kernel, variable
from cubelet.dialects.storage_types import spec_of
from cubelet.dialects.types import item_of
from cubelet.dialects.variable.storage import enclosing_entry, scalar_count
from cubelet.passes.structure import is_pure
from cubelet.passes.variable.flatten_accesses import Origin
from cubelet.passes.variable.sanitize.code import Code, Prologue

Kind = Literal["read", "write", "update", "probe"]
"""An update is an atomic that writes. A probe is an atomic load or a compare-and-swap, which may
go with plain reads: a retry loop often starts from one."""

CONFLICTS: dict[Kind, tuple[Kind, ...]] = {
    "write": ("write", "read", "update", "probe"),
    "read": ("write", "update"),
    "update": ("write", "read"),
    "probe": ("write",),
}


@dataclass(eq=False)
class Region:
    """Arrays that may overlap."""

    space: Literal["global", "shared", "local"]
    granule: int
    """The most bytes that one element of a shadow stands for."""
    accesses: list["Access"] = field(default_factory=list)
    planes: dict[tuple[int | str | None, str], SSAValue] = field(default_factory=dict)


@dataclass(eq=False)
class Access:
    op: variable.AccessOp
    origin: Origin
    region: Region
    owner: int | str | None
    """That of its shadows, or None if the kernel declares them itself."""
    intervals: set[object]
    is_covered: bool = False
    """True for a read with a write by its unit to the same place, whose checks then serve both."""
    follows_read: bool = False
    """True for a write of what may have been computed from that place."""

    @property
    def kind(self) -> Kind:
        if isinstance(self.op, variable.AtomicOp):
            return "probe" if self.op.kind.data in ("load", "compare_and_swap") else "update"
        return "read" if isinstance(self.op, variable.ReadOp) else "write"

    @property
    def noun(self) -> str:
        op = self.op
        return f"atomic {op.kind.data}" if isinstance(op, variable.AtomicOp) else self.kind

    @property
    def moved(self) -> SSAValue:
        return (self.op.results or self.op.operands)[-1]

    @property
    def ratio(self) -> int:
        """The elements of a shadow for each scalar."""
        return max(item_of(self.moved).dtype.size // self.region.granule, 1)

    @property
    def length(self) -> int:
        """The elements of a shadow that it touches."""
        return (item_of(self.moved).width or 1) * self.ratio

    def first_element(self, b: Code) -> SSAValue:
        return b("mul", self.op.indices[0], self.ratio)

    @property
    def template(self) -> str:
        """Names the item in a message, given `origin.indices`."""
        fields = ", ".join("{}" for _ in self.origin.indices)
        return f"[{fields}] of {messages.literal(self.origin.label)}"

    def rivals(self) -> Iterator["Access"]:
        """The accesses that may race with this one."""
        space = self.region.space
        for other in self.region.accesses if space != "local" else ():
            may_coincide = space == "global" or self.intervals & other.intervals
            if may_coincide and other.kind in CONFLICTS[self.kind] and not self.is_apart(other):
                yield other

    def is_apart(self, other: "Access") -> bool:
        """Whether two units never reach one place, since each indexes by its own position."""
        return self.own_slot is not None and self.own_slot == other.own_slot

    @cached_property
    def own_slot(self) -> tuple[object, ...] | None:
        """The array and the positions among the indices, if those tell all units apart."""
        spec, dims = spec_of(self.origin.array), enclosing_entry(self.op).cube_dim
        is_root = isinstance(self.origin.array.owner, variable.AllocationOp | variable.ParameterOp)
        if not is_root or spec.layout != "dense" or item_of(self.moved).width != spec.item_width:
            return None
        owners = [index.owner for index in self.origin.indices]
        kinds = [type(op) if isinstance(op, variable.PositionOp) else None for op in owners]
        families = ("absolute_pos",) if spec.is_global else ("absolute_pos", "unit_pos")
        axes = {kind.AXIS for kind in kinds if kind and kind.FAMILY in families}
        # The grid's shape is not known, so there any axis may tell two units apart.
        needed = {axis for axis, size in enumerate(dims) if size > 1 or spec.is_global}
        return (self.origin.array, *kinds) if None in axes or axes >= needed else None

    def plane(self, top: Prologue, name: str, dtype: DType, starts_clear: bool = True) -> SSAValue:
        """The shadow that keeps one kind of record about this access's array."""
        planes, spec = self.region.planes, spec_of(self.op.array)
        if (key := (self.owner, name)) not in planes:
            if self.owner is None:
                planes[key] = top.allocate(scalar_count(self.op.array) or 0, dtype, spec.space)
            else:
                planes[key] = top.parameter(Shadow(self.owner, name), dtype)
            if starts_clear and not spec.is_global:
                top.clear(planes[key])
        return planes[key]


def find_accesses(
    ops: list[Operation],
    origins: Mapping[Operation, Origin],
    intervals: Mapping[Operation, set[object]],
    granule: int | None,
) -> list[Access]:
    """The accesses to check. With no `granule` there are no shadows from outside the kernel."""
    flat = [op for op in ops if isinstance(op, variable.AccessOp)]
    # What was flat from the start is the compiler's own work, on storage of its own.
    exempt = {op.array for op in flat if op not in origins and not spec_of(op.array).is_global}
    launch_sized = [
        spec_of(op.result).dtype.size
        for op in ops
        if isinstance(op, variable.SharedMemoryOp) and scalar_count(op.result) is None
    ]
    regions, accesses = dict[object, Region](), list[Access]()
    for op in flat:
        spec, source = spec_of(op.array), op.array.owner
        if isinstance(source, variable.ParameterOp):
            owner = source.parameter.index
            key, region = "arguments" if granule else owner, Region("global", granule or 8)
        elif scalar_count(op.array) is None:
            owner = key = shadows.LAUNCH_SIZED
            region = Region("shared", min(launch_sized))
        else:
            owner, key = None, op.array
            region = Region("local" if spec.space == "local" else "shared", 8)
        if op in origins and op.array not in exempt and (owner is None or granule is not None):
            region = regions.setdefault(key, region)
            accesses.append(access := Access(op, origins[op], region, owner, intervals[op]))
            region.accesses.append(access)
    _cover_reads(accesses, _first_equals(ops))
    return accesses


def _first_equals(ops: list[Operation]) -> dict[SSAValue, SSAValue]:
    """For each pure op's result, the first that is computed in the same way."""
    firsts, by_recipe = dict[SSAValue, SSAValue](), dict[object, SSAValue]()
    for op in ops:
        if is_pure(op) and len(op.results) == 1:
            operands = (firsts.get(operand, operand) for operand in op.operands)
            recipe = (op.name, op.results[0].type, *op.properties.items(), *operands)
            firsts[op.results[0]] = by_recipe.setdefault(recipe, op.results[0])
    return firsts


def _cover_reads(accesses: list[Access], firsts: Mapping[SSAValue, SSAValue]) -> None:
    """Pair reads and writes of one place that a unit makes with nothing in between to order it."""
    by_op: dict[Operation, Access] = {access.op: access for access in accesses}
    for block in {op.parent for op in by_op if op.parent is not None}:
        latest: dict[object, Access] = {}
        for op in block.ops:
            if _may_order_or_leave(op):
                latest.clear()
            elif access := by_op.get(op):
                parts = (access.origin.array, *access.origin.indices)
                place = (*(firsts.get(part, part) for part in parts), access.length)
                if (earlier := latest.get(place)) and earlier.kind != access.kind:
                    (access if access.kind == "read" else earlier).is_covered = True
                    access.follows_read = access.kind == "write"
                latest[place] = access


def _may_order_or_leave(op: Operation) -> bool:
    kinds = (variable.AtomicOp, variable.SubcubeOp, kernel.LocalBarrierOp, kernel.ExitOp)
    return any(isinstance(inner, kinds) for inner in op.walk())
