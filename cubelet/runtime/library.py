"""Brings the runtime's native code into this process, and links compiled code against it."""

import ctypes
import os
from collections.abc import Callable, Iterable
from typing import Any

from cubelet.core.abi import RUNTIME_FUNCTIONS
from cubelet.core.target import host_target
from cubelet.lowering.llvm import machine
from cubelet.runtime import cache
from cubelet.runtime.cores import checked_thread_count, default_thread_count
from cubelet.runtime.native.dispatch import EXPORTS
from cubelet.runtime.native.language import IMPORTS

MAX_SPARE_BYTES = 1 << 30
"""Freed buffers are kept for reuse up to this size, or a sixteenth of the machine's memory."""

_FAST_CALL_WITH_KEYWORDS = 0x82


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Runtime:
    """There is one, and it is never unloaded: workers, and arrays that it allocated, use it."""

    def __init__(self) -> None:
        self.thread_count = default_thread_count()
        key = cache.make_key(host_target(), "runtime", sources=_SOURCES)
        imports = {name: find() for name, find in IMPORTS.items()}
        names = [function.__name__ for function in EXPORTS]
        self.library = machine.link(cache.fetch(key, _compile), names, imports)
        self.definition = _MethodDefinition(
            b"dispatch", self.library["dispatch"], _FAST_CALL_WITH_KEYWORDS
        )
        prototype = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        make_builtin = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
        self.dispatch: Callable[..., Any] = make_builtin(ctypes.addressof(self.definition), 0, 0)
        """See `cubelet.runtime.native.dispatch`."""
        ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))(self)
        self.reset()
        os.register_at_fork(after_in_child=self.reset)
        # A child would wait for ever on a lock that another thread held. The last is taken first.
        for lock in (machine.LOCK, cache.COMPILE_LOCK):
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )

    def call(self, name: str, *words: int) -> int:
        """Call one of the exported functions, holding the GIL."""
        return ctypes.PYFUNCTYPE(*[ctypes.c_int64] * (1 + len(words)))(self.library[name])(*words)

    def reset(self) -> None:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self.call("reset", self.thread_count, min(MAX_SPARE_BYTES, memory // 16))

    def link(self, code: bytes, exports: Iterable[str]) -> machine.Library:
        with cache.COMPILE_LOCK:
            imports = {name: self.library[name] for name in RUNTIME_FUNCTIONS}
            return machine.link(code, exports, imports)


_SOURCES = ("runtime/native", "core/abi.py", "core/guards.py", "lowering/llvm/machine.py")
_runtime: Runtime | None = None


def _compile() -> bytes:
    from cubelet.runtime.native.translate import translate

    return machine.compile_object(translate(EXPORTS), host_target(), thorough=True)


def runtime() -> Runtime:
    global _runtime
    if _runtime is None:
        with cache.COMPILE_LOCK:
            _runtime = _runtime or Runtime()
    return _runtime


def get_threads() -> int:
    """The greatest number of threads that one launch uses."""
    return runtime().thread_count


def set_threads(count: int) -> None:
    """Let each launch from now on use at most `count` threads, the calling one included."""
    runtime().thread_count = checked_thread_count(count, "the number of threads")
    runtime().call("set_max_threads", runtime().thread_count)
