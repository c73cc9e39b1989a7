"""The systems that are compared. Each runs in a process of its own.

A system is a function that takes a row and its inputs, and gives a call with no arguments, or None
if it has no form of that program.
"""

import hashlib
import os
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp
from time import perf_counter

import numpy as np

from benchmarks.kernels.systems import aligned_copy
from benchmarks.tensor import forms
from benchmarks.tensor.bounds import BOUNDS
from benchmarks.workers import keep


def cubelet(row, inputs):
    import cubelet as cb

    # Like the peers that compile, it should not reuse what it made for another size.
    os.environ["CUBELET_CACHE_DIR"] = mkdtemp(dir=_state["scratch"])
    return partial(cb.jit(row.program), *inputs)


def numpy(row, inputs):
    return partial(row.program, *inputs)


def numba(row, inputs, parallel=False):
    import numba

    from benchmarks.tensor import loops

    if not hasattr(loops, row.name):
        return None
    options = {"parallel": parallel, "fastmath": True, "error_model": "numpy", "cache": True}
    return partial(numba.njit(getattr(loops, row.name), **options), *inputs)


def torch(row, inputs, compiled=False):
    import torch

    torch.set_grad_enabled(False)
    function = forms.torch_form(row, compiled)
    if compiled:
        function = torch.compile(function, dynamic=False)
    return partial(function, *map(torch.from_numpy, inputs))


def _jax_function(row, inputs):
    import jax

    count, form = len(inputs) - row.weights, forms.jax_form(row)
    return jax.jit(lambda *given: form(*given, *inputs[count:])), inputs[:count]


def jax(row, inputs):
    import jax

    function, given = _jax_function(row, inputs)
    arrays = [jax.device_put(x) for x in given]
    return lambda: function(*arrays).block_until_ready()


def onnxruntime(row, inputs):
    if row.name not in forms.ONNX:
        return None
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(forms.onnx_model(row, inputs))
    feeds = {f"x{i}": x for i, x in enumerate(inputs[: len(inputs) - row.weights])}
    return lambda: session.run(None, feeds)[0]


def openvino(row, inputs):
    if row.name not in forms.ONNX or "f8" in row.dtypes:  # It would compute f64 in f32.
        return None
    sys.modules["openvino.tools.ovc"] = None  # Its converter sends telemetry.
    import openvino

    core = openvino.Core()
    model = core.read_model(forms.onnx_model(row, inputs))
    compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    request, given = compiled.create_infer_request(), inputs[: len(inputs) - row.weights]
    return lambda: request.infer(given, share_inputs=True, share_outputs=True)[0]


def iree(row, inputs):
    from iree import compiler, runtime

    function, given = _jax_function(row, inputs)
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
    flags += ["--iree-input-demote-f64-to-f32=false"]
    text = function.lower(*given).as_text()
    key = hashlib.sha256(repr((version("iree-base-compiler"), flags, text)).encode()).hexdigest()
    if not (path := _state["cache"] / key).exists():
        path.write_bytes(compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=flags))
    code = path.read_bytes()
    config = runtime.Config("local-task")
    module = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, code), config)
    return partial(module.main, *(runtime.asdevicearray(config.device, x) for x in given))


SYSTEMS = {
    "cubelet": cubelet,
    "numpy": numpy,
    "numba": numba,
    "numba-parallel": partial(numba, parallel=True),
    "torch": torch,
    "torch.compile": partial(torch, compiled=True),
    "jax": jax,
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "iree": iree,
}

_state = {}


def start(name, peers_cache, scratch):
    """Peers keep what they compile from run to run. Cubelet's first calls are timed, so not it."""
    _state["cache"] = cache = Path(peers_cache, name)
    _state["scratch"] = scratch
    cache.mkdir(parents=True, exist_ok=True)
    os.environ.update(NUMBA_CACHE_DIR=str(cache), TORCHINDUCTOR_CACHE_DIR=str(cache))
    os.environ["CUBELET_CACHE_DIR"] = str(Path(scratch, name))
    if name == "cubelet":
        _import_compiler()
    return os.getpid()


def _import_compiler():
    import cubelet as cb

    cb.jit(lambda x: (x @ x).sum(0))(np.ones((3, 3)))


def prepare(name, row, input_paths, expected_path):
    """The seconds up to the first result, or None if the system has no form of the program."""
    keep(None)
    expected = np.load(expected_path, "r")
    inputs = [np.load(path, "r") for path in input_paths]
    if name in BOUNDS:
        keep(call := BOUNDS[name](row, [*inputs, expected]))
        return call and 0.0
    inputs = [aligned_copy(x) for x in inputs]
    begin = perf_counter()
    try:
        if (call := SYSTEMS[name](row, inputs)) is None:
            return None
        result = call()
    except Exception as error:  # The peers' errors cannot all be pickled.
        raise RuntimeError(f"{type(error).__name__}: {str(error)[:300]}") from None
    seconds = perf_counter() - begin
    if not _is_right(np.asarray(result).reshape(-1), expected.reshape(-1), inputs[0].dtype):
        raise RuntimeError("wrong result")
    keep(call)
    return seconds


def _is_right(got, expected, input_dtype):
    if got.size != expected.size:
        return False
    if input_dtype.kind != "f":
        return np.array_equal(got, expected)
    if expected.dtype.kind != "f":  # Positions of near ties may differ.
        return np.mean(got != expected) < 1e-4
    allowed = (2e-5 if input_dtype == np.float32 else 1e-12) * np.abs(expected[:100_000]).max()
    pieces = (slice(i, i + 65536) for i in range(0, got.size, 65536))
    return all(np.abs(got[piece] - expected[piece]).max() <= allowed for piece in pieces)
