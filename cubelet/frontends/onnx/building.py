"""Gets the versions of a model: from the disk cache, or else from the compiler."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cubelet.core.abi import Artefact, Entry
from cubelet.core.dtypes import DTYPES
from cubelet.core.errors import Error
from cubelet.core.target import host_target
from cubelet.core.weights import Weight
from cubelet.frontends.onnx.interface import Array, Interface, Needs, Underdetermined, Variation
from cubelet.frontends.onnx.source import Source
from cubelet.runtime import cache, stored_arrays
from cubelet.runtime.program import Program, runnable_target
from cubelet.runtime.progress import progress
from cubelet.runtime.settings import Settings

if TYPE_CHECKING:
    from cubelet.frontends.onnx.compiling import Translation
    from cubelet.frontends.onnx.reading import Model

_DECIDE_WEIGHTS = ("core/weights.py", "frontends/onnx/reading.py")
"""A weight is named for its initializer or its contents, so the compiler has no say in it."""


class Native(NamedTuple):
    program: Program
    entry: Entry
    weights: list[Array]


class Version(NamedTuple):
    code: Native | Callable[..., Sequence[Any]]
    """Machine code, or the interpreter."""
    row_dimensions: frozenset[str] = frozenset()


class _Compiled(NamedTuple):
    """What the disk cache keeps of a version."""

    artefact: Artefact
    files: dict[str, str]
    """The digest of each file of external data."""
    row_dimensions: frozenset[str]


class Builder:
    """It reads and compiles under `cache.COMPILE_LOCK`, which its caller takes."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.source, self.settings = source, settings
        self.compiles: list[str] = []
        self._weights: dict[str, Array] = {}
        """Those of all versions, so that none is held twice."""

    @cached_property
    def _model(self) -> "Model":
        try:
            from cubelet.frontends.onnx.reading import Model
        except ModuleNotFoundError as error:
            message = f"reading a model needs the package {error.name}"
            raise Error(message, remedy="Install it with: pip install onnx") from None
        return Model(self.source)

    def forget_model(self) -> None:
        """Between compiles, only the prepared weights stay in memory."""
        vars(self).pop("_model", None)

    def interface(self) -> Interface:
        """Also opens the initializers' external data, so that the source holds all the model."""
        key = cache.make_key(host_target(), "onnx interface", self.source.digest)
        interface, locations = cache.fetch(
            key, lambda: (self._model.interface(), list(self.source.external))
        )
        for location in locations:
            self.source.open_external(location)
        return interface

    def translate(self, variation: Variation) -> "Translation":
        model = self._model
        from cubelet.frontends.onnx.compiling import Translation

        return Translation(model, variation)

    def build(self, variation: Variation) -> Version:
        """Raises `Underdetermined` if the variation leaves too much open."""
        if self.settings.interpret:
            return Version(self.translate(variation).interpreter(self.settings))
        source, target, translation = self.source, runnable_target(self.settings.cpu), None
        key = cache.make_key(target, "onnx", source.digest, source.name, variation, self.settings)
        if isinstance(found := cache.load(key), Needs):
            raise Underdetermined(found)
        with progress(source.name) as show:
            if found is None or found.files != self._digests(found.files):
                try:
                    translation = self.translate(variation)
                except Underdetermined as error:
                    cache.store(key, error.needs)
                    raise
                artefact = translation.compile(self.settings, show)
                files = self._digests(source.external)
                cache.store(key, found := _Compiled(artefact, files, translation.row_dimensions))
                self.compiles.append(str(variation))
            entry = next(entry for entry in found.artefact.entries if not entry.cube_dim)
            if missing := [text for text in entry.weights if text not in self._weights]:
                show("weights")
                arrays = self._prepared(
                    missing, found, lambda: translation or self.translate(variation)
                )
                self._weights.update(zip(missing, arrays, strict=True))
        weights = [self._weights[text] for text in entry.weights]
        code = Native(Program(found.artefact, declines=True), entry, weights)
        return Version(code, found.row_dimensions)

    def _digests(self, locations: dict[str, Any]) -> dict[str, str]:
        return {location: self.source.open_external(location).digest for location in locations}

    def _prepared(
        self, texts: list[str], compiled: _Compiled, translate: Callable[[], "Translation"]
    ) -> list[Array]:
        identity = self.source.digest, compiled.files, texts
        key = cache.make_key(host_target(), "onnx weights", identity, sources=_DECIDE_WEIGHTS)
        if arrays := stored_arrays.load(key):
            return arrays
        translation, weights = translate(), map(Weight.from_text, texts)
        size = sum(math.prod(each.shape) * DTYPES[each.dtype].size for each in weights)
        stored_arrays.store(key, translation.prepare(texts), size, translation.model.drop_pages)
        if arrays := stored_arrays.load(key):
            return arrays
        arrays = []
        for text, array in zip(texts, translation.prepare(texts), strict=True):
            # What is not packed still lies in the model's file, which may be overwritten.
            arrays.append(array if Weight.from_text(text).steps else np.array(array))
            translation.model.drop_pages()
        return arrays
