"""The CPU that code is compiled for."""

import ctypes
import os
import platform
import sys
from dataclasses import dataclass
from functools import cache

from cubelet.core.errors import Error

_X86_V2 = frozenset({"sse2", "sse4.1", "sse4.2"})
_X86_V3 = _X86_V2 | {"avx", "avx2", "bmi2", "f16c", "fma"}
_X86_V4 = _X86_V3 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
_AVX512 = _X86_V4 - _X86_V3
_AMX = frozenset({"amx-tile", "amx-bf16", "amx-int8"})

# LLVM aborts on a name that it does not know, so only these are accepted.
_NAMED_CPUS = {
    "x86-64-v2": ("x86_64", _X86_V2),
    "x86-64-v3": ("x86_64", _X86_V3),
    "x86-64-v4": ("x86_64", _X86_V4),
    "alderlake": ("x86_64", _X86_V3 | {"avxvnni", "gfni"}),
    "cascadelake": ("x86_64", _X86_V4 | {"avx512vnni"}),
    "sapphirerapids": ("x86_64", _X86_V4 | _AMX | {"avx512vnni", "avx512bf16", "avx512fp16"}),
    "neoverse-n1": ("aarch64", frozenset({"neon"})),
    "apple-m1": ("aarch64", frozenset({"neon"})),
}
_EMULATED_CPUS = {
    "emulated-vnni": _AVX512 | {"avx512vnni"},
    "emulated-amx": _AVX512 | _AMX | {"avx512vnni"},
}

_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18


@dataclass(frozen=True)
class Target:
    architecture: str
    """`x86_64` or `aarch64`."""
    cpu: str
    """LLVM's name for the CPU."""
    features: frozenset[str]
    is_host: bool = False
    """True if `features` lists all that the CPU has, as the system reports them."""

    @property
    def is_emulated(self) -> bool:
        """If so, code is planned for `features`, but made of this machine's instructions."""
        return self.cpu in _EMULATED_CPUS

    @property
    def has_amx(self) -> bool:
        return self.features >= _AMX

    @property
    def has_vnni(self) -> bool:
        return ("avx512vnni" if self.vector_bytes == 64 else "avxvnni") in self.features

    @property
    def vector_bytes(self) -> int:
        return 64 if "avx512bw" in self.features else 32 if "avx2" in self.features else 16

    @property
    def vector_registers(self) -> int:
        return 32 if self.architecture == "aarch64" or self.vector_bytes == 64 else 16

    @property
    def has_fma(self) -> bool:
        return self.architecture == "aarch64" or "fma" in self.features

    @property
    def has_f16_casts(self) -> bool:
        return self.architecture == "aarch64" or "f16c" in self.features

    def has_masked_moves(self, size: int) -> bool:
        """Whether one instruction loads or stores some lanes of `size` bytes each."""
        return "avx512bw" in self.features or ("avx2" in self.features and size >= 4)

    @property
    def runs_here(self) -> bool:
        host = host_target()
        if self.architecture != host.architecture:
            return False
        return self.is_emulated or self.architecture == "aarch64" or self.features <= host.features


def _system_grants_tiles() -> bool:
    """Linux ends a process that uses tiles without asking. A grant covers all threads and forks."""
    request = map(ctypes.c_long, (_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA))
    return sys.platform == "linux" and ctypes.CDLL(None).syscall(*request) == 0


@cache
def host_target() -> Target:
    """Each process asks anew, and the disk cache keys code by the features that it was given."""
    from llvmlite import binding

    machine = platform.machine().lower()
    architecture = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    features = frozenset(name for name, on in binding.get_host_cpu_features().items() if on)
    if features >= _AMX and not _system_grants_tiles():
        features -= _AMX
    return Target(architecture, binding.get_host_cpu_name(), features, is_host=True)


def find_target(cpu: str = "") -> Target:
    """The target named `cpu`, else the one named by `CUBELET_CPU`, else this machine."""
    cpu = cpu or os.environ.get("CUBELET_CPU") or "host"
    if cpu == "host":
        return host_target()
    if cpu in _EMULATED_CPUS:
        host = host_target()
        return Target(host.architecture, cpu, host.features - _AMX | _EMULATED_CPUS[cpu])
    if cpu not in _NAMED_CPUS:
        names = ", ".join([*_NAMED_CPUS, *_EMULATED_CPUS])
        raise Error(f"unknown CPU {cpu!r}", remedy=f"Choose host, {names}.")
    architecture, features = _NAMED_CPUS[cpu]
    return Target(architecture, cpu, features)
