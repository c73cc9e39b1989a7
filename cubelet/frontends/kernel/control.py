"""Run-time control flow: branches, loops and the exits from them, as regions of the IR."""

from collections.abc import Callable, Collection, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, Region

from cubelet.dialects import kernel
from cubelet.dialects.elementwise import ElementwiseOp
from cubelet.dialects.types import INDEX_TYPE
from cubelet.frontends.kernel.emitter import Emitter, FlowEnded
from cubelet.frontends.kernel.joins import RESULT, UNASSIGNED, Edge, Join, Joined, Joiner, Kind
from cubelet.frontends.kernel.operators import combine, compare, require, select
from cubelet.frontends.kernel.values import WEAK_INT, Range, Scalar, Value, is_number

Variables = dict[str, Value]

# Both sides of a conditional expression are computed if together they cost no more than this.
_MAX_SPECULATED_COST = 16
_FAR = 1 << 62


class Path(NamedTuple):
    """Where control leaves a region, and the variables there."""

    end: Operation
    variables: Variables


@dataclass
class Loop:
    exits: list[Path] = field(default_factory=list)
    has_break: bool = False


class Flow:
    """The variables of one function, as control passes through its body."""

    def __init__(self, emitter: Emitter, variables: Variables) -> None:
        self.emitter, self.joiner, self.variables = emitter, Joiner(emitter), variables
        self.loops: list[Loop] = []
        self.returns: list[tuple[Operation, Value]] = []
        self._settled_kinds: dict[tuple[object, str], Kind] = {}

    def read(self, name: str) -> Value:
        """A variable's value, or UNASSIGNED."""
        value = self.variables.get(name, UNASSIGNED)
        loaded = self.joiner.force(value)
        if loaded is UNASSIGNED and isinstance(value, Joined):
            join = value.join
            if join.is_open and self.emitter.block is not value.block:
                join.kind = WEAK_INT  # Under a condition, it may come from an earlier round.
                return self.joiner.force(value)
        return loaded

    @contextmanager
    def _region(self, block: Block, end: type[Operation], paths: list[Path]) -> Generator[None]:
        """Fill a block. If control reaches its end, add that to `paths`."""
        with self.emitter.inside(block):
            location, is_alive = self.emitter.location, False
            with suppress(FlowEnded):
                yield
                is_alive = True
            if not isinstance(block.last_op, kernel.ExitOp):
                self.emitter.location = location
                last = self.emitter.emit(end)
                if is_alive:
                    paths.append(Path(last, self.variables))

    def branch(
        self, condition: Scalar | bool, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """`then() if condition else otherwise()`. The result may still have to be forced."""
        if not isinstance(condition, Scalar):
            return then() if condition else otherwise()
        before, blocks = self.variables, (Block(), Block())
        paths: list[Path] = []
        for block, arm in zip(blocks, (then, otherwise), strict=True):
            self.variables = dict(before)
            with self._region(block, kernel.EndIfOp, paths):
                result = arm()
                self.variables[RESULT] = result
        self.variables = before
        if len(paths) == 2 and self._can_speculate(paths):
            for block, path in zip(blocks, paths, strict=True):
                block.erase_op(path.end)
                self.emitter.splice(block)
            return select(self.emitter, condition, *(path.variables[RESULT] for path in paths))
        regions = [Region(block) for block in blocks]
        op = self.emitter.emit(kernel.IfOp, (condition.ssa,), regions=regions)
        if not paths:
            raise FlowEnded
        self.variables = {
            name: self.joiner.join(
                name,
                op,
                [(end, variables.get(name, UNASSIGNED)) for end, variables in paths],
                before.get(name, UNASSIGNED),
            )
            for name in {name: None for path in paths for name in path.variables}
        }
        return self.variables.pop(RESULT)

    def _can_speculate(self, paths: list[Path]) -> bool:
        """Whether both arms only compute a number, and cheaply."""
        results, cost = [path.variables[RESULT] for path in paths], 0
        if not all(map(is_number, results)):
            return False
        for end, variables in paths:
            if any(
                name != RESULT and value is not self.variables.get(name, UNASSIGNED)
                for name, value in variables.items()
            ):
                return False
            op = end
            while (op := op.prev_op) is not None:
                if not isinstance(op, ElementwiseOp):
                    return False
                cost += op.function.cost
        dtype = self.emitter.common_type(*results).dtype
        is_checked = any(self.emitter.needs_check(result, dtype) for result in results)
        return cost <= _MAX_SPECULATED_COST and not is_checked

    def counted_loop(
        self, key: object, names: Collection[str], bounds: Range, body: Callable[[Scalar], None]
    ) -> None:
        """A loop over a range, whose body may assign the variables `names`."""
        self._require_no_overflow(bounds)
        operands = [self.emitter.index(bound) for bound in (bounds.start, bounds.stop, bounds.step)]

        def start() -> Operation:
            region = Region(Block(arg_types=(INDEX_TYPE,)))
            return self.emitter.emit(kernel.LoopOp, operands, regions=(region,))

        def fill(op: Operation, joins: list[Join], loop: Loop) -> None:
            block = op.regions[0].block
            self._enter(joins, block)
            with self._region(block, kernel.EndLoopOp, loop.exits):
                body(self.emitter.integer(block.args[0]))

        self._loop(key, names, start, fill)

    def _require_no_overflow(self, bounds: Range) -> None:
        """A counter that passes its end by more than one may wrap round, and never stop."""
        emitter, step = self.emitter, bounds.step
        if emitter.checked and step not in (1, -1):
            for bound in (bounds.stop, step):
                tests = [
                    compare(emitter, *test) for test in (("lt", -_FAR, bound), ("lt", bound, _FAR))
                ]
                template = "in a range with a step, {} is too far from zero: the limit is 2**62"
                require(emitter, combine(emitter, "and", tests), "overflow", template, bound)

    def while_loop(
        self,
        key: object,
        names: Collection[str],
        test: Callable[[], Scalar | bool],
        body: Callable[[], None],
    ) -> None:
        """A loop whose test assigns no variables."""
        is_endless = False

        def start() -> Operation:
            return self.emitter.emit(kernel.WhileOp, regions=(Region(Block()), Region(Block())))

        def fill(op: Operation, joins: list[Join], loop: Loop) -> None:
            nonlocal is_endless
            first, second = (region.block for region in op.regions)
            self._enter(joins, first)
            with self.emitter.inside(first):
                goes_on = False
                with suppress(FlowEnded):
                    goes_on = test()
                condition = self.emitter.convert(goes_on, self.emitter.rules.BOOL)
                self.emitter.emit(kernel.ConditionOp, (condition,))
            self._enter(joins, second)
            with self._region(second, kernel.EndLoopOp, loop.exits):
                if goes_on is not False:
                    body()
            is_endless = goes_on is True and not loop.has_break

        self._loop(key, names, start, fill)
        if is_endless:
            raise FlowEnded

    def _enter(self, joins: list[Join], block: Block | None) -> None:
        self.variables = self.variables | {join.name: Joined(join, block) for join in joins}

    def _loop(
        self,
        key: object,
        names: Collection[str],
        start: Callable[[], Operation],
        fill: Callable[[Operation, list[Join], Loop], None],
    ) -> None:
        """Translate a loop again until its variables' types hold what the body assigns to them."""
        before, return_count, location = self.variables, len(self.returns), self.emitter.location
        while True:
            op = start()
            joins = [
                Join(
                    name,
                    op,
                    [Edge(op, before.get(name, UNASSIGNED), is_prior=True)],
                    is_open=True,
                    kind=self._settled_kinds.get((key, name)),
                )
                for name in names
            ]
            self.loops.append(loop := Loop())
            fill(op, joins, loop)
            self.loops.pop()
            self.variables, self.emitter.location = before, location
            for join in joins:
                join.is_open = False
                join.edges += (Edge(end, variables[join.name]) for end, variables in loop.exits)
            used = [join for join in joins if join.cells is not None]
            wider = {
                (key, join.name): kind
                for join in used
                if (kind := self.joiner.widest_kind(join)) is not None and kind != join.kind
            }
            if not wider:
                break
            self._settled_kinds |= wider
            del self.returns[return_count:]
            for stale in (op, *(cell.owner for join in used for cell in join.cells or ())):
                assert isinstance(stale, Operation)
                stale.detach()
                stale.erase(safe_erase=False)
        self.joiner.connect(*used)
        self._enter(joins, None)

    def leave_round(self, exit: type[kernel.BreakOp | kernel.ContinueOp]) -> None:
        loop = self.loops[-1]
        loop.exits.append(Path(self.emitter.emit(exit), self.variables))
        loop.has_break |= exit is kernel.BreakOp
        raise FlowEnded

    def leave_call(self, result: Value) -> None:
        self.returns.append((self.emitter.emit(kernel.LeaveOp), result))
        raise FlowEnded

    def inlined(self, body: Callable[[], None]) -> Value:
        """Translate the body of a helper function, and give its result."""
        block = Block()
        with self._region(block, kernel.LeaveOp, []):
            body()
            self.leave_call(None)
        assert block.last_op is not None
        if all(end.parent is block for end, _ in self.returns):
            block.erase_op(block.last_op)
            self.emitter.splice(block)
            if not self.returns:
                raise FlowEnded
            return self.returns[0][1]
        op = self.emitter.emit(kernel.ScopeOp, regions=(Region(block),))
        self.variables = {}  # They are out of reach now, even for a function defined among them.
        return self.joiner.join(RESULT, op, self.returns, UNASSIGNED)
