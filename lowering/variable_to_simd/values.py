"""What one value of a kernel is in a block of lanes.

A value that is the same in all lanes is a plain `SSAValue`. The classes here describe the others,
and become vectors only where something needs one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from cubelet.core.dtypes import DType

Offsets = NDArray[np.int64]
Flags = NDArray[np.bool_]
Lazy = Callable[[], SSAValue]
"""Builds a value wherever the builder stands when it is called."""


@dataclass(frozen=True, eq=False)
class Varying:
    """Any value. The scalars of one lane's item lie side by side."""

    vector: SSAValue


@dataclass(frozen=True, eq=False)
class Linear:
    """An integer: base + offsets + the sum of factor * steps over `terms` + rest.

    The sum is in i64, and then wraps to `dtype`. `base` and the factors are scalars, `offsets` and
    the steps are constants for each lane, and `rest` is a vector about which nothing is known.
    """

    dtype: DType
    base: SSAValue
    offsets: Offsets
    terms: tuple[tuple[SSAValue, Offsets], ...] = ()
    rest: SSAValue | None = None

    @property
    def is_plain(self) -> bool:
        return not self.terms and self.rest is None

    @property
    def is_uniform(self) -> bool:
        return self.is_plain and not self.offsets.any()

    def differs_by_base(self, other: "Linear") -> bool:
        return self.is_plain and other.is_plain and bool((self.offsets == other.offsets).all())


@dataclass(frozen=True, eq=False)
class Guarded:
    """An integer that equals `fast` if the scalar `holds` is true, as in nearly all blocks."""

    holds: SSAValue
    fast: "SSAValue | Linear"
    slow: Lazy
    """The vector, whether or not `holds` is true."""


@dataclass(frozen=True, eq=False)
class Mask:
    """A bool that is false outside `possible`. Inside, it is `dynamic`, or true if there is none.

    `every` and `never` are cheap scalar tests. If one is true, so is its name of the possible
    lanes; if it is false, nothing follows.
    """

    possible: Flags
    dynamic: Lazy | None = None
    every: Lazy | None = None
    never: Lazy | None = None

    @property
    def is_full(self) -> bool:
        return self.dynamic is None and bool(self.possible.all())

    def covers(self, other: "Mask") -> bool:
        """Whether it is possible in all the lanes where `other` is."""
        return bool((self.possible >= other.possible).all())


LaneValue = SSAValue | Varying | Linear | Guarded | Mask
