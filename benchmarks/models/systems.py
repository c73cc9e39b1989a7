"""The systems that are compared. Each takes a model's path, and gives a function of its feeds.

`python -m benchmarks.models.systems SYSTEM MODEL.onnx FEEDS.npz` is one start of a new process. It
prints the seconds that loading the model took, and the peak memory in bytes.
"""

import os
import re
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np


def cubelet():
    from cubelet.onnx import Session

    return lambda path: partial(Session(path).run, None)


def onnxruntime():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import InferenceSession

    return lambda path: partial(InferenceSession(path).run, None)


def openvino():
    sys.modules["openvino.tools.ovc"] = None  # Its converter sends telemetry.
    import openvino

    def load(path):
        model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return partial(model.create_infer_request().infer, share_inputs=True, share_outputs=True)

    return load


SYSTEMS = {"cubelet": cubelet, "onnxruntime": onnxruntime, "openvino": openvino}

_loaded = {}


def prepare(name, path, feeds):
    """In a worker: get ready to time these feeds, and give the first output for them."""
    from benchmarks.workers import keep

    if path not in _loaded:
        keep(_loaded.clear())
        _loaded[path] = SYSTEMS[name]()(path)
    keep(call := partial(_loaded[path], feeds))
    return np.array(call()[0])


def _peak_memory():
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, `ru_maxrss` starts at the parent's.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def _start(name, path, feeds_path):
    feeds, load = dict(np.load(feeds_path)), SYSTEMS[name]()
    begin = perf_counter()
    run = load(path)
    seconds = perf_counter() - begin
    run(feeds)
    print(seconds, _peak_memory(), flush=True)


if __name__ == "__main__":
    _start(*sys.argv[1:])
