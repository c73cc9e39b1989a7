"""What a jit function asks of the compiler. It imports xDSL, so a cache hit never imports it."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.context import Context

from cubelet.core.weights import prepare_weights
from cubelet.dialects import ssa
from cubelet.frontends.numpy.tracing import Recording
from cubelet.frontends.numpy.versions import Compiled, Version
from cubelet.passes.ssa.phis import ArgumentsToPhisPass
from cubelet.runtime import compiler
from cubelet.runtime.settings import Settings


def _function(recording: Recording) -> ssa.FuncOp:
    return next(op for op in recording.module.ops if isinstance(op, ssa.FuncOp))


def may_use_plug_ins(recording: Recording) -> bool:
    return compiler.may_use_plug_ins(recording.module)


def compile_recording(recording: Recording, settings: Settings) -> Compiled:
    name = _function(recording).sym_name.data
    artefact = compiler.compile_module(recording.module, settings)
    entry = next(entry for entry in artefact.entries if entry.name == name)
    weights = prepare_weights(entry.weights, recording.weights)
    return Compiled(artefact, name, tuple(weights), recording.plan)


def interpreter_for(
    recording: Recording, settings: Settings
) -> Callable[[list[Any]], Sequence[Any]]:
    from cubelet.interpreter import interpret

    function = _function(recording)
    weights = [recording.weights[name] for name in function.weights]
    return lambda values: interpret(recording.module, settings.cpu).call(
        function.sym_name.data, [*values, *weights]
    )


def stage_text(recording: Recording, stage: str, settings: Settings) -> str:
    if stage == "ssa":
        ArgumentsToPhisPass().apply(Context(), recording.module)
    return compiler.stage_text(recording.module, stage, settings)


def explain(
    recording: Recording, inputs: Sequence[Any], settings: Settings, compiles: Sequence[str]
) -> str:
    from cubelet.runtime.explaining import explain_plan

    name, values = _function(recording).sym_name.data, Version(recording.plan, {}).values(inputs)
    return explain_plan(recording.module, settings, name, values, recording.weights, compiles)
