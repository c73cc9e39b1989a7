"""A launch and its check, and the suites that hold them.

A suite is a folder beside this file, with `kernels.cl`, the same kernels in `kernels.py`, and
`cases.py`, whose `SIZES` maps a function named after each kernel to its small and its large size.
It may also have the kernels in numba's spelling, in `cuda_kernels.py`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent
SIZE_NAMES = ("small", "large")


@dataclass
class Case:
    count: tuple[int, ...]
    dim: tuple[int, ...]
    arguments: dict[str, Any]
    """By name, in the kernel's order."""
    check: Callable[..., Any]
    """Judges the arrays that its parameters name, after exactly one launch."""

    @property
    def outputs(self) -> list[str]:
        return list(inspect.signature(self.check).parameters)

    def is_right(self, arguments: dict[str, Any] | None = None) -> bool:
        """Whether the outputs are right: this case's own, or copies that were run elsewhere."""
        return bool(self.check(*((arguments or self.arguments)[name] for name in self.outputs)))


@dataclass(frozen=True)
class Benchmark:
    suite: str
    name: str
    sizes: tuple[int, int]

    def _member(self, module: str) -> Any:
        return getattr(import_module(f"{__package__}.{self.suite}.{module}"), self.name)

    @property
    def kernel(self) -> Any:
        return self._member("kernels")

    @property
    def cuda_kernel(self) -> Any:
        is_written = (FOLDER / self.suite / "cuda_kernels.py").exists()
        return self._member("cuda_kernels") if is_written else None

    @property
    def opencl_source(self) -> str:
        sections = (FOLDER / self.suite / "kernels.cl").read_text().split("\n// --- ")[1:]
        return dict(section.split("\n", 1) for section in sections)[self.name]

    def size(self, size_name: str) -> int:
        return self.sizes[SIZE_NAMES.index(size_name)]

    def case(self, size_name: str) -> Case:
        return self._member("cases")(self.size(size_name), np.random.default_rng(0))


def suite_names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/cases.py"))


def benchmarks_of(suite: str) -> list[Benchmark]:
    sizes = import_module(f"{__package__}.{suite}.cases").SIZES
    return [Benchmark(suite, make.__name__, pair) for make, pair in sizes.items()]


def close(got: np.ndarray, want: np.ndarray, atol: float = 1e-6) -> bool:
    """In pieces that fit the cache, which is several times quicker."""
    pieces = (np.array_split(array.ravel(), 1 + want.size // 30_000) for array in (got, want))
    return all(np.allclose(*pair, rtol=1e-4, atol=atol) for pair in zip(*pieces, strict=True))


def equal(got: np.ndarray, want: np.ndarray) -> bool:
    return np.array_equal(got, want.reshape(got.shape))
