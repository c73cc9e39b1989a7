"""Streams, events and the device. A launch returns when it has finished, so nothing ever waits."""

import itertools
import os
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, Self

from cubelet.core.abi import MAX_CUBE_SIZE, MAX_CUBES, MAX_SHARED_BYTES
from cubelet.core.errors import ArgumentError, Error
from cubelet.core.target import host_target
from cubelet.frontends.cuda.warp import WARP_SIZE
from cubelet.runtime.library import get_threads

_handles = itertools.count(1)


class Stream(int):
    """A stream is its handle, so that a launch on it is remembered as any other is."""

    def synchronize(self) -> None:
        pass

    def auto_synchronize(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    def add_callback(
        self, callback: Callable[["Stream", int, Any], object], arg: Any = None
    ) -> None:
        callback(self, 0, arg)

    async def async_done(self) -> Self:
        return self


def stream() -> Stream:
    return Stream(next(_handles))


def default_stream() -> Stream:
    return Stream(0)


def synchronize() -> None:
    """Nothing: all launches have finished."""


class Event:
    def __init__(self, timing: bool = True) -> None:
        self._time: float | None = None

    def record(self, stream: Any = 0) -> None:
        self._time = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, stream: Any = 0) -> None:
        pass

    def elapsed_time(self, evtend: "Event") -> float:
        """Milliseconds from this event to another."""
        if self._time is None or evtend._time is None:
            raise Error("both events must be recorded before their distance is known")
        return 1e3 * (evtend._time - self._time)


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Device(nullcontext[None]):
    """The CPU, with a GPU's attributes. It also stands for its own context."""

    id = 0
    compute_capability = (8, 0)
    supports_float16 = True
    WARP_SIZE = WARP_SIZE
    MAX_THREADS_PER_BLOCK = MAX_THREADS_PER_MULTI_PROCESSOR = MAX_CUBE_SIZE
    MAX_BLOCK_DIM_X = MAX_BLOCK_DIM_Y = MAX_BLOCK_DIM_Z = MAX_CUBE_SIZE
    MAX_GRID_DIM_X = MAX_GRID_DIM_Y = MAX_GRID_DIM_Z = MAX_CUBES
    MAX_SHARED_MEMORY_PER_BLOCK = MAX_SHARED_BYTES

    @property
    def name(self) -> bytes:
        return f"Cubelet on {host_target().cpu}".encode()

    @property
    def MULTIPROCESSOR_COUNT(self) -> int:
        return get_threads()

    @property
    def device(self) -> Self:
        return self

    def get_memory_info(self) -> MemoryInfo:
        pages = (os.sysconf(name) for name in ("SC_AVPHYS_PAGES", "SC_PHYS_PAGES"))
        return MemoryInfo(*(count * os.sysconf("SC_PAGE_SIZE") for count in pages))

    def synchronize(self) -> None:
        pass

    def reset(self) -> None:
        pass

    def __repr__(self) -> str:
        return f"<CUDA device 0 {self.name.decode()!r}>"


class DeviceList(tuple[Device, ...]):
    @property
    def current(self) -> Device:
        return self[0]


gpus = DeviceList([Device()])


def select_device(device_id: int) -> Device:
    if device_id != 0:
        raise ArgumentError(f"there is no device {device_id}: the CPU is device 0")
    return gpus[0]


def get_current_device() -> Device:
    return gpus[0]


def list_devices() -> DeviceList:
    return gpus


def is_available() -> bool:
    return True


def detect() -> bool:
    """Print the one device."""
    print(f"Found 1 device\nid 0    {gpus[0].name.decode()}    [SUPPORTED]")
    return True


def close() -> None:
    """Nothing: there is no context to end."""


@contextmanager
def defer_cleanup() -> Generator[None]:
    yield
