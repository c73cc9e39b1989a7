"""Runs a generated kernel both ways, and finds the pass that is to blame for a difference."""

import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cubelet.core.errors import KernelError
from cubelet.core.target import find_target
from cubelet.dialects.context import parse, to_text
from cubelet.dialects.verify import verify
from cubelet.interpreter import interpret
from cubelet.lowering import pipeline
from cubelet.runtime.loading import load_module

_CPUS = ("x86-64-v2", "x86-64-v3", "host", "emulated-amx")
CPUS = [cpu for cpu in _CPUS if find_target(cpu).runs_here]


def cpu_for(seed):
    return CPUS[seed % len(CPUS)]


class Outcome(NamedTuple):
    fault: KernelError | None
    arrays: dict


def _outcome(program, launch):
    arguments, names = program.arguments(), next(iter(program.module.ops)).parameter_names
    try:
        launch(arguments)
    except KernelError as fault:
        return Outcome(fault, {})
    named = zip(names, arguments, strict=True)
    return Outcome(None, {name: _whole(x) for name, x in named if isinstance(x, np.ndarray)})


def _whole(array):
    """With the gaps between its elements, and one payload for all NaNs."""
    array = array if array.base is None else array.base
    if array.dtype.kind in "biu":
        return array
    return np.where(array != array, array.dtype.type(np.nan), array)


def interpreted(program, cpu, module=None):
    machine = interpret(module or program.module, cpu)
    return _outcome(
        program,
        lambda values: machine.launch(
            "generated", program.cube_count, values, program.shared_bytes
        ),
    )


def compiled(program, cpu, sanitize=False):
    loaded = load_module(program.module, cpu=cpu, sanitize=sanitize)
    launch = loaded[program.cube_count, None, program.shared_bytes]
    return _outcome(program, lambda values: launch(*values))


def difference(expected, found):
    """What differs, or None. Of several faults in one cube, either may be the one reported."""
    if expected.fault or found.fault:
        if expected.fault and found.fault and expected.fault.cube == found.fault.cube:
            return None
        return f"wrong fault: expected {expected.fault}, but got {found.fault}"
    for name, right in expected.arrays.items():
        wrong = found.arrays[name]
        unequal = right.view(f"u{right.itemsize}") != wrong.view(f"u{wrong.itemsize}")
        if unequal.any():
            at = tuple(np.argwhere(unequal)[0].tolist())
            return f"wrong result: {name}{list(at)} is {wrong[at]}, not {right[at]}"
    return None


def _described(error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name} {frame.name}"
    return f"{type(error).__name__} in {place}: {' '.join(str(error).split())[:300]}"


def compare(program, cpu, sanitize=False):
    """What goes wrong with a kernel, or None. The text up to the first colon is the kind."""
    try:
        return difference(interpreted(program, cpu), compiled(program, cpu, sanitize))
    except Exception as error:
        return _described(error)


def blame(program, cpu):
    """The first pass whose output is invalid or means something else, and why; or None.

    The output is printed and parsed back, and then interpreted.
    """
    expected, module = interpreted(program, cpu), program.module.clone()
    for step in pipeline.passes_to(module, "llvm", pipeline.Options(cpu=cpu)):
        try:
            step.apply(None, module)
            verify(module)
            if found := difference(expected, interpreted(program, cpu, parse(to_text(module)))):
                return step.name, found
        except Exception as error:
            return step.name, _described(error)
    return None
