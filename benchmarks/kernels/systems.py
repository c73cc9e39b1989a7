"""The systems that are compared. Each runs in a process of its own, with its caches off."""

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.kernels.case import Benchmark

_EMPTY = Benchmark("classic", "empty", (2, 2))


def aligned_copy(array):
    """A copy that is aligned well enough for the OpenCL runtimes to use it in place."""
    raw = np.empty(array.nbytes + 128, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, raw.data, offset=-raw.ctypes.data % 128)
    copy[...] = array
    return copy


class System:
    description: str

    def bind(self, benchmark, count, dim, arguments):
        """A function that launches the kernel once and waits for it, or None if it has no form."""
        raise NotImplementedError

    def warm_up(self):
        """Get the compiler loaded, so that the first kernel's build time is its own."""
        (self.bind(_EMPTY, (1,), (2,), []) or _EMPTY.kernel[1, 2])()
        return self.description

    def prepare(self, benchmark, count, dim, arguments, outputs):
        """Build and launch once, and save the outputs. Returns the seconds of the first two.

        Arrays come and go as `.npy` files, which is much quicker than through a pipe.
        """
        arguments = {
            name: aligned_copy(np.load(value, "r")) if isinstance(value, Path) else value
            for name, value in arguments.items()
        }
        start = perf_counter()
        self.launch = self.bind(benchmark, count, dim, list(arguments.values()))
        if self.launch is None:
            return None
        self.launch()
        seconds = perf_counter() - start
        for name, path in outputs.items():
            np.save(path, arguments[name])
        return seconds

    def sample(self, seconds):
        """The times of at least three launches, after one that wakes the threads."""
        launch, times = self.launch, []
        launch()
        end = perf_counter() + seconds
        while len(times) < 3 or perf_counter() < end:
            start = perf_counter()
            launch()
            times.append(perf_counter() - start)
        return float(np.median(times))


class Cubelet(System):
    description = "Cubelet, in its default mode"

    def __init__(self):
        self.cache = tempfile.TemporaryDirectory()
        os.environ["CUBELET_CACHE_DIR"] = self.cache.name

    def bind(self, benchmark, count, dim, arguments):
        return partial(benchmark.kernel[count, dim], *arguments)


class OneThread(Cubelet):
    description = "Cubelet, on one thread"

    def __init__(self):
        super().__init__()
        os.environ["CUBELET_THREADS"] = "1"


class Cuda(Cubelet):
    description = "cubelet.cuda, with numba's types and its wrapping of negative indices"

    def bind(self, benchmark, count, dim, arguments):
        kernel = benchmark.cuda_kernel
        return kernel and partial(kernel[count, dim], *arguments)


class Loaded(Cubelet):
    description = "the kernel's IR, loaded from a file as cubelet-run loads it"

    def bind(self, benchmark, count, dim, arguments):
        import cubelet as cb

        path = Path(self.cache.name, "kernel.mlir")
        path.write_text(benchmark.kernel[count, dim].ir(*arguments), encoding="utf-8")
        return partial(cb.load(path)[count, dim], *arguments)


class OpenCL(System):
    def __init__(self, platform, index):
        os.environ.update(PYOPENCL_NO_CACHE="1", POCL_KERNEL_CACHE="0", POCL_AFFINITY="1")
        os.environ.setdefault("POCL_VECTORIZER_PREFER_VECTOR_WIDTH", "512")
        import pyopencl as cl

        warnings.simplefilter("ignore", cl.CompilerWarning)
        found = [p for p in cl.get_platforms() if platform in (p.name + p.version).lower()]
        if not found:
            raise LookupError(f"no OpenCL platform matches {platform!r}")
        devices = found[0].get_devices(cl.device_type.CPU)
        self.description = f"{found[0].name} {devices[0].driver_version}"
        self.context = cl.Context(devices)
        self.queue = cl.CommandQueue(self.context)
        self.index = index
        self.kernels = {}

    def bind(self, benchmark, count, dim, arguments):
        import pyopencl as cl

        queue, key = self.queue, (benchmark, dim)
        if key not in self.kernels:
            program = cl.Program(self.context, benchmark.opencl_source)
            self.kernels[key] = cl.Kernel(program.build(f"-DINDEX={self.index}"), benchmark.name)
        # Results are read straight from the host's arrays, so a passing check proves zero-copy.
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        self.buffers = [
            cl.Buffer(self.context, flags, hostbuf=a) if isinstance(a, np.ndarray) else a
            for a in arguments
        ]
        kernel, grid = self.kernels[key], tuple(c * d for c, d in zip(count, dim, strict=True))
        for position, buffer in enumerate(self.buffers):
            kernel.set_arg(position, buffer)

        def launch():
            cl.enqueue_nd_range_kernel(queue, kernel, grid, dim)
            queue.finish()

        return launch


OURS = {"cubelet": Cubelet, "cuda": Cuda, "mlir": Loaded, "serial": OneThread}
PEERS = {
    f"{platform}-{index}": partial(OpenCL, platform, index)
    for platform in ("intel", "pocl")
    for index in ("int", "long")
}
"""The peers are faster with `int` or with `long` positions, kernel by kernel, so both run."""
SYSTEMS = OURS | PEERS

_running = None


def call(name, method, *arguments):
    """In a system's own process: start it if need be, and call one of its methods."""
    global _running
    try:
        _running = _running or SYSTEMS[name]()
        return getattr(_running, method)(*arguments)
    except Exception as error:  # OpenCL's errors cannot be pickled.
        raise RuntimeError(f"{type(error).__name__}: {error}") from None
