"""`@cubelet.kernel`: a Python function that compiles for each kind of call it gets."""

import inspect
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, Self, overload

import numpy as np

from cubelet.core.abi import MAX_SUBCUBE_DIM
from cubelet.core.errors import ArgumentError, without_our_frames
from cubelet.frontends.capture import Capture, capture
from cubelet.frontends.kernel.language import comptime_parameters
from cubelet.runtime import cache
from cubelet.runtime.arrays import Array
from cubelet.runtime.binding import Binding
from cubelet.runtime.calls import invoke
from cubelet.runtime.grids import Grid, Triple, parse_grid
from cubelet.runtime.launches import Launchable
from cubelet.runtime.library import runtime
from cubelet.runtime.program import Program, runnable_target
from cubelet.runtime.settings import Sanitize, Settings, environment_guards
from cubelet.runtime.variants import Variants

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from cubelet.runtime.compiler import Uncompiled

MAX_SPECIALISATIONS = 256
"""How many compiled forms one kernel keeps in memory."""

_SIGNATURE_SOURCES = ("__code__", "__defaults__", "__kwdefaults__")


class _Specialisation(NamedTuple):
    code: "Program | Uncompiled"
    arrays: tuple[int | Array, ...]
    """The arrays that follow the arguments: numbers in `Capture.arrays`, or derived ones."""
    opaque: tuple[object, ...] = ()
    """Kept alive, since its key holds their addresses."""
    sources: tuple[Array, ...] = ()
    """The captured arrays, if others were derived from them, as a property may do."""
    contents: tuple[bytes, ...] = ()
    """Those of the sources, if a derived array is no mere view."""
    fits_key: bool = True
    """False if a captured value changed while it was compiled, as another thread may cause."""

    @classmethod
    def taking(cls, code: "Program | Uncompiled", used: Sequence[Array], captured: Capture) -> Self:
        numbers = {id(array): number for number, array in enumerate(captured.arrays)}
        derived = [array for array in used if id(array) not in numbers]
        sources = captured.arrays if derived else ()
        are_views = all(any(np.may_share_memory(a, b) for b in sources) for a in derived)
        contents = () if are_views else tuple(source.tobytes() for source in sources)
        arrays = tuple(numbers.get(id(array), array) for array in used)
        return cls(code, arrays, captured.opaque, sources, contents)

    def serves(self, captured: Capture) -> bool:
        return all(map(operator.is_, self.sources, captured.arrays)) and all(
            old == array.tobytes() for old, array in zip(self.contents, self.sources, strict=False)
        )


class Kernel(Launchable):
    """A kernel. `kernel[count, dim](*arguments)` runs it in `count` cubes of `dim` units each.

    Each of the two is an integer or a tuple of up to three. A third entry gives the bytes of the
    shared memory that is sized at launch.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        subcube_dim: int = 32,
        checked: bool = True,
        sanitize: Sanitize = False,
        interpret: bool = False,
        cpu: str = "",
        typing: Literal["numpy", "numba"] = "numpy",
    ) -> None:
        super().__init__()
        if isinstance(function, Kernel):
            function = function.function
        if not callable(function) or isinstance(function, type):
            raise ArgumentError(
                f"a kernel is made of a function, not of {type(function).__name__}",
                remedy="Give options by name, as in @cb.kernel(checked=False).",
            )
        if type(subcube_dim) is not int or not 1 <= subcube_dim <= MAX_SUBCUBE_DIM:
            raise ArgumentError(f"subcube_dim must be 1 to {MAX_SUBCUBE_DIM}, not {subcube_dim!r}")
        self.__name__ = type(function).__name__
        update_wrapper(self, function, updated=())
        self.function = function
        self.settings = Settings(cpu, sanitize, interpret)
        self._language = {"subcube_dim": subcube_dim, "checked": bool(checked), "typing": typing}
        self.options = self._language | {"cpu": cpu, "sanitize": sanitize, "interpret": interpret}
        self._indirect_variants: defaultdict[Triple, Variants] = defaultdict(Variants)
        """For calls that Python has to rearrange first. They take a structure, then the leaves."""
        self._specialisations: dict[tuple[Any, ...], _Specialisation] = {}
        self._parameters: tuple[list[Any], inspect.Signature, frozenset[str]] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ArgumentError(
            f"the kernel {self.__name__} needs a grid to run on",
            remedy=f"Launch it as {self.__name__}[cube_count, cube_dim](...).",
        )

    def __repr__(self) -> str:
        return f"<cubelet kernel {self.__name__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        from cubelet.runtime.pickling import reduce_decorated

        return reduce_decorated(self, self.function, partial(type(self), **self.options))

    def _parse_grid(self, key: Any) -> Grid:
        return parse_grid(key)

    def module_for(self, dim: Triple, /, *args: Any, **kwargs: Any) -> "ModuleOp":
        return self.build(dim, self._bind(args, kwargs).argument_types())[0]

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Binding:
        # Reloading a module in a notebook changes these in place.
        sources = [getattr(self.function, name, None) for name in _SIGNATURE_SOURCES]
        if self._parameters is None or not all(map(operator.is_, sources, self._parameters[0])):
            signature = inspect.signature(self.function)
            self._parameters = sources, signature, comptime_parameters(self.function)
        return Binding(self.__name__, *self._parameters[1:], args, kwargs)

    def build(self, dim: Triple, types: tuple[Any, ...]) -> tuple["ModuleOp", tuple[Array, ...]]:
        """Fresh IR for arguments of these types, and the captured arrays that follow them."""
        from cubelet.frontends.kernel.build import build_kernel

        return build_kernel(self.function, types, dim, **self._language)

    @without_our_frames
    def _miss(self, grid: Grid, /, *args: Any, **kwargs: Any) -> None:
        call = self._bind(args, kwargs)
        is_flat = len(args) <= len(call.leaves) and all(map(operator.is_, args, call.leaves))
        if is_flat and not kwargs:
            given, defaults = call.leaves[: len(args)], call.leaves[len(args) :]
            self._run(grid, call, self._variants[grid.dim], given, defaults)
            return
        variants, given = self._indirect_variants[grid.dim], [call.structure, *call.leaves]
        route = variants.route(lambda *_: self._run(grid, call, variants, given, []), grid)
        runtime().dispatch(route, *given)

    def _run(
        self, grid: Grid, call: Binding, variants: Variants, given: list[Any], defaults: list[Any]
    ) -> None:
        """Find or compile the code for a call, run it, and leave a variant for such calls."""
        captured = capture(self.function, call.argument_types())
        found = self._specialise(grid.dim, call, captured)
        arrays = [captured.arrays[a] if isinstance(a, int) else a for a in found.arrays]
        first_leaf = len(given) + len(defaults) - len(call.leaves)
        invoke(
            found.code,
            next(iter(found.code.entries.values())),
            grid,
            given,
            variants if found.fits_key and not found.contents else None,
            bound=[*defaults, *arrays],
            constants={*range(first_leaf), *(first_leaf + place for place in call.constants)},
            guards=[*captured.guards, *environment_guards()],
            extents=call.open_extents(),
        )

    def _specialise(self, dim: Triple, call: Binding, captured: Capture) -> _Specialisation:
        key, known = (captured.key, dim, self.settings.with_environment()), self._specialisations
        if (found := known.get(key)) and found.serves(captured):
            return found
        with cache.COMPILE_LOCK:
            if (found := known.get(key)) and found.serves(captured):
                return found
            found = self._compile(dim, call, captured, key[2])
            if found.fits_key:
                known[key] = found
            if len(known) > MAX_SPECIALISATIONS:
                del known[next(iter(known))]
            return found

    def _compile(
        self, dim: Triple, call: Binding, captured: Capture, settings: Settings
    ) -> _Specialisation:
        key, stays_ir = None, settings.interpret or settings.sanitize
        if not stays_ir and not captured.opaque:
            target = runnable_target(settings.cpu)
            key = cache.make_key(target, "kernel", captured.key, dim, settings, self._language)
            if stored := cache.load(key):
                return _Specialisation(Program(stored[0]), stored[1])
        from cubelet.runtime.compiler import compile_module, keep_as_ir

        module, used = self.build(dim, types := call.argument_types())
        fits_key = capture(self.function, types).key == captured.key
        artefact = None if stays_ir else compile_module(module, settings)
        code = Program(artefact) if artefact else keep_as_ir(module, settings)
        found = _Specialisation.taking(code, used, captured)._replace(fits_key=fits_key)
        if key and fits_key and all(isinstance(array, int) for array in found.arrays):
            cache.store(key, (artefact, found.arrays))
        return found


@overload
def kernel(function: Callable[..., Any], /, **options: Any) -> Kernel: ...
@overload
def kernel(**options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a `Kernel` of a function, as `@kernel` or as `@kernel(checked=False)`.

    subcube_dim: the units in a subcube, from 1 to 64; 32 by default.
    checked: whether indices are checked, as they are by default.
    sanitize: whether to look for races and unwritten memory; "nan" also traps the first NaN.
    interpret: whether the reference interpreter runs it.
    cpu: the CPU to compile for, such as "x86-64-v3"; this machine's by default.
    """
    return partial(Kernel, **options) if function is None else Kernel(function, **options)
