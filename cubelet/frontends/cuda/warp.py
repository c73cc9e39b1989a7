"""Warp functions. A warp is a subcube of 32, and its lanes meet at every one of these."""

from typing import Any

import numpy as np

from cubelet.frontends.kernel import language as cb
from cubelet.frontends.kernel.language import kernel_only

WARP_SIZE = 32


@kernel_only
def syncwarp(mask: int = 0xFFFFFFFF) -> None:
    """Wait for the warp's other active threads."""
    cb.sync_subcube()


@kernel_only
def activemask() -> Any:
    """A bit for each active lane."""
    return np.uint32(cb.subcube_ballot(True))


@kernel_only
def lanemask_lt() -> Any:
    """A bit for each lane below this one."""
    return np.uint32((1 << cb.LANE_POS) - 1)


@kernel_only
def ballot_sync(mask: int, predicate: Any) -> Any:
    """A bit for each lane of the mask in which the predicate is true, as an int32."""
    return np.int32(cb.subcube_ballot(predicate) & np.uint64(mask))


@kernel_only
def all_sync(mask: int, predicate: Any) -> Any:
    """Whether the predicate is true in all lanes of the mask."""
    return ballot_sync(mask, not predicate) == 0


@kernel_only
def any_sync(mask: int, predicate: Any) -> Any:
    """Whether the predicate is true in any lane of the mask."""
    return ballot_sync(mask, predicate) != 0


@kernel_only
def eq_sync(mask: int, predicate: Any) -> Any:
    """Whether the predicate is the same in all lanes of the mask."""
    return all_sync(mask, predicate) | all_sync(mask, not predicate)


@kernel_only
def shfl_sync(mask: int, value: Any, src_lane: int) -> Any:
    """The value in lane `src_lane`, which is taken modulo 32 as a GPU takes it."""
    return cb.subcube_shuffle(value, src_lane & (WARP_SIZE - 1))


@kernel_only
def shfl_up_sync(mask: int, value: Any, delta: int) -> Any:
    """The value in lane `laneid - delta`, or this lane's own if there is none."""
    return cb.subcube_shuffle_up(value, delta)


@kernel_only
def shfl_down_sync(mask: int, value: Any, delta: int) -> Any:
    """The value in lane `laneid + delta`, or this lane's own if there is none."""
    return cb.subcube_shuffle_down(value, delta)


@kernel_only
def shfl_xor_sync(mask: int, value: Any, lane_mask: int) -> Any:
    """The value in lane `laneid ^ lane_mask`."""
    return cb.subcube_shuffle_xor(value, lane_mask)


@kernel_only
def match_any_sync(mask: int, value: Any) -> Any:
    """A bit for each lane of the mask whose value has the same bits as this lane's."""
    bits = value.view(f"u{value.itemsize}")
    matches = 0
    for lane in range(WARP_SIZE):
        matches |= int(cb.subcube_broadcast(bits, lane) == bits) << lane
    return np.int32(matches & ballot_sync(mask, True))


@kernel_only
def match_all_sync(mask: int, value: Any) -> Any:
    """The mask and True if all its lanes have the same value, else 0 and False."""
    is_same = match_any_sync(mask, value) == ballot_sync(mask, True)
    return np.int32(mask if is_same else 0), is_same
