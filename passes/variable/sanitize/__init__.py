"""The sanitizer: it adds checks to a kernel, as ordinary ops that are compiled with it."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class SanitizePass(ModulePass):
    """Makes kernels raise on races, reads of unwritten memory, and barriers that units miss.

    With `sanitize=nan` they also raise at the first NaN. A kernel that the module does not launch
    itself gets further parameters, for the shadows of global memory: see `cubelet.core.shadows`.
    `granule` is 0 if no written argument overlaps another, and else the bytes that one element of
    a shadow stands for.

    Needs: the variable level with its cells and exits, and no matrices. Ensures: indices are
    checked, and accesses are flat.
    """

    name = "variable-sanitize"
    sanitize: bool | Literal["nan"] = True
    granule: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.sanitize:
            # Most kernels are compiled without it, and should not wait for these modules.
            from cubelet.passes.variable.sanitize.instrument import instrument_module

            instrument_module(op, self.granule, traps_nans=self.sanitize == "nan")
