"""`cubelet.load`: the kernels and functions of an IR file of any level, callable from Python."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubelet.core.abi import Entry
from cubelet.core.errors import ArgumentError, Error, without_our_frames
from cubelet.core.files import is_model
from cubelet.runtime import cache
from cubelet.runtime.calls import invoke
from cubelet.runtime.grids import NO_GRID, Grid, Triple, parse_grid
from cubelet.runtime.launches import Launch, Launchable
from cubelet.runtime.library import runtime
from cubelet.runtime.parameters import check_arguments
from cubelet.runtime.program import Program, runnable_target
from cubelet.runtime.settings import Sanitize, Settings

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from cubelet.frontends.graph.program import GraphProgram
    from cubelet.frontends.graph.weights import Weights
    from cubelet.runtime.compiler import Uncompiled

_KERNEL_LEVEL = ("kernel.func", "func.func")


@without_our_frames
def load(
    path: str | os.PathLike[str],
    entry: str | None = None,
    *,
    interpret: bool = False,
    sanitize: Sanitize = False,
    cpu: str = "",
    precision: str = "f32",
    weights: "Weights" = None,
    sizes: Mapping[str, int] | None = None,
) -> Any:
    """Compile an `.mlir` file of any level. `entry` chooses among its kernels and functions.

    It gives a `Loaded`; or for a graph, which may also be OpenInfer's JSON, a `GraphProgram`.
    """
    if is_model(name := os.fspath(path)):
        raise ArgumentError(f"{name} is an ONNX model", remedy="Use cubelet.onnx.Session for it.")
    try:
        data = Path(name).read_bytes()
    except OSError as error:
        raise Error(f"cannot read {name}: {error.strerror}") from None
    settings = Settings(cpu, sanitize, interpret, precision=precision)
    return load_bytes(data, name, entry, settings, weights, sizes)


def load_bytes(
    data: bytes,
    name: str,
    entry: str | None,
    settings: Settings,
    weights: "Weights" = None,
    sizes: Mapping[str, int] | None = None,
) -> "Loaded | GraphProgram":
    """As `load`, for a file's contents. Only what may be a graph is parsed ahead of the cache."""
    if name.lower().endswith(".json") or b"graph.program" in data.replace(b"\0", b""):
        from cubelet.frontends.graph.loading import load_graph

        if (program := load_graph(data, name, entry, settings, weights, sizes)) is not None:
            return program
    if weights is not None or sizes:
        raise ArgumentError(f"weights and sizes are for graphs, but {name} holds none")
    return _load_text(data, name, entry, settings)


def _load_text(data: bytes, name: str, entry: str | None, settings: Settings) -> "Loaded":
    source = partial(_parse, data, name)
    return Loaded(source, _build(source, settings, (data, name)), entry, settings)


def _parse(data: bytes, name: str) -> "ModuleOp":
    from cubelet.dialects.context import decode, parse
    from cubelet.dialects.verify import verify

    verify(module := parse(decode(data, name), name))
    return module


def load_module(
    module: "ModuleOp",
    entry: str | None = None,
    *,
    interpret: bool = False,
    sanitize: Sanitize = False,
    cpu: str = "",
) -> "Loaded":
    """As `load`, for a verified module, which is left as it is."""
    source, settings = module.clone().clone, Settings(cpu, sanitize, interpret)
    return Loaded(source, _build(source, settings, None), entry, settings)


def _build(
    source: Callable[[], "ModuleOp"], settings: Settings, identity: object
) -> "Program | Uncompiled":
    """`identity` stands for the source in the disk cache. None keeps it out of there."""
    settings, key = settings.with_environment(), None
    if identity and not settings.interpret:
        key = cache.make_key(runnable_target(settings.cpu), "module", identity, settings)
        if artefact := cache.load(key):
            return Program(artefact)
    with cache.COMPILE_LOCK:
        from cubelet.runtime import compiler

        module = source()
        is_kernel_level = all(op.name in _KERNEL_LEVEL for op in module.ops)
        if settings.interpret or (settings.sanitize and is_kernel_level):
            return compiler.keep_as_ir(module, settings)
        is_storable = key and not compiler.may_use_plug_ins(module)
        artefact = compiler.compile_module(module, settings)
        if key and is_storable:
            cache.store(key, artefact)
        return Program(artefact)


class Loaded(Launchable):
    """A compiled module. It stands for one entry point, and `loaded["name"]` for any other.

    Launch a kernel with `loaded[count](...)`, and call a function with `loaded(...)`. Unless one
    is chosen, the entry point is `main`, else the only function, else the only kernel.
    """

    def __init__(
        self,
        source: Callable[[], "ModuleOp"],
        code: "Program | Uncompiled",
        name: str | None,
        settings: Settings,
    ) -> None:
        super().__init__()
        self._source, self._code, self.settings = source, code, settings
        self.entries: dict[str, Entry] = code.entries
        """Every kernel and public function, by name."""
        self._name = name or _default_name(self.entries)
        self._siblings: dict[str, Loaded] = {}
        self._route = self._variants[NO_GRID.dim].route(partial(self._miss, NO_GRID))
        self._dispatch = runtime().dispatch
        self._is_function = self._name is not None and self.entry.cube_dim is None

    @property
    def entry(self) -> Entry:
        """The description of the entry point: its name, parameters, results and cube dim."""
        if self._name in self.entries:
            return self.entries[self._name]
        if not self.entries:
            raise ArgumentError("the module has no kernel and no public function")
        problem = f"no entry point {self._name!r}" if self._name else "several entry points"
        raise ArgumentError(
            f"the module has {problem}", remedy=f"Choose one of {', '.join(self.entries)}."
        )

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._siblings:
            self._siblings[key] = Loaded(self._source, self._code, key, self.settings)
        return self._siblings[key]

    def __getattr__(self, name: str) -> "Loaded":
        if name not in vars(self).get("entries", ()):
            raise AttributeError(f"the module has no entry point {name!r}")
        return self[name]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._is_function:
            return self._dispatch(self._route, *args, **kwargs)
        name = self.entry.name
        raise ArgumentError(f"{name} is a kernel", remedy=f"Launch it as {name}[count](...).")

    def ir(self, *_: Any, stage: str = "kernel") -> str:
        """The module at a dialect's level, or as `llvm` or `asm`."""
        return self._inspector().ir(stage=stage)

    def explain(self, *_: Any) -> str:
        """What the optimiser did with the module."""
        return self._inspector().explain()

    def _inspector(self) -> Launch:
        launch = Launch(self)
        launch.kernel, launch.grid = self, NO_GRID
        return launch

    def module_for(self, dim: Triple, /, *args: Any, **kwargs: Any) -> "ModuleOp":
        return self._source()

    def _parse_grid(self, key: Any) -> Grid:
        if (dim := self.entry.cube_dim) is None:
            name = self.entry.name
            raise ArgumentError(f"{name} is a function", remedy=f"Call it as {name}(...).")
        return parse_grid(key, dim)

    @without_our_frames
    def _miss(self, grid: Grid, /, *args: Any, **kwargs: Any) -> Any:
        entry, variants = self.entry, self._variants[grid.dim]
        values = check_arguments(entry, _in_order(entry, args, kwargs))
        route = variants.route(lambda *_: invoke(self._code, entry, grid, values, variants), grid)
        return self._dispatch(route, *values)

    def __repr__(self) -> str:
        return f"<cubelet module of {', '.join(self.entries) or 'nothing'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels as text, and is compiled for the CPU that it lands on."""
        from cubelet.dialects.context import to_text

        text = to_text(self._source(), locations=True)
        return _load_text, (text.encode(), "<pickled module>", self._name, self.settings)


def _default_name(entries: dict[str, Entry]) -> str | None:
    functions = [name for name, entry in entries.items() if entry.cube_dim is None]
    candidates = ["main"] if "main" in entries else functions or list(entries)
    return candidates[0] if len(candidates) == 1 else None


def _in_order(entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    remaining = [parameter.name for parameter in entry.parameters[len(args) :]]
    for name in kwargs.keys() - remaining:
        raise ArgumentError(f"{entry.name} has no parameter '{name}' left to fill")
    return [*args, *(kwargs[name] for name in remaining if name in kwargs)]
