"""What an installed Cubelet adds to xDSL's own tools: its dialects and its passes."""

from xdsl.universe import Universe

from cubelet.dialects.context import DIALECTS
from cubelet.lowering.pipeline import all_steps

UNIVERSE = Universe(
    all_dialects=dict(DIALECTS), all_passes={step.name: step.load for step in all_steps()}
)
