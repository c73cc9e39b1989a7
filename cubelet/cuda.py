"""numba.cuda's spelling of Cubelet's kernels: `from cubelet import cuda` runs them on the CPU."""

import sys
from typing import Any

from cubelet.frontends.cuda import libdevice, random
from cubelet.frontends.cuda.absent import ABSENT
from cubelet.frontends.cuda.device import (
    VECTOR_TYPES,
    atomic,
    blockDim,
    blockIdx,
    cbrt,
    const,
    ffs,
    grid,
    gridDim,
    gridsize,
    local,
    nanosleep,
    selp,
    shared,
    syncthreads,
    syncthreads_and,
    syncthreads_count,
    syncthreads_or,
    threadfence,
    threadIdx,
)
from cubelet.frontends.cuda.dispatcher import jit
from cubelet.frontends.cuda.host import (
    Event,
    close,
    default_stream,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    list_devices,
    select_device,
    stream,
    synchronize,
)
from cubelet.frontends.cuda.libdevice import fp16
from cubelet.frontends.cuda.memory import (
    DeviceNDArray,
    In,
    InOut,
    as_cuda_array,
    device_array,
    device_array_like,
    is_cuda_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
    to_device,
)
from cubelet.frontends.cuda.reduction import Reduce
from cubelet.frontends.cuda.warp import (
    WARP_SIZE,
    activemask,
    all_sync,
    any_sync,
    ballot_sync,
    eq_sync,
    lanemask_lt,
    match_all_sync,
    match_any_sync,
    shfl_down_sync,
    shfl_sync,
    shfl_up_sync,
    shfl_xor_sync,
    syncwarp,
)
from cubelet.frontends.kernel import language

laneid, warpsize = language.LANE_POS, WARP_SIZE
popc, brev, clz = language.popcount, language.reverse_bits, language.leading_zeros
fma = language.mul_add

# With one memory, one device and nothing in flight, each of these is the same as another.
threadfence_block = threadfence_system = threadfence
managed_array = mapped_array
Out = InOut
legacy_default_stream = per_thread_default_stream = default_stream
current_context = get_current_device
is_float16_supported = is_supported_version = is_available
profiling = defer_cleanup
profile_start = profile_stop = synchronize

reduce = Reduce
event, event_elapsed_time = Event, Event.elapsed_time

# So that `from cubelet.cuda.random import ...` works, as `from os.path import ...` does.
sys.modules.update({f"{__name__}.random": random, f"{__name__}.libdevice": libdevice})


def __getattr__(name: str) -> Any:
    if (found := VECTOR_TYPES.get(name) or ABSENT.get(name)) is None:
        raise AttributeError(f"module 'cubelet.cuda' has no attribute {name!r}")
    return found
