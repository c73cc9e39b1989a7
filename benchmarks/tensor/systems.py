"""The systems that are compared. Each runs in a process of its own.

A system is a function that takes a row and its inputs, and gives a call with no arguments, or None
if it has no form of that program.
"""

import os
import sys
import tempfile
from functools import partial
from time import perf_counter

import numpy as np

from benchmarks.kernels.systems import aligned_copy
from benchmarks.tensor import forms


def cubelet(row, inputs):
    import cubelet as cb

    return partial(cb.jit(row.program), *inputs)


def numpy(row, inputs):
    return partial(row.program, *inputs)


def numba(row, inputs, parallel=False):
    import numba

    from benchmarks.tensor import loops

    if not hasattr(loops, row.name):
        return None
    options = {"parallel": parallel, "fastmath": True, "error_model": "numpy"}
    return partial(numba.njit(getattr(loops, row.name), **options), *inputs)


def torch(row, inputs, compiled=False):
    import torch

    torch.set_grad_enabled(False)
    function = forms.torch_form(row.name)
    if compiled:
        function = torch.compile(function, dynamic=False)
    return partial(function, *map(torch.from_numpy, inputs))


def _jax_function(row, inputs):
    import jax

    count, form = len(inputs) - row.weights, forms.jax_form(row.name)
    return jax.jit(lambda *given: form(*given, *inputs[count:])), inputs[:count]


def jax(row, inputs):
    import jax

    function, given = _jax_function(row, inputs)
    arrays = [jax.device_put(x) for x in given]
    return lambda: function(*arrays).block_until_ready()


def onnxruntime(row, inputs):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(forms.onnx_model(row, inputs))
    feeds = {f"x{i}": x for i, x in enumerate(inputs[: len(inputs) - row.weights])}
    return lambda: session.run(None, feeds)[0]


def openvino(row, inputs):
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
    text = function.lower(*given).as_text()
    code = compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=flags)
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


def prepare(name, row, expected_path):
    """The seconds up to the first result, or None if the system has no form of the program."""
    if not _state:
        _state["cache"] = tempfile.TemporaryDirectory()
        os.environ["CUBELET_CACHE_DIR"] = _state["cache"].name
    _state["call"] = None
    inputs = [aligned_copy(x) for x in row.inputs()]
    start = perf_counter()
    try:
        if (call := SYSTEMS[name](row, inputs)) is None:
            return None
        result = call()
    except Exception as error:  # The peers' errors cannot all be pickled.
        raise RuntimeError(f"{type(error).__name__}: {str(error)[:300]}") from None
    seconds = perf_counter() - start
    _check(np.asarray(result), np.load(expected_path, "r"))
    _state["call"] = call
    return seconds


def _check(got, expected):
    """Positions of near ties may differ in f32."""
    got, expected = got.reshape(-1), expected.reshape(-1)
    if got.size == expected.size and expected.dtype.kind == "i":
        is_right = np.mean(got != expected) < 1e-4
    else:
        span = np.abs(expected[:100_000]).max()
        is_right = got.size == expected.size and np.abs(got - expected).max() <= 2e-5 * span
    if not is_right:
        raise RuntimeError("wrong result")


def sample(seconds):
    """The median time of at least three calls, after one that wakes the threads."""
    call, times = _state["call"], []
    call()
    end = perf_counter() + seconds
    while len(times) < 3 or perf_counter() < end:
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return float(np.median(times))
