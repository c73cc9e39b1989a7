"""A model's inputs and outputs, and the checks that feeds must pass. It needs no `onnx`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubelet.core import dtypes
from cubelet.core.dtypes import DType
from cubelet.core.errors import ArgumentError
from cubelet.runtime.arrays import as_array

Array = NDArray[Any]
Extent = int | str | None


class Port(NamedTuple):
    """An input or an output. `name`, `type` and `shape` are as in ONNX Runtime's `NodeArg`."""

    name: str
    type: str
    """Such as `tensor(float)`."""
    shape: list[Extent] | None
    """Each extent is fixed, named or unknown. None if even the rank is unknown."""
    dtype: DType | None

    def axis_name(self, axis: int) -> str:
        """What an extent that is not fixed goes by."""
        extent = self.shape[axis] if self.shape is not None else None
        return extent if isinstance(extent, str) else f"{self.name}.{axis}"

    @property
    def open_axes(self) -> dict[int, str]:
        extents = enumerate(self.shape or ())
        return {axis: self.axis_name(axis) for axis, n in extents if not isinstance(n, int)}


class Metadata(NamedTuple):
    """As ONNX Runtime's `ModelMetadata`."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class Interface(NamedTuple):
    inputs: list[Port]
    defaults: list[Port]
    """The inputs that have an initializer, which a feed may override."""
    outputs: list[Port]
    metadata: Metadata

    def check_dims(self, dims: Mapping[str, Any]) -> dict[str, int]:
        known = {name for port in self.inputs + self.defaults for name in port.open_axes.values()}
        for name, extent in dims.items():
            if name not in known:
                remedy = f"The open ones are {listed(sorted(known)) or 'none'}."
                raise ArgumentError(f"the inputs have no dimension {name!r}", remedy=remedy)
            if not isinstance(extent, int | np.integer) or extent < 0:
                raise ArgumentError(f"the dimension '{name}' cannot be {extent!r}")
        return {name: int(dims[name]) for name in sorted(dims)}

    def places_of(self, dimensions: Iterable[str]) -> list[tuple[int, int]]:
        """For each, the number of an input that has it, and the axis."""
        axes = ((number, port.open_axes) for number, port in enumerate(self.inputs))
        places = {name: (number, axis) for number, each in axes for axis, name in each.items()}
        return [places[name] for name in sorted(dimensions)]

    def check(self, feeds: Any, fixed: Mapping[str, int]) -> "Feeds":
        if not isinstance(feeds, Mapping):
            raise ArgumentError(
                f"the feeds must map names to arrays, not be {type(feeds).__name__}"
            )
        ports = self.inputs + [port for port in self.defaults if port.name in feeds]
        names = [port.name for port in ports]
        remedy = f"Its inputs are {listed([port.name for port in self.inputs]) or 'none'}."
        if unknown := [name for name in feeds if name not in names]:
            raise ArgumentError(f"the model has no input {listed(unknown)}", remedy=remedy)
        if missing := [name for name in names if name not in feeds]:
            raise ArgumentError(f"there is no feed for {listed(missing)}", remedy=remedy)
        arrays = {port.name: _array_for(port, feeds[port.name]) for port in ports}
        extents = {name: (extent, "the option `dims`") for name, extent in fixed.items()}
        for port in ports:
            for axis, extent in enumerate(arrays[port.name].shape):
                if port.shape is not None and isinstance(port.shape[axis], int):
                    continue
                here = f"axis {axis} of '{port.name}'"
                first, there = extents.setdefault(name := port.axis_name(axis), (extent, here))
                if first != extent:
                    raise ArgumentError(
                        f"the dimension '{name}' is {first} in {there}, but {extent} in {here}"
                    )
        undeclared = [port.name for port in ports if port.shape is None or port in self.defaults]
        return Feeds(arrays, {name: extent for name, (extent, _) in extents.items()}, undeclared)


def listed(names: Iterable[Any]) -> str:
    return ", ".join(map(repr, names))


def _array_for(port: Port, feed: Any) -> Array:
    assert port.dtype is not None
    wanted = port.dtype.numpy
    if isinstance(feed, list | tuple) or type(feed) in (bool, int, float):
        array = _from_numbers(port.name, feed, wanted)
    elif (array := np.asarray(feed) if np.isscalar(feed) else as_array(feed, port.name)) is None:
        raise ArgumentError(f"'{port.name}' must be an array, not {type(feed).__name__}")
    if dtypes.from_numpy(array.dtype) is not port.dtype:
        raise ArgumentError(f"'{port.name}' must hold {wanted}, not {array.dtype}")
    if port.shape is not None:
        shapes = f"the shape {port.shape}, not {list(array.shape)}"
        if len(port.shape) != array.ndim:
            raise ArgumentError(f"'{port.name}' must have rank {len(port.shape)} and {shapes}")
        if any(isinstance(a, int) and a != b for a, b in zip(port.shape, array.shape, strict=True)):
            raise ArgumentError(f"'{port.name}' must have {shapes}")
    return np.require(array, wanted, ["C", "A", "E"])


def _from_numbers(name: str, numbers: Any, wanted: np.dtype[Any]) -> Array:
    """Python's numbers take the input's type, unless that would cut off fractions."""
    try:
        array = np.array(numbers)
        may_convert = not array.size or np.can_cast(array.dtype, wanted, "same_kind")
        return np.array(numbers, wanted) if may_convert or array.dtype.kind == "i" else array
    except (ValueError, OverflowError) as error:
        raise ArgumentError(f"'{name}' is not an array of {wanted}: {error}") from None


class Variation(NamedTuple):
    """What one compiled version of a model takes for granted."""

    extents: tuple[tuple[str, int], ...] = ()
    """Dimensions that the model leaves open, but that are constants here."""
    values: tuple[tuple[str, tuple[int, ...], bytes], ...] = ()
    """Inputs that are constants here, each with its shape and its contents."""
    ranks: tuple[tuple[str, int], ...] = ()
    """Of the inputs whose rank is not declared, and of those that override an initializer."""
    assumes: bool = True
    """Whether it may decline extents that are unusual, as one that broadcasts is."""

    def __str__(self) -> str:
        facts = [f"{name} = {extent}" for name, extent in self.extents]
        facts += [f"the value of '{name}'" for name, _, _ in self.values]
        facts += [f"'{name}' of rank {rank}" for name, rank in self.ranks]
        return f"for {', '.join(facts) or 'all sizes'}" + (
            "" if self.assumes else ", unusual ones too"
        )


class Needs(NamedTuple):
    """What must be known of the feeds to import a model, since ranks or axes depend on it."""

    extents: frozenset[str] = frozenset()
    values: frozenset[str] = frozenset()


class Underdetermined(Exception):
    def __init__(self, needs: Needs) -> None:
        self.needs = needs


class Feeds(NamedTuple):
    """Feeds that have passed the checks."""

    arrays: dict[str, Array]
    """In the order of the inputs."""
    extents: dict[str, int]
    undeclared: list[str]
    """Those that the code cannot expect: they have no declared rank, or override an initializer."""

    def variation(self, needs: Needs, assumes: bool) -> Variation:
        arrays = self.arrays.items()
        return Variation(
            tuple(sorted(pair for pair in self.extents.items() if pair[0] in needs.extents)),
            tuple((name, x.shape, x.tobytes()) for name, x in arrays if name in needs.values),
            tuple((name, self.arrays[name].ndim) for name in self.undeclared),
            assumes,
        )

    def passed(self, variation: Variation) -> list[Array]:
        """The arguments of the code for a variation."""
        constants = {name for name, _, _ in variation.values}
        return [array for name, array in self.arrays.items() if name not in constants]
