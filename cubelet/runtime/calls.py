"""The slow way to call an entry point, which accepts all that can be made to fit."""

import operator
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from cubelet.core.abi import Entry
from cubelet.runtime.arrays import staged
from cubelet.runtime.grids import Grid
from cubelet.runtime.parameters import check_arguments
from cubelet.runtime.program import Program
from cubelet.runtime.variants import Variants, make_variant

if TYPE_CHECKING:
    from cubelet.runtime.compiler import Uncompiled


def invoke(
    code: "Program | Uncompiled",
    entry: Entry,
    grid: Grid,
    arguments: Sequence[Any],
    remember: Variants | None = None,
    *,
    bound: Sequence[Any] = (),
    constants: Collection[int] = (),
    **options: Any,
) -> Any:
    """Check the arguments, convert or copy those that need it, and run the entry point.

    If none needed it, `remember` gets a variant for such calls. The keywords are `make_variant`'s.
    """
    given = [*arguments, *bound]
    positions = [position for position in range(len(given)) if position not in constants]
    checked = check_arguments(entry, [given[position] for position in positions])
    with staged(entry.parameters, checked) as usable:
        if not isinstance(code, Program):
            return code.run(entry, usable, grid)
        replacements = dict(zip(positions, usable, strict=True))
        values = [replacements.get(position, value) for position, value in enumerate(given)]
        passed, rest = values[: len(arguments)], values[len(arguments) :]
        variant = make_variant(code, entry, passed, bound=rest, constants=constants, **options)
        if remember is not None and all(map(operator.is_, values, given)):
            remember.add(variant)
        return variant.run(passed, grid)
