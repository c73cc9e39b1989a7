"""Plans how a block of lanes reaches memory: which lanes can share one load or store."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from cubelet.lowering.variable_to_simd.values import Flags, Linear, Offsets

MAX_SPREAD = 4
"""Lanes are loaded together and shuffled apart if they use one in so many of the scalars read."""
MAX_SEGMENTS = 16


class Segment(NamedTuple):
    """Neighbouring lanes whose addresses differ by constants."""

    lanes: slice
    kind: Literal["idle", "same", "run", "spread"]
    """No lane is live; all have one address; they are in order with no gaps; or they are near."""
    leader: int
    """A live lane."""
    start: int
    """The offset of the first scalar. In a run that is the first lane's, even if it is idle."""
    places: Offsets
    """Each lane's distance from `start`, or -1 if it is idle."""


@dataclass(frozen=True)
class Addresses:
    """The address of each scalar that a block moves, and which of them may be active."""

    linear: Linear
    live: Flags

    def pick(self, lanes: Offsets) -> "Addresses":
        """The addresses of `lanes`, in that order."""
        terms = tuple((factor, steps[lanes]) for factor, steps in self.linear.terms)
        linear = replace(self.linear, offsets=self.linear.offsets[lanes], terms=terms)
        return Addresses(linear, self.live[lanes])

    def plan(self, register: int, is_store: bool) -> list[Segment] | None:
        """Few segments that cover all lanes, or None if a gather or scatter would be better."""
        if self.linear.rest is not None:
            return None
        segments: list[Segment] = []
        work = [slice(0, len(self.live))]
        while work and len(segments) <= MAX_SEGMENTS:
            lanes = work.pop()
            if (segment := self._segment(lanes, register, is_store)) is not None:
                segments.append(segment)
            else:
                middle = (lanes.start + lanes.stop) // 2
                work += [slice(middle, lanes.stop), slice(lanes.start, middle)]
        return None if work else segments

    def _segment(self, lanes: slice, register: int, is_store: bool) -> Segment | None:
        live, offsets = self.live[lanes], self.linear.offsets[lanes]
        if not len(chosen := np.flatnonzero(live)):
            return Segment(lanes, "idle", 0, 0, offsets)
        if any(np.ptp(steps[lanes][chosen]) for _, steps in self.linear.terms):
            return None
        used, leader = offsets[chosen], lanes.start + int(chosen[0])
        low, span = int(used.min()), int(np.ptp(used)) + 1
        if span == 1:
            kind = "same"
        elif not np.ptp(used - chosen):
            kind, low = "run", low - int(chosen[0])
        elif is_store:
            if not span == len(chosen) == len(set(used.tolist())):
                return None
            kind = "spread"
        elif len(live) <= register and span <= MAX_SPREAD * len(chosen):
            kind = "spread"
        else:
            return None
        return Segment(lanes, kind, leader, low, np.where(live, offsets - low, -1))
