"""ONNX models, run as ONNX Runtime runs them: `Session("model.onnx").run(None, feeds)`.

`cubelet.onnx.backend` is the `onnx.backend` adapter, and `Backend` is its class.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cubelet.frontends.onnx.session import Session

if TYPE_CHECKING:
    from cubelet.frontends.onnx import backend
    from cubelet.frontends.onnx.backend import Backend

InferenceSession = Session

__all__ = ["Backend", "InferenceSession", "Session", "backend"]


def __getattr__(name: str) -> Any:
    """The adapter imports onnx, which a session that is in the disk cache does without."""
    if name not in ("backend", "Backend"):
        raise AttributeError(f"module 'cubelet.onnx' has no attribute {name!r}")
    module = import_module("cubelet.frontends.onnx.backend")
    return module if name == "backend" else module.Backend
