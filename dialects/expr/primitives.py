"""The operations that nodes have besides the primitives of `ssa`, in the same form."""

from typing import Literal

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.tiles import FORMS
from cubelet.dialects.ssa import primitives
from cubelet.dialects.ssa.primitives import Combiner, Rule, expect
from cubelet.dialects.ssa.types import TensorSpec

Purpose = Literal["rows", "panels", "image", "copy"]


def pack(x: TensorSpec, *, purpose: Purpose, form: str = "") -> TensorSpec:
    """x, stored in row-major order.

    The `rows` of a product's left operand and the `image` of a convolution stay where they are
    if they can be read well there. The `panels` of a right operand and a `copy` are always stored.
    With a `form`, a weight's panels are widened, and lie as only a product on tiles reads them.
    """
    expect(not form or form in FORMS, f"there is no form {form!r}")
    return x._replace(dtype=FORMS[form].summed_in) if form else x


def partial_reduce(
    x: TensorSpec, *, kind: Combiner, axes: tuple[int, ...], run: Dim, matvec: bool = False
) -> TensorSpec:
    """As `reduce`, for each `run` positions of the first of `axes`, along a new first axis.

    With `matvec`, x is a matrix times a vector, so its products need not be rounded.
    """
    expect(bool(axes) and dims.at_most(1, run), "it needs an axis, and a positive run")
    dtype, shape = primitives.reduce(x, kind=kind, axes=axes)
    return TensorSpec(dtype, (dims.ceil_div(x.shape[axes[0]], run), *shape))


OWN_PRIMITIVES: dict[str, Rule] = {"pack": pack, "partial_reduce": partial_reduce}


def rule_for(name: str) -> Rule | None:
    """Convolutions are products by now, so there is no rule for them."""
    return None if name == "conv" else OWN_PRIMITIVES.get(name) or primitives.rule_for(name)
