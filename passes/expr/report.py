"""A planned function in words and numbers, and as a Graphviz graph."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from cubelet.core.target import Target
from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp, NodeOp
from cubelet.dialects.locations import source_of
from cubelet.dialects.ssa import spec_of
from cubelet.passes.expr.estimate import CUBE_COST, VIEWS, Estimator, bytes_of
from cubelet.passes.expr.plan_memory import peak_bytes

_VECTORS_PER_SECOND = 6e9
_BYTES_PER_SECOND = 30e9
"""Rough rates of one core, which the measured times put in their place."""


class Timing(NamedTuple):
    seconds: float
    launches: int


def kernel_groups(function: ssa.FuncOp) -> list[GroupOp]:
    """The groups that become kernels, in the order by which they are numbered."""
    groups = (op for block in function.body.blocks for op in block.ops if isinstance(op, GroupOp))
    return [group for group in groups if not group.ahead and not group.is_scalar]


def _show_time(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def _show_bytes(count: int) -> str:
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} bytes"


def _name_of(node: NodeOp) -> str:
    detail = node.parameters.get("kind") or node.parameters.get("purpose")
    return f"{node.operation} {detail}" if detail else node.operation


def _line_of(node: NodeOp) -> str:
    if not (place := source_of(node)):
        return ""
    return f" at {place.file}:{place.line}" if place.line else f" at {place.file}"


def _quote(*lines: str) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"') for line in lines)
    return '"' + "\\n".join(escaped) + '"'


class Report:
    def __init__(
        self, function: ssa.FuncOp, target: Target, cores: int, timings: Sequence[Timing] = ()
    ) -> None:
        self.function, self.target, self.cores = function, target, cores
        self.estimate = Estimator(function)
        self.groups = kernel_groups(function)
        self.timings = dict(zip(self.groups, timings, strict=False))

    def seconds(self, group: GroupOp) -> float:
        """The longer of the times for its arithmetic and for its traffic."""
        cost = sum(self.estimate(node.cost) for node in group.nodes)
        moved = sum(self.estimate(bytes_of(x)) for x in (*group.inputs, *group.results))
        arithmetic = cost / (_VECTORS_PER_SECOND * self.target.vector_bytes / 4)
        return max(arithmetic, moved / _BYTES_PER_SECOND) / min(self.cores, 1 + cost // CUBE_COST)

    def times(self, groups: Sequence[GroupOp]) -> str:
        if not self.timings:
            return f"estimated {_show_time(sum(map(self.seconds, groups)))}"
        estimated = sum(self.seconds(group) * self.timings[group].launches for group in groups)
        measured = sum(self.timings[group].seconds for group in groups)
        launches = sum(self.timings[group].launches for group in groups)
        repeats = f" in {launches} launches" if launches != len(groups) else ""
        return f"estimated {_show_time(estimated)}, measured {_show_time(measured)}{repeats}"

    def describe(self, node: NodeOp) -> str:
        plan = node.metadata
        if plan["place"] == "cube":
            return "stays in the cube"
        where = "in place" if "into" in plan else "in the arena" if "slot" in plan else "allocated"
        order = f", axes in the order {list(plan['order'])}" if "order" in plan else ""
        size = _show_bytes(self.estimate(node.memory))
        return f"{size} {where}{order}: {plan.get('cut', 'it is needed')}"

    def lines(self) -> Iterator[str]:
        count, peak = len(self.groups), _show_bytes(peak_bytes(self.function, self.estimate))
        yield f"function {self.function.sym_name.data}: {count} kernel{'s' * (count != 1)}"
        yield f"  {self.times(self.groups)}; peak memory {peak}"
        if hints := self.function.hints:
            yield f"  with {', '.join(f'{name} = {value}' for name, value in hints.items())}"
        for number, group in enumerate(self.groups, 1):
            yield f"kernel {number}, over {group.rows.data} rows: {self.times([group])}"
            inline = (n for n in group.nodes if "place" not in n.metadata)
            counts = Counter(n.operation for n in inline if n.operation not in (*VIEWS, "pack"))
            if counts:
                listed = (f"{n} {name}" if n > 1 else name for name, n in counts.items())
                yield f"  computed in line: {', '.join(listed)}"
            for node in group.stored:
                yield f"  {_name_of(node)} {node.spec}{_line_of(node)}"
                if "left" in (plan := node.metadata):
                    unit = "AMX" if self.target.has_amx else "VNNI"
                    ahead = ", which is packed ahead" * plan.get("packed", False)
                    yield f"    on {unit}: {plan['left']} by {plan.get('right')}{ahead}"
                yield f"    {self.describe(node)}"

    def dot_lines(self, prefix: str) -> Iterator[str]:
        """A box for each kernel. Views are left out, and what lies in memory is filled."""
        names: dict[SSAValue, str] = {}

        def declare(value: SSAValue, style: str, *label: str) -> str:
            names[value] = f"{prefix}{len(names)}"
            return f"{names[value]} [label={_quote(*label, str(spec_of(value)))}{style}]"

        arguments = self.function.entry.args
        labels = dict[SSAValue, StringAttr](zip(arguments, self.function.names, strict=True))
        for number, group in enumerate(self.groups, 1):
            for given, own in zip(group.inputs, group.body.block.args, strict=True):
                if given not in names:
                    label = labels[given].data if given in labels else _source_label(given)
                    yield declare(given, ", shape=plaintext", label)
                names[own] = names[given]
            yield f"subgraph cluster_{prefix}{number} {{"
            yield f"label={_quote(f'kernel {number}', self.times([group]))}"
            edges: list[str] = []
            for node in group.nodes:
                sources = dict.fromkeys(names[x] for x in node.inputs if x in names)
                place = node.metadata.get("place")
                if node.operation in (*VIEWS, "pack") and not place and sources:
                    names[node.result] = next(iter(sources))
                    continue
                fill = {"memory": "lightblue", "cube": "lightyellow"}.get(place or "")
                style = (
                    f", style=filled, fillcolor={fill}, tooltip={_quote(self.describe(node))}"
                    if fill
                    else ""
                )
                yield declare(node.result, style, _name_of(node))
                edges += [f"{source} -> {names[node.result]}" for source in sources]
            yield "}"
            yield from edges
            names.update(
                (x, names[node.result])
                for x, node in zip(group.results, group.yielded, strict=True)
            )


def _source_label(value: SSAValue) -> str:
    if isinstance(op := value.owner, GroupOp) and op.ahead:
        return f"{_source_label(op.inputs[0])}, packed"
    if isinstance(op, ssa.LoadConstantOp):
        return op.weight.data if op.weight else "constant"
    return value.name_hint or "value"
