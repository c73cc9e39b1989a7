"""Python's statements, one method for each kind of node."""

import ast
import sys
from abc import ABC
from collections.abc import Callable
from functools import partial
from importlib import import_module

from cubelet.dialects import kernel, variable
from cubelet.dialects.attributes import string
from cubelet.frontends.kernel import arrays, operators, records, sequences, text
from cubelet.frontends.kernel.emitter import FlowEnded
from cubelet.frontends.kernel.environment import adopt, stored_names, walk_scope
from cubelet.frontends.kernel.expressions import ExpressionReader
from cubelet.frontends.kernel.joins import UNASSIGNED
from cubelet.frontends.kernel.values import (
    TALLY,
    WEAK_INT,
    Array,
    Range,
    Scalar,
    Tally,
    Value,
    describe,
    is_item,
    tuple_like,
)

_FAULTS = {
    AssertionError: "assertion",
    IndexError: "index",
    OverflowError: "overflow",
    ValueError: "value",
}
_Place = tuple[Callable[[], Value], Callable[[Value], None]]
"""How to read a target of an assignment, and how to write it."""


def _without_tally(value: Value) -> Value:
    if isinstance(value, Tally):
        return int(value)
    if isinstance(value, Scalar) and value.type.tally:
        return Scalar(value.ssa, value.type._replace(tally=False))
    if isinstance(value, tuple) and len(value) <= sequences.MAX_UNROLLED:
        return tuple_like(type(value), map(_without_tally, value))
    return value


def _as_tally(value: Value) -> Value:
    if isinstance(value, Scalar):
        return Scalar(value.ssa, TALLY) if value.type == WEAK_INT else value
    return Tally(value) if isinstance(value, int) and not isinstance(value, bool) else value


class StatementReader(ExpressionReader, ABC):
    is_kernel = False
    _innermost: ast.For | ast.While | None = None
    _copy: tuple[int, ...] = ()
    """The rounds of the unrolled loops around here. Each copy of a loop has its own types."""

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.visit(statement)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    def visit_Global(self, node: ast.Global) -> None:
        if self.local_names.intersection(node.names):
            raise self.locate(node).error(
                "a kernel cannot assign to a global", "Write results to an array argument."
            )

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = operators.at_compile_time(self.locate(node), import_module, alias.name)
            package = alias.name.partition(".")[0]
            self.variables[alias.asname or package] = (
                module if alias.asname else sys.modules[package]
            )

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        emitter, names = self.locate(node), [alias.name for alias in node.names]
        request = node.module or "", self.function.__globals__, None, names, node.level
        module = operators.at_compile_time(emitter, __import__, *request)
        for alias in node.names:
            found = operators.at_compile_time(emitter, getattr, module, alias.name)
            self.variables[alias.asname or alias.name] = adopt(emitter, alias.name, found)

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Return(self, node: ast.Return) -> None:
        value = node.value and self.evaluate(node.value)
        emitter = self.locate(node)
        if not self.is_kernel:
            self.leave_call(value)
        if value is not None:
            raise emitter.error("a kernel cannot return a value", "Write it to an array argument.")
        emitter.emit(kernel.ReturnOp)
        raise FlowEnded

    # Assignments

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self._evaluate_update(node.targets[0], node.value)
        for target in node.targets:
            self.assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self._evaluate_update(node.target, node.value))

    def _evaluate_update(self, target: ast.expr, node: ast.expr) -> Value:
        """The value for a target. In `n = n + x`, a weak `n` widens `x` as in `n += x`."""
        if not (
            isinstance(target, ast.Name)
            and (name := target.id) in self.variables
            and self.emitter.rules.INT.weak
            and any(isinstance(part, ast.Name) and part.id == name for part in walk_scope([node]))
        ):
            return self.evaluate(node)
        self.locate(node)
        if (old := self.read(name)) is not UNASSIGNED:
            self.variables[name] = _as_tally(old)
        return self.evaluate(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        read, write = self._place(node.target)
        old = read()
        if isinstance(node.target, ast.Name) and self.emitter.rules.INT.weak:
            old = _as_tally(old)
        write(self.operate(node, old, node.value))

    def assign(self, target: ast.expr, value: Value) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            self._place(target)[1](value)
            return
        emitter, names = self.locate(target), target.elts
        parts = list(sequences.elements(emitter, value))
        for place, name in enumerate(names):
            if isinstance(name, ast.Starred) and len(parts) >= len(names) - 1:
                end = place + len(parts) - len(names) + 1
                parts[place:end] = [tuple(parts[place:end])]
        if len(parts) != len(names):
            raise emitter.error(f"cannot unpack {len(parts)} values into {len(names)} targets")
        for name, part in zip(names, parts, strict=True):
            self.assign(name.value if isinstance(name, ast.Starred) else name, part)

    def _bind(self, name: str, value: Value) -> None:
        self.variables[name] = _without_tally(value)
        if isinstance(value, Array) and not self.is_ours:
            op = value.ssa.owner
            if isinstance(op, variable.AllocationOp) and op.label is None:
                op.label = string(name)
                value.storage.name = name

    def _place(self, target: ast.expr) -> _Place:
        """Evaluate the parts of a target, once."""
        if isinstance(target, ast.Name):
            return partial(self.visit_Name, target), partial(self._bind, target.id)
        assert isinstance(target, ast.Subscript | ast.Attribute)
        inner, indexed = target.value, None
        if isinstance(inner, ast.Subscript):
            indexed = self.evaluate(inner.value), self.evaluate(inner.slice)
            container = sequences.get(self.locate(inner), *indexed)
        else:
            container = self.evaluate(inner)
        if isinstance(target, ast.Subscript):
            key = self.evaluate(target.slice)
        elif is_item(container) and target.attr in sequences.COMPONENTS:
            key = sequences.COMPONENTS[target.attr]
        elif isinstance(container, records.Record):
            key = target.attr
        else:
            raise self.locate(target).error(
                f"cannot assign to '{target.attr}' of {describe(container)}"
            )
        if is_item(container) and indexed and isinstance(indexed[0], Array):
            # Only this scalar is written: other units may be writing the rest of the item.
            array, outer = indexed
            container = arrays.as_scalars(self.locate(target), array)
            key = (*outer, key) if isinstance(outer, tuple) else (outer, key)

        def write(value: Value) -> None:
            emitter = self.locate(target)
            if isinstance(container, records.Indexable):
                records.put(emitter, container, key, value)
            elif is_item(container) and isinstance(inner, ast.Name) and inner.id in self.variables:
                self._bind(inner.id, sequences.with_component(emitter, container, key, value))
            else:
                remedy = "Tuples and lists are fixed in a kernel: use cubelet.local_array."
                raise emitter.error(
                    f"cannot assign to a part of {describe(container)}",
                    remedy if isinstance(container, tuple) else "Pass an array, or make one.",
                )

        return lambda: sequences.get(self.locate(target), container, key), write

    # Branches

    def visit_If(self, node: ast.If) -> None:
        condition = self.condition(node.test)
        self.locate(node)
        self.branch(condition, partial(self.run, node.body), partial(self.run, node.orelse))

    def visit_Match(self, node: ast.Match) -> None:
        subject = self.evaluate(node.subject)

        def try_cases(cases: list[ast.match_case]) -> None:
            if cases:
                case = cases[0]
                fits = self._matches(case.pattern, subject)
                if guard := case.guard:
                    fits = self.branch(fits, partial(self.condition, guard), lambda: False)
                fits = self.joiner.force(fits)
                self.branch(fits, partial(self.run, case.body), partial(try_cases, cases[1:]))

        try_cases(node.cases)

    def _matches(self, pattern: ast.pattern, subject: Value) -> Scalar | bool:
        match pattern:
            case ast.MatchValue(value):
                expected = self.evaluate(value)
                tests = [operators.compare(self.locate(pattern), "eq", subject, expected)]
            case ast.MatchSingleton(value):
                tests = [operators.compare(self.locate(pattern), "eq", subject, value)]
            case ast.MatchOr(patterns):
                tests = [self._matches(choice, subject) for choice in patterns]
            case ast.MatchAs(None, name):
                tests = [True]
                if name:
                    self._bind(name, subject)
            case _:
                raise self.locate(pattern).error("a kernel can only match values", "Use if.")
        return operators.combine(self.locate(pattern), "or", tests)

    # Loops

    def _loop_variables(self, node: ast.For | ast.While) -> list[str]:
        head = node.target if isinstance(node, ast.For) else node.test
        bound, changed = stored_names([head, *node.body])
        self.locate(node)
        bound.update(name for name in sorted(changed - bound) if is_item(self.read(name)))
        if node.orelse:
            bound.add(flag := _break_flag(node))
            self.variables[flag] = False
        return sorted(bound)

    def _run_round(self, node: ast.For | ast.While) -> None:
        outer, self._innermost = self._innermost, node
        try:
            self.run(node.body)
        finally:
            self._innermost = outer

    def _run_else(self, node: ast.For | ast.While) -> None:
        if node.orelse:
            was_broken = operators.truth(self.locate(node), self.read(_break_flag(node)))
            self.branch(was_broken, lambda: None, partial(self.run, node.orelse))

    def visit_Break(self, node: ast.Break) -> None:
        self.locate(node)
        if self._innermost is not None and self._innermost.orelse:
            self.variables[_break_flag(self._innermost)] = True
        self.leave_round(kernel.BreakOp)

    def visit_Continue(self, node: ast.Continue) -> None:
        self.locate(node)
        self.leave_round(kernel.ContinueOp)

    def visit_While(self, node: ast.While) -> None:
        def round_with_test() -> None:
            is_true = self.condition(node.test)
            self.branch(is_true, lambda: None, partial(self.leave_round, kernel.BreakOp))
            self._run_round(node)

        names = self._loop_variables(node)
        if stored_names([node.test])[0]:
            self.while_loop((node, self._copy), names, lambda: True, round_with_test)
        else:
            test = partial(self.condition, node.test)
            self.while_loop((node, self._copy), names, test, partial(self._run_round, node))
        self._run_else(node)

    def _unroll(self, node: ast.For, parts: tuple[Value, ...]) -> None:
        outer = self._copy
        try:
            for place, part in enumerate(parts):
                self._copy = (*outer, place)
                self.assign(node.target, part)
                self.run(node.body)
        finally:
            self._copy = outer
        self.run(node.orelse)

    def visit_For(self, node: ast.For) -> None:
        sequence = self.evaluate(node.iter)
        emitter = self.locate(node.iter)
        is_range = isinstance(sequence, Range | range)
        count = None if isinstance(sequence, Range) else sequences.length(emitter, sequence)
        if count == 0 or (sequences.is_listed(sequence) and not _jumps(node)):
            self._unroll(node, sequences.elements(emitter, sequence))
            return

        def body(counter: Scalar) -> None:
            emitter = self.locate(node.iter)
            part = counter if is_range else sequences.element(emitter, sequence, counter)
            self.assign(node.target, part)
            self._run_round(node)

        bounds = (
            Range(sequence.start, sequence.stop, sequence.step) if is_range else Range(0, count, 1)
        )
        self.counted_loop((node, self._copy), self._loop_variables(node), bounds, body)
        self._run_else(node)

    # Faults

    def visit_Assert(self, node: ast.Assert) -> None:
        holds = self.condition(node.test)
        if holds is True:
            return

        def fail() -> None:
            self._fault(node, False, "assertion", self.evaluate(node.msg) if node.msg else claim)

        claim = f"assertion failed: {ast.unparse(node.test)}"
        if holds is not False and (node.msg is None or isinstance(node.msg, ast.Constant)):
            self._fault(node, holds, "assertion", self.evaluate(node.msg) if node.msg else claim)
        else:  # The message is evaluated only if it is needed.
            self.locate(node)
            self.branch(holds, lambda: None, fail)

    def visit_Raise(self, node: ast.Raise) -> None:
        call = node.exc if isinstance(node.exc, ast.Call) else None
        kind = node.exc and self.evaluate(call.func if call else node.exc)
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise self.locate(node).error("expected an exception class after raise")
        details = self.evaluate_all(call.args) if call else []
        message = text.concatenate(self.locate(node), details, ", ")
        fault = next((name for base, name in _FAULTS.items() if issubclass(kind, base)), "error")
        parts = [kind.__name__, message] if details else [kind.__name__]
        self._fault(node, False, fault, text.concatenate(self.emitter, parts, ": "))

    def _fault(self, node: ast.stmt, holds: Scalar | bool, fault: str, detail: Value) -> None:
        emitter = self.locate(node)
        message = text.show(emitter, detail)
        condition = emitter.convert(holds, emitter.rules.BOOL)
        emitter.require(condition, fault, message.template, *message.values)
        if holds is False:
            raise FlowEnded


def _break_flag(loop: ast.For | ast.While) -> str:
    """A hidden variable that tells the `else` of a loop whether it was left by `break`."""
    return f"break from {loop.lineno}:{loop.col_offset}"


def _jumps(loop: ast.For) -> bool:
    """Whether a `break` or `continue` belongs to this loop."""

    def search(statements: list[ast.stmt]) -> bool:
        return any(
            isinstance(node, ast.Break | ast.Continue)
            or (isinstance(node, ast.For | ast.While) and search(node.orelse))
            for node in walk_scope(statements, stop=(ast.For, ast.While, ast.FunctionDef))
        )

    return search(loop.body)
