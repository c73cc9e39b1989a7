"""What the entry points name. Every tool imports this, so it imports the rest only on demand."""

from functools import partial
from pkgutil import resolve_name

from xdsl.universe import Universe

from cubelet import Plugin

PASSES = {
    "quat-simplify": "cubelet_quat.passes:SimplifyPass",
    "quat-lower": "cubelet_quat.passes:LowerPass",
}

UNIVERSE = Universe(
    all_dialects={"quat": partial(resolve_name, "cubelet_quat.dialect:Quat")},
    all_passes={name: partial(resolve_name, path) for name, path in PASSES.items()},
)

PLUGIN = Plugin(
    dialects=["quat"],
    passes={level: list(PASSES.values()) for level in ("ssa", "kernel")},
    interpreter="cubelet_quat.interpreter:RULES",
    scalar_ops="cubelet_quat.scalars",
)
