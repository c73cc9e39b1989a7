"""`--check-each-pass`: finds the first pass that changes what a program computes."""

import argparse
import contextlib
import copy
import io
import math
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from cubelet.core.abi import Entry
from cubelet.core.dtypes import from_numpy
from cubelet.core.errors import CompileError, Error, KernelError
from cubelet.dialects.locations import source_of
from cubelet.runtime.loading import load_module
from cubelet.tools import values
from cubelet.tools.diagnostics import Diagnostic
from cubelet.tools.run import call

# Passes on tensors may reorder sums. From the kernel level down, every bit must stay.
_TENSOR_LEVELS = {"graph", "ssa", "expr"}
_TENSOR_TOLERANCE = 1e-4
_LEAST_EXTENT = 8


class ResultChecker:
    """Interprets the input, and then the IR after each pass, always on the same arguments."""

    def __init__(self, module: ModuleOp, options: argparse.Namespace) -> None:
        self.options, self.place = options, source_of(module)
        has_tensors = any(op.dialect_name() in _TENSOR_LEVELS for op in module.walk())
        default = _TENSOR_TOLERANCE if has_tensors else 0.0
        self.tolerance = default if options.tolerance is None else options.tolerance
        self.entry_name, self.arguments = options.entry, None
        self.expected: dict[str, Any] | None = None
        self.start(module, "the input")

    def start(self, module: ModuleOp, stage: str) -> None:
        """Take the first IR that the interpreter has rules for as the reference."""
        try:
            self.expected = self.run(module)
        except CompileError as error:
            Diagnostic("warning", f"{stage} is not checked: {error.message}").report()
        except KernelError as error:
            remedy = "Choose inputs on which it runs, with --input and --count."
            raise Error(f"{stage} fails: {error.message}", error.location, remedy) from None

    def __call__(self, step: ModulePass, module: ModuleOp) -> None:
        if self.expected is None:
            self.start(module, f"the IR after '{step.name}'")
            return
        try:
            found = self.run(module)
        except KernelError as error:
            message = f"pass '{step.name}' makes the program fail: {error.message}"
            raise Error(message, error.location) from None
        for name, expected in self.expected.items():
            if name in found and (change := _difference(expected, found[name], self.tolerance)):
                raise Error(f"pass '{step.name}' changes the result: {name}{change}", self.place)

    def run(self, module: ModuleOp) -> dict[str, Any]:
        program = load_module(module, self.entry_name, interpret=True)
        if self.arguments is None:
            self.entry_name, self.arguments = program.entry.name, self.choose(program.entry)
        arguments = copy.deepcopy(self.arguments)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            found = call(program, arguments, self.options)
        # An array that a pass has made read-only must still hold what it should.
        names = (parameter.name for parameter in program.entry.parameters)
        lines = np.array(sorted(printed.getvalue().splitlines()))
        return dict(zip(names, arguments, strict=True)) | found | {"the printed line": lines}

    def choose(self, entry: Entry) -> list[Any]:
        """The given arguments, and for the rest random ones with an element for each unit."""
        given, rng = (
            values.assign(entry, self.options.inputs),
            np.random.default_rng(self.options.seed),
        )
        dims = entry.cube_dim or (1, 1, 1)
        units = [count * dim for count, dim in zip(self.options.count, dims, strict=True)]
        arguments = []
        for parameter in entry.parameters:
            dtype, shape = values.dtype_and_shape(parameter.type)
            extent = max(math.prod(units) if len(shape) == 1 else max(units), _LEAST_EXTENT)
            text = "x".join(str(extent if n is None else n) for n in shape)
            if shape or not dtype.is_integer:
                text = f"random:{text}".rstrip(":")
            else:  # It is likely to be a length.
                text = str(min(extent, dtype.limits[1]))
            arguments.append(values.read_value(parameter, given.get(parameter.name, text), rng))
        return arguments


def _difference(expected: Any, found: Any, tolerance: float) -> str | None:
    """The end of a sentence about the first element that differs, if one does."""
    expected, found = np.asarray(expected), np.asarray(found)
    if expected.shape != found.shape:
        return f" has the shape {found.shape}, and had {expected.shape}"
    same = np.asarray(expected == found)
    if (dtype := from_numpy(expected.dtype)) and dtype.is_float:
        old, new = expected.astype(np.float64), found.astype(np.float64)
        if tolerance:
            largest = np.abs(old[np.isfinite(old)]).max(initial=0)
            same = np.isclose(new, old, rtol=0, atol=tolerance * largest)
        else:
            same &= np.signbit(old) == np.signbit(new)
        same = same | (np.isnan(old) & np.isnan(new))
    if same.all():
        return None
    index = np.unravel_index(np.argmin(same), same.shape)
    place = f"[{', '.join(map(str, index))}]" if index else ""
    return f"{place} is {found[index]}, and was {expected[index]}"
