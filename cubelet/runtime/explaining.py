"""`.explain()` for tensor programs: the kernels, the reasons for the cuts, time and memory."""

import html
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from cubelet.core import dims
from cubelet.core.target import find_target
from cubelet.core.weights import prepare_weights
from cubelet.dialects import ssa
from cubelet.dialects.ssa.parameters import parameters_attr
from cubelet.lowering import pipeline
from cubelet.lowering.expr_to_kernel.lower import ExprToKernelPass
from cubelet.passes.expr.estimate import functions_of
from cubelet.passes.expr.report import Report, Timing, kernel_groups
from cubelet.runtime.library import get_threads
from cubelet.runtime.loading import load_module
from cubelet.runtime.settings import Settings

_RUNS = 5


class Explanation(str):
    """Text that also has a picture: `dot` is its Graphviz source, which a notebook shows."""

    dot: str

    def __new__(cls, text: str, dot: str = "") -> Self:
        explanation = super().__new__(cls, text)
        explanation.dot = dot
        return explanation

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        """The text above the picture, if Graphviz is installed."""
        if (program := shutil.which("dot")) is None:
            return None
        drawn = subprocess.run(
            [program, "-Tsvg"], input=self.dot.encode(), capture_output=True, check=True
        )
        svg = drawn.stdout.decode()
        return f"<pre>{html.escape(self)}</pre>{svg[svg.index('<svg') :]}"


def _measure(
    module: ModuleOp,
    function: ssa.FuncOp,
    cpu: str,
    arguments: Sequence[Any],
    weights: Mapping[str, Any],
) -> list[Timing]:
    """The least time of each kernel in a few calls, which write to copies of the arguments."""
    name, parameters = function.sym_name.data, function.parameters
    ExprToKernelPass(cpu, timed=name).apply(Context(), timed := module.clone())
    loaded = load_module(timed, name, cpu=cpu)
    packed = prepare_weights(loaded.entry.weights, weights)
    written = [
        n for n, each in enumerate(parameters) if n in function.updates or each.layout == "memory"
    ]
    times = np.zeros((_RUNS, len(kernel_groups(function)), 2), np.int64)
    for row in times:
        copies = [np.array(x, order="C") if n in written else x for n, x in enumerate(arguments)]
        loaded(*copies, row.reshape(-1), *packed)
    return [Timing(nanoseconds * 1e-9, launches) for nanoseconds, launches in times.min(0).tolist()]


def explain_plan(
    module: ModuleOp,
    settings: Settings,
    entry: str | None = None,
    arguments: Sequence[Any] = (),
    weights: Mapping[str, Any] = {},
    compiles: Sequence[str] = (),
) -> Explanation:
    """Explain a module of a tensor level, which is used up.

    The function `entry`, if one is named, is run on `arguments` and `weights` to measure it.
    `compiles` holds the reason for each compile so far.
    """
    options = pipeline.Options(
        cpu=settings.cpu,
        strategy=settings.strategy,
        memory_budget=settings.memory_budget,
        precision=settings.precision,
    )
    for step in pipeline.passes_to(module, "kernel", options):
        if isinstance(step, ExprToKernelPass):
            break
        step.apply(Context(), module)
    target, cores = find_target(settings.cpu), get_threads()
    lines = [f"CPU: {target.cpu}, with vectors of {target.vector_bytes} bytes, on {cores} threads"]
    lines += [f"compile {number}: {reason}" for number, reason in enumerate(compiles, 1)]
    dot = ["digraph plan {", "fontname=Helvetica", "node [shape=box, fontname=Helvetica]"]
    for number, function in enumerate(functions_of(module)):
        timings: list[Timing] = []
        if function.sym_name.data == entry:
            timings = (
                _measure(module, function, settings.cpu, arguments, weights)
                if target.runs_here
                else []
            )
            shapes = zip(function.parameters, map(np.shape, arguments), strict=True)
            extents = (
                pair for each, shape in shapes for pair in zip(each.spec.shape, shape, strict=False)
            )
            actual = {name: size for extent, size in extents if (name := dims.name_of(extent))}
            function.hints_attr = parameters_attr(function.hints | actual)
        report = Report(function, target, cores, timings)
        lines += report.lines()
        dot += report.dot_lines(f"f{number}_")
    return Explanation("\n".join(lines) + "\n", "\n".join([*dot, "}"]) + "\n")
