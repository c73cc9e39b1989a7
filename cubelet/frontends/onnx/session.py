"""`Session`: a compiled model, with the interface of ONNX Runtime's `InferenceSession`."""

import operator
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cubelet.core.errors import ArgumentError, CompileError, MismatchError, without_our_frames
from cubelet.core.target import find_target
from cubelet.frontends.onnx.building import Builder, Native, Version
from cubelet.frontends.onnx.interface import (
    Array,
    Feeds,
    Metadata,
    Needs,
    Port,
    Underdetermined,
    Variation,
    listed,
)
from cubelet.frontends.onnx.source import Source
from cubelet.runtime import cache
from cubelet.runtime.cores import checked_thread_count
from cubelet.runtime.library import runtime
from cubelet.runtime.native.pool import MAX_THREADS
from cubelet.runtime.settings import Settings
from cubelet.runtime.variants import Variants, make_variant

if TYPE_CHECKING:
    from cubelet.frontends.onnx.compiling import Translation

Built = TypeVar("Built", Version, "Translation")

MAX_VERSIONS = 64
"""How many compiled forms one session keeps in memory."""

_SEVERAL = 2, 1 << 62
_DECLINED: Any = object()


def _decline(*_: Any) -> Any:
    return _DECLINED


class Session:
    """An ONNX model, compiled. Any number of threads may run it at once.

    path_or_bytes: a path, bytes or a `ModelProto`.
    sess_options, providers, provider_options: as ONNX Runtime takes them. They have no effect,
        except that `intra_op_num_threads` stands for `threads`.
    dims: extents for dimensions that the model leaves open, which then take no others.
    threads: the most threads that one run uses, of those that the process has.
    options: those of `cubelet.jit`.
    """

    @without_our_frames
    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        *,
        dims: Mapping[str, int] | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        if unknown := options.keys() - (known := {*Settings._fields} - {"sanitize"}):
            remedy = f"The options are {listed(sorted({'dims', 'threads', *known}))}."
            raise ArgumentError(f"there is no option {listed(sorted(unknown))}", remedy=remedy)
        threads = threads or getattr(sess_options, "intra_op_num_threads", 0) or MAX_THREADS
        self._open(
            Source(path_or_bytes),
            dict(dims or {}),
            options,
            checked_thread_count(threads, "threads"),
        )
        if find_target(self._builder.settings.cpu).runs_here:  # Other code can only be looked at.
            with suppress(Underdetermined):  # Then the compile has to wait for the feeds.
                self._settle(None, self._version)
        self._builder.forget_model()

    def _open(
        self, source: Source, dims: dict[str, int], options: dict[str, Any], threads: int
    ) -> None:
        self._options, self._threads = options, threads
        # The sanitizer has nothing to find in the kernels that the compiler makes.
        settings = Settings(**options).with_environment()._replace(sanitize=False)
        self._builder = Builder(source, settings)
        with cache.COMPILE_LOCK:
            self._interface = interface = self._builder.interface()
        self._dims = interface.check_dims(dims)
        self._needs = Needs()
        self._versions: dict[Variation, Version] = {}
        self._input_names = [port.name for port in interface.inputs]
        self._positions = {port.name: number for number, port in enumerate(interface.outputs)}
        self._variants, self._remembered = Variants(), set[Variation]()
        self._call = partial(runtime().dispatch, self._variants.route(_decline))

    @property
    def compiles(self) -> list[str]:
        """Why each compile so far was needed. What came from the disk cache is not among them."""
        return self._builder.compiles

    def get_inputs(self) -> list[Port]:
        return deepcopy(self._interface.inputs)

    def get_outputs(self) -> list[Port]:
        return deepcopy(self._interface.outputs)

    def get_overridable_initializers(self) -> list[Port]:
        return deepcopy(self._interface.defaults)

    def get_modelmeta(self) -> Metadata:
        return deepcopy(self._interface.metadata)

    def get_providers(self) -> list[str]:
        return ["CPUExecutionProvider"]

    @without_our_frames
    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Array]:
        """New arrays for the named outputs, or with None for all. `run_options` has no effect."""
        positions = self._positions_of(output_names) if output_names else None
        results, names = _DECLINED, self._input_names
        if type(input_feed) is dict and len(input_feed) == len(names):
            results = self._call(*map(input_feed.get, names))
        if results is _DECLINED:
            results = self._run(self._interface.check(input_feed, self._dims))
        arrays = list(map(np.asarray, results if type(results) is tuple else (results,)))
        return [arrays[number] for number in positions] if positions else arrays

    def _positions_of(self, names: Iterable[str]) -> list[int]:
        try:
            if isinstance(names, str | Mapping):
                raise TypeError
            return [self._positions[name] for name in names]
        except KeyError as error:
            remedy = f"Its outputs are {listed(self._positions)}."
            raise ArgumentError(f"the model has no output {error}", remedy=remedy) from None
        except TypeError:
            message = f"the outputs must be None or a list of names, not {type(names).__name__}"
            raise ArgumentError(message, remedy="Call it as run(None, feeds).") from None

    def _run(self, feeds: Feeds) -> Any:
        for assumes in (True, False):
            if not assumes and self._variation(feeds, assumes) not in self._versions:
                self._refuse_impossible(feeds)
            variation, version = self._settle(feeds, self._version, assumes)
            if (results := self._attempt(variation, version, feeds)) is not _DECLINED:
                return results
        raise AssertionError("code that assumes nothing has declined its feeds")

    def _attempt(self, variation: Variation, version: Version, feeds: Feeds) -> Any:
        values = feeds.passed(variation)
        if not isinstance(version.code, Native):
            try:
                return tuple(map(np.array, version.code(*values)))
            except MismatchError:
                return _DECLINED
        program, entry, weights = version.code
        make = partial(
            make_variant, program, entry, values, bound=weights, max_threads=self._threads
        )
        is_plain = not variation.values and len(values) == len(self._input_names)
        if is_plain and variation not in self._remembered:
            self._remembered.add(variation)
            # Other code might sum in another order, and equal feeds give equal bits. So a variant
            # comes last, and leaves the feeds of a single row to their own version.
            for place in self._interface.places_of(version.row_dimensions) or [None]:
                self._variants.add(make(extents=place and {place: _SEVERAL}), last=True)
        return make().run(values, otherwise=_decline)

    def _refuse_impossible(self, feeds: Feeds) -> None:
        """Extents that the model cannot take show on import, with no need for a compile."""
        try:
            with self._compiling(), suppress(Underdetermined):
                needs = self._needs._replace(extents=frozenset(feeds.extents))
                self._builder.translate(feeds.variation(needs, assumes=False))
        except CompileError as error:
            extents = ", ".join(f"{name} = {extent}" for name, extent in feeds.extents.items())
            message = f"it cannot take {extents}: {error.message}"
            raise ArgumentError(message, error.location) from None

    @contextmanager
    def _compiling(self) -> Generator[None]:
        with cache.COMPILE_LOCK:
            try:
                yield
            finally:
                self._builder.forget_model()

    def _variation(
        self, feeds: Feeds | None, assumes: bool, fixed: Iterable[str] = ()
    ) -> Variation:
        if feeds is None:
            return Variation(tuple(self._dims.items()))
        needs = self._needs._replace(extents=self._needs.extents.union(self._dims, fixed))
        return feeds.variation(needs, assumes)

    def _settle(
        self, feeds: Feeds | None, build: Callable[[Variation], Built], assumes: bool = True
    ) -> tuple[Variation, Built]:
        """Build the most general variation that suits these feeds."""
        ones, variation = set[str](), None
        while variation != (variation := self._variation(feeds, assumes, ones)):
            try:
                built = build(variation)
            except Underdetermined as error:
                with cache.COMPILE_LOCK:  # Another thread may be adding its own.
                    self._needs = Needs(*map(operator.or_, self._needs, error.needs))
                if feeds is None:
                    raise
                continue
            if not feeds or {feeds.extents[name] for name in built.row_dimensions} != {1}:
                return variation, built
            ones |= built.row_dimensions
        raise AssertionError("the importer demands what it has been given")

    def _version(self, variation: Variation) -> Version:
        if version := self._versions.get(variation):
            return version
        with self._compiling():
            if variation not in self._versions:
                self._versions[variation] = self._builder.build(variation)
            if len(self._versions) > MAX_VERSIONS:
                del self._versions[oldest := next(iter(self._versions))]
                self._remembered.discard(oldest)
            return self._versions[variation]

    @without_our_frames
    def ir(self, input_feed: Mapping[str, Any] | None = None, *, stage: str = "kernel") -> str:
        """The model at a dialect's level, or as `llvm` or `asm`. Few models need the feeds."""
        with self._translated(input_feed) as (translation, _):
            return translation.text(stage, self._builder.settings)

    @without_our_frames
    def explain(self, input_feed: Mapping[str, Any] | None = None) -> str:
        """The kernels, and why each cut was made. With feeds, also the time that each takes."""
        with self._translated(input_feed) as (translation, values):
            return translation.explain(self._builder.settings, values, self.compiles)

    @contextmanager
    def _translated(
        self, input_feed: Any
    ) -> Generator[tuple["Translation", Sequence[Array] | None]]:
        feeds = None if input_feed is None else self._interface.check(input_feed, self._dims)
        with self._compiling():
            try:
                variation, translation = self._settle(feeds, self._builder.translate)
            except Underdetermined:
                raise ArgumentError("this model's code depends on its feeds: give some") from None
            yield translation, feeds and feeds.passed(variation)

    def __repr__(self) -> str:
        return f"<cubelet session of {self._builder.source.name}>"

    def __getstate__(self) -> tuple[Any, ...]:
        """It travels as the model's bytes, and is compiled for the CPU that it lands on."""
        return self._builder.source, self._dims, self._options, self._threads

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._open(*state)
        self._builder.forget_model()
