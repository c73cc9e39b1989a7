"""`@cubelet.jit`: a NumPy function that compiles for each kind of call it gets."""

import operator
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial, update_wrapper
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from cubelet.core.errors import ArgumentError, without_our_frames
from cubelet.frontends.capture import Capture, Instances, capture
from cubelet.frontends.numpy import trees
from cubelet.frontends.numpy.calls import (
    MAX_LEAVES,
    Call,
    Generality,
    Sharing,
    Subject,
    array_type,
    choose_generality,
    find_sharing,
    leaf_type,
)
from cubelet.frontends.numpy.locations import ChangeError
from cubelet.frontends.numpy.outputs import Unfinished
from cubelet.frontends.numpy.versions import (
    DECLINED,
    Compiled,
    InterpretedVersion,
    NativeVersion,
    Version,
)
from cubelet.runtime import cache
from cubelet.runtime.library import runtime
from cubelet.runtime.program import runnable_target
from cubelet.runtime.settings import Settings, environment_guards
from cubelet.runtime.variants import Variants

if TYPE_CHECKING:
    from cubelet.frontends.numpy.tracing import Recording

MAX_VERSIONS = 256
"""How many compiled forms one function keeps in memory."""

_MAX_HELD = 1 << 27
"""How many bytes of captured arrays that earlier calls used may stay alive."""

_MAX_STORED = 16
"""How many of those for one kind of call the disk cache keeps."""


class _Kind(NamedTuple):
    """What calls must share to be served by the same versions."""

    captured: str
    structure: trees.Structure
    types: tuple[Any, ...]
    sharing: tuple[tuple[int, Sharing], ...]
    settings: Settings


class _Reopen(Exception):
    """Asks for a call to start again, with its objects opened as far as these names."""

    def __init__(self, names: frozenset[str] | None) -> None:
        self.names = names


class Jit:
    """A NumPy function, compiled. Call it as you would the function."""

    # Each instance has its own `__call__`, a builtin. A method would take longer than a small call.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        interpret: bool = False,
        cpu: str = "",
        strategy: str = "balanced",
        memory_budget: int = 0,
        precision: str = "f32",
    ) -> None:
        if isinstance(function, Jit):
            function = function.function
        if not callable(function):
            raise ArgumentError(
                f"jit compiles a function, not {type(function).__name__}",
                remedy="Give options by name, as in @cb.jit(interpret=True).",
            )
        self.__name__ = type(function).__name__
        update_wrapper(self, function, updated=())
        self.function = function
        plan = {"strategy": strategy, "memory_budget": operator.index(memory_budget)}
        plan["precision"] = precision
        self.options: dict[str, Any] = {"interpret": interpret, "cpu": cpu, **plan}
        self.settings = Settings(**self.options)
        self.compiles: list[str] = []
        """Why each compile so far was needed."""
        self._versions: dict[_Kind, list[Version]] = {}
        self._pinned: dict[_Kind, object] = {}
        """Objects whose addresses are in a kind's key."""
        self._held: dict[int, int] = {}
        """By its address, the size of each array that a variant may hold."""
        self._subject = Subject(function)
        self._direct, self._indirect = Variants(), Variants()
        self._route = self._direct.route(self._miss)
        self.__call__ = self._start

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<cubelet jit function {self.__name__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        from cubelet.runtime.pickling import reduce_decorated

        return reduce_decorated(self, self.function, partial(type(self), **self.options))

    @without_our_frames
    def ir(self, /, *args: Any, stage: str = "kernel", **kwargs: Any) -> str:
        """The function for these arguments, at a dialect's level, or as `llvm` or `asm`."""
        from cubelet.frontends.numpy.compiling import stage_text

        with cache.COMPILE_LOCK:
            return stage_text(self.record(*args, **kwargs), stage, self._settings())

    @without_our_frames
    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The kernels for these arguments, why each cut was made, and their time and memory.

        It runs the function a few times to measure it, but changes no argument.
        """
        from cubelet.frontends.numpy.compiling import explain

        with cache.COMPILE_LOCK:
            recording, inputs = self._attempt(self._record, args, kwargs)
            return explain(recording, inputs, self._settings(), self.compiles)

    def record(self, /, *args: Any, **kwargs: Any) -> "Recording":
        """A fresh trace, which does not run, such as serves a call with these arguments."""
        return self._attempt(self._record, args, kwargs)[0]

    def _attempt(self, action: Callable[[Call], Any], args: Any, kwargs: Any) -> Any:
        while True:
            try:
                return action(Call(subject := self._subject, args, kwargs))
            except _Reopen as reopen:
                self._subject = subject.opened(reopen.names)  # pyright: ignore

    def _record(self, call: Call) -> tuple["Recording", list[Any]]:
        captured = self._capture(call)
        inputs, earlier = [*call.leaves, *captured.arrays], list[Version]()
        for version in self._versions.get(self._kind(call, captured, {}), ()):
            if all(inputs[number].shape == shape for number, shape in version.plan.shapes.items()):
                break
            earlier.append(version)
        return self._trace(call, captured, {}, earlier), inputs

    def _kind(self, call: Call, captured: Capture, sharing: dict[int, Sharing]) -> _Kind:
        types = tuple(map(leaf_type, call.leaves))
        return _Kind(captured.key, call.structure, types, tuple(sharing.items()), self._settings())

    def _settings(self) -> Settings:
        """The sanitizer has nothing to find in the kernels that the compiler makes."""
        return self.settings.with_environment()._replace(sanitize=False)

    def _start(self, /, *args: Any, **kwargs: Any) -> Any:
        """The launcher is loaded at the first call, so that decorating costs nothing."""
        self._dispatch = runtime().dispatch
        self.__call__ = partial(self._dispatch, self._route)
        return self(*args, **kwargs)

    @without_our_frames
    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._attempt(self._serve, args, kwargs)

    def _serve(self, call: Call) -> Any:
        if call.is_flat:
            return self._run(call, self._direct)
        route = self._indirect.route(lambda *_: self._run(call, self._indirect))
        if type(value := self._dispatch(route, *call.given)) is Unfinished:
            return value.finish([container for _, container in call.containers.values()])
        return value

    def _capture(self, call: Call) -> Capture:
        """The classes of the containers among the arguments hold code too."""
        constants = tuple(leaf for leaf in call.leaves if leaf_type(leaf) is None)
        nodes = [(Instances(kind), keys) for kind, keys in trees.nodes_of(call.structure)]
        captured = capture(call.subject.function, constants, tuple(nodes), array_type=array_type)
        if call.subject.lacks(captured.names):
            raise _Reopen(captured.names)
        return captured

    def _run(self, call: Call, variants: Variants) -> Any:
        """Find or compile the code for a call, run it, and leave a variant for such calls."""
        captured, sharing = self._capture(call), dict[int, Sharing]()
        inputs = [*call.leaves, *captured.arrays]
        arrays = {number: x for number, x in enumerate(inputs) if isinstance(x, np.ndarray)}
        guards = [*captured.guards, *environment_guards()]
        self._limit_held(captured.arrays)
        while True:
            for version in self._candidates(self._kind(call, captured, sharing), call, captured):
                if not all(arrays[number].flags.writeable for number in version.plan.written):
                    continue
                if not sharing and (sharing := find_sharing(arrays, version.plan.written)):
                    break
                if (value := version.run(call, inputs, guards, variants)) is not DECLINED:
                    return value

    def _limit_held(self, arrays: Sequence[np.ndarray]) -> None:
        """A variant keeps what it has captured alive, such as the `self` of a method's call."""
        now = {id(array): array.nbytes for array in arrays}
        if sum(size for address, size in self._held.items() if address not in now) > _MAX_HELD:
            self._direct.clear()
            self._indirect.clear()
            self._held = {}
        self._held = dict([*(self._held | now).items()][-MAX_LEAVES:])

    def _candidates(self, kind: _Kind, call: Call, captured: Capture) -> Iterator[Version]:
        """The versions for this kind of call, and after them a new one, which cannot decline."""
        tried: list[Version] = []
        while True:
            with cache.COMPILE_LOCK:
                if kind not in self._versions:
                    stored = cache.load(key) if (key := self._key(kind, captured)) else None
                    self._versions[kind] = [
                        NativeVersion(each, dict(kind.sharing)) for each in stored or ()
                    ]
                    self._pinned[kind] = captured.opaque
                untried = [each for each in self._versions[kind] if each not in tried]
                if not untried:
                    new = self._compile(kind, call, captured)
                    break
            yield from untried
            tried += untried
        yield new
        raise AssertionError("a version has declined the call that it was traced for")

    def _key(self, kind: _Kind, captured: Capture) -> str | None:
        """Where the disk cache keeps such versions, if it can."""
        if kind.settings.interpret or captured.opaque:
            return None
        return cache.make_key(runnable_target(kind.settings.cpu), "jit", kind, self.options)

    def _trace(
        self, call: Call, captured: Capture, sharing: dict[int, Sharing], earlier: list[Version]
    ) -> "Recording":
        from cubelet.frontends.numpy.tracing import trace_call

        generality = self._generality(earlier, [*call.leaves, *captured.arrays])
        try:
            return trace_call(
                call.subject.function,
                call.structure,
                call.leaves,
                captured.arrays,
                sharing,
                generality,
            )
        except ChangeError:
            given = [*call.subject.opened(captured.names).bound, *call.leaves]
            if call.subject.is_open or not any(map(trees.is_plain_object, given)):
                raise
        raise _Reopen(captured.names)

    def _generality(self, earlier: list[Version], inputs: list[Any]) -> Generality:
        return choose_generality([version.plan.shapes for version in earlier], inputs)

    def _compile(self, kind: _Kind, call: Call, captured: Capture) -> Version:
        from cubelet.frontends.numpy import compiling

        versions, sharing = self._versions[kind], dict(kind.sharing)
        recording = self._trace(call, captured, sharing, versions)
        if kind.settings.interpret:
            interpret = compiling.interpreter_for(recording, kind.settings)
            version = InterpretedVersion(recording.plan, sharing, interpret)
        else:
            key = None if compiling.may_use_plug_ins(recording) else self._key(kind, captured)
            compiled = compiling.compile_recording(recording, kind.settings)
            version = NativeVersion(compiled, sharing)
            if key:
                _store(key, compiled)
        self.compiles.append(self._reason(kind))
        versions.append(version)
        while sum(map(len, self._versions.values())) > MAX_VERSIONS:
            oldest = next(iter(self._versions))
            del self._versions[oldest][:1]
            if not self._versions[oldest]:
                del self._versions[oldest], self._pinned[oldest]
        return version

    def _reason(self, kind: _Kind) -> str:
        if versions := self._versions[kind]:
            return (
                f"the code before it assumes that {versions[-1].plan.assumptions or 'it may write'}"
            )
        if not (others := [other for other, versions in self._versions.items() if versions]):
            return "the first call"
        last = min(
            reversed(others),
            key=lambda other: sum(a != b for a, b in zip(other, kind, strict=True)),
        )
        return next(
            text
            for text, a, b in zip(_DIFFERENCES[::-1], last[::-1], kind[::-1], strict=True)
            if a != b
        )


_DIFFERENCES = (
    "the code, a value that it captures, or a constant argument has changed",
    "the arguments are nested or named differently",
    "an argument has another dtype, rank or layout",
    "an array that it writes overlaps another",
    "the settings have changed",
)
"""For each field of `_Kind`."""


def _store(key: str, compiled: Compiled) -> None:
    with suppress(pickle.PicklingError, AttributeError):  # It returns a class with no global name.
        cache.store(key, [*(cache.load(key) or ()), compiled][-_MAX_STORED:])


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jit: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jit]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a NumPy function, as `@jit` or as `@jit(interpret=True)`.

    interpret: whether the reference interpreter runs it.
    cpu: the CPU to compile for, such as "x86-64-v3"; this machine's by default.
    strategy: "balanced", "least_memory" or "least_compute": what to store, what to compute again.
    memory_budget: the most bytes that a call may hold at once, or 0 for no limit.
    precision: "f32"; "bf16" lets products round their factors; "fma" keeps them off AMX.
    """
    return partial(Jit, **options) if function is None else Jit(function, **options)
