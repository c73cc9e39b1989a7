"""What Cubelet adds to xDSL's tools: dialects, passes and named pipelines."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from cubelet.dialects.context import DIALECTS
from cubelet.lowering import pipeline


@dataclass(frozen=True)
class LowerTo(ModulePass, pipeline.Options):
    """The standard passes from the module's own level down to `STAGE`."""

    STAGE: ClassVar[str]

    def expand(self, module: ModuleOp) -> list[ModulePass]:
        return pipeline.passes_to(module, self.STAGE, self)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pipeline.lower(op, self.STAGE, self)


def named_pipeline(stage: str) -> type[LowerTo]:
    summary = f"Runs the standard passes from the module's own level down to {stage}."
    members = {"name": f"lower-to-{stage}", "STAGE": stage, "__doc__": summary}
    return type(f"LowerTo{stage.title()}", (LowerTo,), members)


STAGES = (*list(pipeline.LEVELS)[1:], "llvm")

UNIVERSE = Universe(
    all_dialects=dict(DIALECTS),
    all_passes={step.name: step.load for step in pipeline.all_steps()}
    | {f"lower-to-{stage}": partial(named_pipeline, stage) for stage in STAGES},
)
