"""The CPU that code is compiled for."""

import os
import platform
from dataclasses import dataclass
from functools import cache

from cubelet.core.errors import Error

_X86_V2 = frozenset({"sse2", "sse4.1", "sse4.2"})
_X86_V3 = _X86_V2 | {"avx", "avx2", "bmi2", "f16c", "fma"}
_X86_V4 = _X86_V3 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}

# LLVM aborts on a name that it does not know, so only these are accepted.
_NAMED_CPUS = {
    "x86-64-v2": ("x86_64", _X86_V2),
    "x86-64-v3": ("x86_64", _X86_V3),
    "x86-64-v4": ("x86_64", _X86_V4),
    "neoverse-n1": ("aarch64", frozenset({"neon"})),
    "apple-m1": ("aarch64", frozenset({"neon"})),
}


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

    @property
    def runs_here(self) -> bool:
        host = host_target()
        if self.architecture != host.architecture:
            return False
        return self.architecture == "aarch64" or self.features <= host.features


@cache
def host_target() -> Target:
    from llvmlite import binding

    machine = platform.machine().lower()
    architecture = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    features = frozenset(name for name, on in binding.get_host_cpu_features().items() if on)
    return Target(architecture, binding.get_host_cpu_name(), features, is_host=True)


def find_target(cpu: str = "") -> Target:
    """The target named `cpu`, else the one named by `CUBELET_CPU`, else this machine."""
    cpu = cpu or os.environ.get("CUBELET_CPU") or "host"
    if cpu == "host":
        return host_target()
    if cpu not in _NAMED_CPUS:
        raise Error(f"unknown CPU {cpu!r}", remedy=f"Choose host, {', '.join(_NAMED_CPUS)}.")
    architecture, features = _NAMED_CPUS[cpu]
    return Target(architecture, cpu, features)
