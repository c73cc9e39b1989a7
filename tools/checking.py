"""`--check-each-pass`: finds the first pass that changes what a program computes."""

import argparse
import contextlib
import copy
import io
import math
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.traits import SymbolTable

from cubelet.core import dims
from cubelet.core.abi import Entry, Parameter
from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import DTYPES, from_numpy
from cubelet.core.errors import CompileError, Error, KernelError
from cubelet.core.weights import Weight
from cubelet.dialects import ssa
from cubelet.dialects.locations import source_of
from cubelet.runtime.compiler import Interpreted
from cubelet.runtime.grids import parse_grid
from cubelet.runtime.loading import load_module
from cubelet.runtime.parameters import check_arguments
from cubelet.runtime.settings import Settings
from cubelet.tools import values
from cubelet.tools.diagnostics import Diagnostic

# Passes on tensors may reorder sums. From the kernel level down, every bit must stay.
_TENSOR_LEVELS = {"graph", "ssa", "expr"}
_TENSOR_TOLERANCE = 1e-4
_LEAST_EXTENT = 8
_ONE = (1, 1, 1)


class ResultChecker:
    """Interprets the input, and then the IR after each pass, always on the same arguments."""

    def __init__(self, module: ModuleOp, options: argparse.Namespace) -> None:
        self.options, self.place = options, source_of(module)
        if any(op.dialect_name() == "graph" for op in module.ops):
            remedy = "Compare what cubelet-run prints with and without --interpret."
            raise Error("a graph has state, so its passes cannot be checked", self.place, remedy)
        has_tensors = any(op.dialect_name() in _TENSOR_LEVELS for op in module.walk())
        default = _TENSOR_TOLERANCE if has_tensors else 0.0
        self.tolerance = default if options.tolerance is None else options.tolerance
        self.rng = np.random.default_rng(options.seed)
        self.entry: Entry | None = None
        self.arguments: list[Any] = []
        self.weights: dict[str, Any] = {}
        self.expected: dict[str, Any] | None = None
        self.obstacle = ""
        self.start(module, "the input")

    def start(self, module: ModuleOp, stage: str) -> None:
        """Take the first IR that the interpreter has rules for as the reference."""
        try:
            self.expected = self.run(module)
        except CompileError as error:
            if error.message != self.obstacle:
                Diagnostic("warning", f"{stage} is not checked: {error.message}").report()
            self.obstacle = error.message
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
            if change := _difference(expected, found.get(name, ()), self.tolerance):
                raise Error(f"pass '{step.name}' changes the result: {name}{change}", self.place)

    def finish(self) -> None:
        if self.expected is None:
            raise Error(f"no pass could be checked: {self.obstacle}", self.place)

    def run(self, module: ModuleOp) -> dict[str, Any]:
        if self.entry is None:
            self.choose_arguments(module)
        assert self.entry is not None
        code, arguments = Interpreted(module.clone(), Settings()), copy.deepcopy(self.arguments)
        if (entry := code.entries.get(self.entry.name)) is None:
            raise KernelError(f"there is no {self.entry.name} any more", self.place)
        weights = [self.weight(*each) for each in _weights_of(_function(module, entry))]
        grid = (self.options.count, None, self.options.shared_bytes)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            returned = code.run(
                entry, arguments + weights, parse_grid(grid, entry.cube_dim or _ONE)
            )
        lines = np.array(sorted(printed.getvalue().splitlines()))
        return values.outcome(self.entry, arguments, returned) | {"the printed line": lines}

    def weight(self, weight: Weight, is_packed: bool) -> Any:
        if weight.name not in self.weights:
            spec = ArraySpec(DTYPES[weight.dtype], weight.shape, "input")
            self.weights[weight.name] = values.read_value(Parameter("", spec), "random", self.rng)
        return weight.prepare(self.weights[weight.name]) if is_packed else self.weights[weight.name]

    def choose_arguments(self, module: ModuleOp) -> None:
        """The given ones, and for the rest random ones with an element for each unit."""
        entry = load_module(module, self.options.entry, interpret=True).entry
        function = _function(module, entry)
        if isinstance(function, ssa.FuncOp):
            declared = [_example_shape(function, each.spec.shape) for each in function.parameters]
        else:
            count = len(entry.parameters) - len(_weights_of(function))
            entry = entry._replace(parameters=entry.parameters[:count])
            declared = [values.dtype_and_shape(each.type)[1] for each in entry.parameters]
        units = [n * dim for n, dim in zip(self.options.count, entry.cube_dim or _ONE, strict=True)]
        given, arguments = values.assign(entry, self.options.inputs), []
        for parameter, shape in zip(entry.parameters, declared, strict=True):
            dtype = values.dtype_and_shape(parameter.type)[0]
            extent = max(math.prod(units) if len(shape) == 1 else max(units), _LEAST_EXTENT)
            text = "x".join(str(extent if n is None else n) for n in shape)
            if shape or not dtype.is_integer:
                text = f"random:{text}".rstrip(":")
            else:  # It is likely to be a length.
                text = str(min(extent, dtype.limits[1]))
            arguments.append(
                values.read_value(parameter, given.get(parameter.name, text), self.rng)
            )
        self.entry, self.arguments = entry, check_arguments(entry, arguments)


def _function(module: ModuleOp, entry: Entry) -> Operation:
    function = SymbolTable.lookup_symbol(module, entry.name)
    assert function is not None
    return function


def _example_shape(function: ssa.FuncOp, shape: dims.Shape) -> tuple[Any, ...]:
    sizes = dict.fromkeys(dims.symbols_of(*shape), _LEAST_EXTENT) | function.hints
    return tuple(dims.substitute(extent, sizes) for extent in shape)


def _weights_of(function: Operation) -> list[tuple[Weight, bool]]:
    """What follows the arguments: plain arrays for tensor code, and packed ones for host code."""
    if isinstance(function, ssa.FuncOp):
        listed: Any = function.weights.items()
        return [(Weight(name, dtype.name, shape), False) for name, (dtype, shape) in listed]
    listed = function.attributes.get("weights", ())
    return [(Weight.from_text(text.data), True) for text in listed]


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
