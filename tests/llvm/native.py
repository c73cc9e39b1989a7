"""Compiles simd-level text and calls it as `cubelet.core.abi` says, with no runtime in between."""

import ctypes
import mmap

import numpy as np
import pytest

from cubelet.core import abi
from cubelet.core.dtypes import from_numpy
from cubelet.core.target import find_target
from cubelet.dialects.context import parse
from cubelet.dialects.types import ir_type
from cubelet.dialects.verify import verify
from cubelet.lowering import pipeline
from cubelet.lowering.llvm import emitter, machine

X86_CPUS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
RUNNABLE = [cpu for cpu in X86_CPUS if find_target(cpu).runs_here] or ["host"]
on_each_cpu = pytest.mark.parametrize("cpu", RUNNABLE)
# But for its permutes, what we emit for AVX-512 is portable, and so can be checked on any CPU.
for_each_cpu = pytest.mark.parametrize("cpu", sorted({*RUNNABLE, "x86-64-v4"}))

_WORD = ctypes.c_int64
_KERNEL = ctypes.CFUNCTYPE(ctypes.c_int32, *[_WORD] * 5)
_HOST = ctypes.CFUNCTYPE(ctypes.c_int32, *[_WORD] * 3)


def lowered(text, cpu):
    module = parse(text, "test.mlir")
    verify(module)
    pipeline.lower(module, options=pipeline.Options(cpu=cpu))
    verify(module)
    return module


def scalar(dtype):
    return str(ir_type(from_numpy(dtype)))


def array(dtype, space="output"):
    return f"!variable.array<?x{scalar(dtype)}, {space}>"


def vector(width, dtype):
    return f"vector<{width}x{scalar(dtype)}>"


def random(rng, dtype, count):
    return rng.integers(0, 2 if dtype == np.bool_ else 100, count).astype(dtype)


def fenced(values):
    """A copy that ends where its page does. Touching anything after it ends the process."""
    size = values.nbytes + -values.nbytes % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    fence = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    copy = memory[size - values.nbytes : size].view(values.dtype)
    copy[:] = values
    return copy


def slots_of(arguments):
    words = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            strides = [stride // value.itemsize for stride in value.strides]
            words += [value.ctypes.data, *value.shape, *strides]
        else:  # The bytes above a narrow scalar are undefined.
            data = np.asarray(value).tobytes().ljust(8, b"\xaa")
            words.append(int.from_bytes(data, "little", signed=True))
    return np.array(words, np.int64)


def _words(address, count):
    return np.ctypeslib.as_array((_WORD * count).from_address(address))


class Native:
    """A compiled module, and a stand-in for the runtime that records what is asked of it."""

    def __init__(self, text, cpu="host"):
        module, target = lowered(text, cpu), find_target(cpu)
        if target.runs_here:
            artefact = emitter.build_artefact(module, target)
        else:
            llvm, *metadata = emitter.emit_module(module, target)
            artefact = abi.Artefact(machine.compile_object(llvm, find_target("host")), *metadata)
        self.entries = {entry.name: entry for entry in artefact.entries}
        self.sites = artefact.sites
        self.thread = np.zeros(64, np.int64)
        self.printed, self.blocks, self.polls_left = [], {}, 1 << 40
        self._services = {
            "cubelet_launch": _HOST(self._launch),
            "cubelet_print": _HOST(self._print),
            "cubelet_poll": ctypes.CFUNCTYPE(ctypes.c_int32, _WORD)(self._poll),
            "cubelet_allocate": ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)(self._allocate),
            "cubelet_free": ctypes.CFUNCTYPE(None, _WORD, _WORD)(self._free),
        }
        imports = {k: ctypes.cast(v, ctypes.c_void_p).value for k, v in self._services.items()}
        self.library = machine.link(artefact.object, [e.symbol for e in artefact.entries], imports)

    def launch(self, name, *arguments, count=(1, 1, 1), cubes=None, shared_bytes=0):
        slots = slots_of([*count, shared_bytes, *arguments])
        record = self.library[self.entries[name].symbol]
        return self._launch(self.thread.ctypes.data, record, slots.ctypes.data, cubes)

    def call(self, name, *arguments):
        slots, results = slots_of(arguments), np.zeros(32, np.int64)
        function = _HOST(self.library[self.entries[name].symbol])
        return function(slots.ctypes.data, self.thread.ctypes.data, results.ctypes.data), results

    def _launch(self, thread, record, slots, cubes=None):
        (function, scratch_bytes), grid = _words(record, 2).tolist(), _words(slots, abi.GRID_SLOTS)
        scratch = np.zeros(scratch_bytes + grid[3] + 3 * abi.SCRATCH_MARGIN, np.uint8)
        start = (scratch.ctypes.data + 2 * abi.SCRATCH_MARGIN) & -abi.ALIGNMENT
        cubes = cubes or range(grid[:3].prod())
        return _KERNEL(function)(slots, thread, start, cubes.start, cubes.stop)

    def _print(self, thread, site, slots):
        dtypes = self.sites[site].dtypes
        words = _words(slots, len(dtypes))
        self.printed.append([words[i:].view(dtype.numpy)[0] for i, dtype in enumerate(dtypes)])
        return abi.Status.OK

    def _poll(self, thread):
        self.polls_left -= 1
        return abi.Status.OK if self.polls_left else abi.Status.STOPPED

    def _allocate(self, thread, size):
        if size < 0:
            return 0
        block = np.zeros(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def _free(self, thread, address):
        self.blocks.pop(address, None)
