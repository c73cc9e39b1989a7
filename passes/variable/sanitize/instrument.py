"""Decides which checks a kernel needs, and adds them."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from cubelet.core.errors import CompileError
from cubelet.dialects import kernel, variable
from cubelet.dialects.locations import source_of
from cubelet.passes.kernel.convergence import barriers_in
from cubelet.passes.structure import kernels, nested_ops
from cubelet.passes.variable.convergence import cubes_converge
from cubelet.passes.variable.flatten_accesses import flatten
from cubelet.passes.variable.sanitize.accesses import find_accesses
from cubelet.passes.variable.sanitize.barriers import BarrierChecks
from cubelet.passes.variable.sanitize.code import Code, Prologue
from cubelet.passes.variable.sanitize.intervals import find_intervals
from cubelet.passes.variable.sanitize.nans import trap_nans
from cubelet.passes.variable.sanitize.ordering import Ordering, acquires
from cubelet.passes.variable.sanitize.races import RaceCheck, may_race
from cubelet.passes.variable.sanitize.stamps import Stamps
from cubelet.passes.variable.sanitize.unwritten import check_written


def instrument_module(module: ModuleOp, granule: int, traps_nans: bool) -> None:
    launches = (op for op in module.walk() if isinstance(op, kernel.LaunchOp))
    launched = {op.kernel.root_reference.data for op in launches}
    for entry in kernels(module):
        ops = nested_ops(entry)
        if units := next((op for op in ops if isinstance(op, kernel.UnitsOp)), None):
            raise CompileError("the sanitizer needs a kernel with its barriers", source_of(units))
        if traps_nans:
            trap_nans(ops)
        _instrument(entry, None if entry.sym_name.data in launched else granule)


def _instrument(entry: kernel.FuncOp, granule: int | None) -> None:
    entry.unchecked = None
    origins = flatten(entry)
    barriers = barriers_in(ops := nested_ops(entry))
    accesses = find_accesses(ops, origins, find_intervals(entry, barriers), granule)
    racing = [access for access in accesses if may_race(access) and not entry.lockstep]
    may_diverge = bool(barriers) and entry.cube_size > 1 and not cubes_converge(entry, barriers)
    top = Prologue(entry)

    # Each check goes right behind its op, so those that are built last run first.
    if racing or may_diverge:
        sites: dict[Operation, str] = {access.op: access.noun for access in racing}
        ends = [op for op in ops if isinstance(op, kernel.ReturnOp)]
        if may_diverge:
            sites |= dict.fromkeys(barriers, "barrier") | dict.fromkeys(ends, "return")
        orders = bool(racing) and any(
            acquires(op) or isinstance(op, variable.SubcubeOp) for op in ops
        )
        stamps = Stamps(top, sites, has_ticks=orders)
        between_cubes = any(access.region.space == "global" for access in racing)
        ordering = Ordering(stamps, ops, between_cubes) if orders else None
        checks = BarrierChecks(stamps, barriers) if may_diverge else None
        for barrier in barriers:
            stamps.pass_barrier(after := Code.behind(barrier))
            if checks:
                checks.check_arrival(barrier)
                checks.check_departure(after)
        if checks:
            for end in ends:
                checks.note_end(end)
        for access in racing:
            RaceCheck(access, stamps, ordering).build()
    for access in accesses:
        if access.region.space != "global":
            check_written(access, top)
    top.finish()
