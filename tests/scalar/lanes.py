"""Elementwise `simd` kernels, compiled for a chosen CPU and called on the test's own thread."""

import ctypes
from typing import NamedTuple

import numpy as np

from cubelet.core.dtypes import BOOL, DType
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.core.target import find_target
from cubelet.dialects.constants import format_number
from cubelet.dialects.context import parse
from cubelet.dialects.types import ir_type
from cubelet.dialects.verify import verify
from cubelet.lowering import pipeline
from cubelet.lowering.llvm import machine
from cubelet.lowering.llvm.emitter import emit_module

_POINTER, _INDEX = ctypes.c_void_p, ctypes.c_int64
_KERNEL = ctypes.CFUNCTYPE(ctypes.c_int32, _POINTER, _POINTER, _POINTER, _INDEX, _INDEX)
_NEVER_STOP = ctypes.CFUNCTYPE(ctypes.c_int32, _POINTER)(lambda thread: 0)

X86_LEVELS = ("x86-64-v2", "x86-64-v3", "x86-64-v4")
RUNNABLE_CPUS = [cpu for cpu in X86_LEVELS if find_target(cpu).runs_here] or ["host"]


class Lanes(NamedTuple):
    name: str
    dtype: DType


class Kernel:
    """Each cube computes `width` elements; with None, one element as a scalar."""

    def __init__(self, width):
        self.width = width
        self.arrays = []
        self.outputs = []
        self.lines = [
            "%cube = variable.cube_pos_x",
            "%start = simd.constant 0 : i64",
            f"%width = simd.constant {width or 1} : i64",
            "%at = simd.compute mul %cube, %width : i64",
        ]

    def array(self, dtype):
        """Add a parameter."""
        self.arrays.append(f"!variable.array<?x{ir_type(dtype)}, output>")
        return Lanes(f"%array{len(self.arrays) - 1}", dtype), self.arrays[-1]

    def load(self, array, at="%at"):
        (name, dtype), type = array
        return self._define(dtype, f"simd.load {name}[{at}] : {type} -> {self._type(dtype)}")

    def store(self, array, value, at="%at"):
        (name, dtype), type = array
        self.lines.append(f"simd.store {name}[{at}], {value.name} : {type}, {self._type(dtype)}")

    def input(self, dtype):
        return self.load(self.array(dtype))

    def output(self, value):
        self.outputs.append(value.dtype)
        self.store(self.array(value.dtype), value)

    def constant(self, number, dtype):
        literal = format_number(dtype.numpy.type(number), dtype)
        return self._define(dtype, f"simd.constant {literal} : {self._type(dtype)}")

    def compute(self, function, *operands, to=None):
        dtype, names = operands[-1].dtype, ", ".join(operand.name for operand in operands)
        text = f"simd.compute {function} {names} : {self._type(dtype)}"
        if to:
            return self._define(to, f"{text} to {self._type(to)}")
        return self._define(BOOL if SCALAR_OPS[function].result == "bool" else dtype, text)

    def emit(self, cpu):
        parameters = ", ".join(f"%array{i}: {type}" for i, type in enumerate(self.arrays))
        body = "\n".join([*self.lines, "simd.return"])
        module = parse(f"simd.func @lanes({parameters}) cube_dim [1] {{\n{body}\n}}", "lanes")
        pipeline.lower(module, options=pipeline.Options(cpu=cpu))
        verify(module)
        return emit_module(module, find_target(cpu))

    def assembly(self, cpu):
        return machine.compile_assembly(self.emit(cpu).text, find_target(cpu))

    def compile(self, cpu):
        """A function that binds arrays to the parameters, and gives what runs the kernel."""
        emitted = self.emit(cpu)
        symbol = emitted.entries[0].symbol
        code = machine.compile_object(emitted.text, find_target(cpu))
        imports = {"cubelet_poll": ctypes.cast(_NEVER_STOP, _POINTER).value}
        library = machine.link(code, [symbol], imports)

        def bind(*arrays):
            cubes = len(arrays[0]) // (self.width or 1)
            words = [word for array in arrays for word in (array.ctypes.data, len(array), 1)]
            slots = (_INDEX * (4 + len(words)))(cubes, 1, 1, 0, *words)
            entry = _KERNEL(_POINTER.from_address(library[symbol]).value)
            return lambda kept=(arrays, library): entry(slots, None, None, 0, cubes)

        return bind

    def run(self, cpu, *inputs):
        """The outputs, for a kernel whose inputs were all added before them."""
        count = len(inputs[0])
        padded = count + -count % (self.width or 1)
        outputs = [np.zeros(padded, dtype.numpy) for dtype in self.outputs]
        assert self.compile(cpu)(*(np.resize(x, padded) for x in inputs), *outputs)() == 0
        return [output[:count] for output in outputs]

    def _type(self, dtype):
        return ir_type(dtype, self.width)

    def _define(self, dtype, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return Lanes(f"%v{len(self.lines) - 1}", dtype)
