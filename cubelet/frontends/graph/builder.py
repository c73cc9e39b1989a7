"""`cubelet.Graph`: a graph, built one declaration and one node at a time."""

import contextlib
import os
import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from numbers import Integral
from string import Formatter
from typing import Any, TypeAlias, TypedDict, TypeVar, Unpack, overload

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.utils.exceptions import VerifyException

from cubelet.core import dtypes, errors
from cubelet.core.errors import CompileError, SourceLocation, without_our_frames
from cubelet.dialects import graph
from cubelet.dialects.context import read_source, to_text
from cubelet.dialects.graph import ELEMENTS, Access, Element, Slice, Term, Type
from cubelet.dialects.graph.attributes import Extent
from cubelet.dialects.graph.elements import element_of, no_such_element
from cubelet.dialects.graph.syntax import GraphOp
from cubelet.dialects.locations import location_attr
from cubelet.frontends.graph.program import GraphProgram, compile_graph
from cubelet.frontends.graph.weights import Weights
from cubelet.frontends.numpy.locations import location_at
from cubelet.runtime.settings import Settings

OpT = TypeVar("OpT", bound=GraphOp)
Shape: TypeAlias = Sequence[int | str | None] | int | str
"""Each extent is a number, a size, a product such as "2*D", or None to allow any."""

_OUR_FILES = (__file__, contextlib.__file__, errors.__file__)


@dataclass(frozen=True)
class Variable:
    """A variable of a graph. `x[l, 0:t]` gives it subscripts, and `x[()]` empty brackets."""

    access: Access

    @property
    def name(self) -> str:
        return self.access.name

    def __getitem__(self, key: Any) -> "Variable":
        subscripts = [
            Slice(*(x if x is None else _term(x) for x in (each.start, each.stop)))
            if isinstance(each, slice) and each.step in (None, 1)
            else _term(each)
            for each in (key if isinstance(key, tuple) else (key,))
        ]
        return Variable(Access(self.name, (*(self.access.subscripts or ()), *subscripts)))

    __iter__ = None


Name: TypeAlias = Variable | str


class Source(TypedDict, total=False):
    """Where a volatile or a constant variable gets its value."""

    init: Any
    ref: str | None
    pattern: str | None
    indices: Sequence[str] | None
    """The order of a family's subscripts. By default, that of the pattern."""


def _caller() -> SourceLocation:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename in _OUR_FILES:
        frame = frame.f_back
    return location_at(frame.f_code.co_filename, frame.f_code, frame.f_lasti)


def _name(value: Any) -> str:
    if isinstance(value, Variable) and value.access.subscripts is None:
        return value.name
    if not isinstance(value, str) or not value:
        raise CompileError(f"expected a name or a plain variable, not {value!r}", _caller())
    return value


def _term(value: Any) -> Term:
    if isinstance(value, Integral) and dtypes.I64.wrap(int(value)) == value:
        return int(value)
    if not isinstance(value, str | Variable):
        raise CompileError(f"expected an integer or a name, not {value!r}", _caller())
    return _name(value)


def _access(value: Any) -> Access:
    return value.access if isinstance(value, Variable) else Access(_name(value))


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _element(dtype: Any) -> Element:
    """NumPy's short codes count bytes where ours count bits, so only its full names are taken."""
    if isinstance(dtype, str):
        names = {each.numpy_name: element_of(each) for each in dtypes.DTYPES.values()} | ELEMENTS
        if dtype in names:
            return names[dtype]
    elif dtype is not None:
        with contextlib.suppress(TypeError, ValueError):
            if plain := dtypes.from_numpy(dtype):
                return element_of(plain)
    raise CompileError(no_such_element(dtype), _caller())


def _extent(extent: Any) -> Extent:
    if not isinstance(extent, str):
        return None if extent is None else (_term(extent),)
    factors = (factor.strip() for factor in extent.split("*"))
    return None if extent == "?" else tuple(_term(int(n) if n.isdecimal() else n) for n in factors)


def _type(dtype: Any, shape: Shape) -> Type:
    extents = shape if isinstance(shape, Iterable) and not isinstance(shape, str) else (shape,)
    return Type(_element(dtype), tuple(map(_extent, extents)))


def _names(names: Sequence[str] | str) -> tuple[str, ...]:
    return tuple(map(_name, [names] if isinstance(names, str) else names))


def _attribute(name: str, value: Any) -> Any:
    if isinstance(value, Variable):
        return value.access
    if name in ("to", "acc"):
        return _element(value)
    if isinstance(value, list | tuple | range | np.ndarray):
        return tuple(map(_term, value))
    if not isinstance(value := _number(value), int | float | str):
        raise CompileError(f"the attribute '{name}' cannot be {value!r}", _caller())
    return (value,) if name == "axes" and type(value) is int else value


class Graph:
    """Variables, and blocks of nodes that read and write them. `docs/graphs.md` has their meaning.

    Wherever a method takes a variable, its name will do. Each node takes a `label`.
    """

    def __init__(self) -> None:
        self._program = graph.ProgramOp.of()
        self.module = ModuleOp([self._program])
        self._program.location = location_attr(_caller())
        self._body: Block | None = None
        self._temporaries = count()
        self.location: SourceLocation | None = None
        """Where errors should point for what is added next. By default, at the caller."""

    @classmethod
    @without_our_frames
    def from_json(cls, path: str | os.PathLike[str]) -> "Graph":
        """The graph in a JSON file of OpenInfer."""
        from cubelet.frontends.graph.openinfer import read_graph

        return read_graph(cls(), read_source(path), os.fspath(path))

    @without_our_frames
    def compile(
        self,
        weights: Weights = None,
        *,
        sizes: Mapping[str, int] | None = None,
        interpret: bool = False,
        cpu: str = "",
        precision: str = "f32",
    ) -> GraphProgram:
        """`weights` is a mapping of arrays, or the path of a .safetensors, .npz or .oinf file."""
        settings = Settings(cpu, False, interpret, precision=precision)
        return compile_graph(self.module.clone(), weights, sizes, settings)

    def __str__(self) -> str:
        return to_text(self.module)

    @without_our_frames
    def _add(self, block: Block | None, kind: type[OpT], **values: Any) -> OpT:
        where = self.location or _caller()
        if block is None:
            raise CompileError("a node belongs in a block", where, 'Use `with g.block("entry"):`.')
        if values.get("label") is not None:
            values["label"] = _name(values["label"])
        (op := kind.of(**values)).location = location_attr(where)
        block.add_op(op)
        try:
            op.verify_values()
        except VerifyException as error:
            block.erase_op(op)
            raise CompileError(str(error), where) from None
        return op

    # Memory

    def _declare(
        self,
        kind: type[GraphOp],
        name: str,
        type: Type,
        init: Any,
        indices: Sequence[str],
        **values: Any,
    ) -> Variable:
        if isinstance(init := _number(init), int) and type.element.dtype.is_float:
            init = float(init)
        access = Access(_name(name), tuple(indices) or None)
        self._add(self._program.body.block, kind, variable=access, type=type, init=init, **values)
        return Variable(Access(access.name))

    def dynamic(self, name: str, dtype: Any, shape: Shape = (), *, init: Any = None) -> Variable:
        """An input of each step."""
        return self._declare(graph.DynamicOp, name, _type(dtype, shape), init, ())

    def _weight(self, kind: type[GraphOp], name: str, type: Type, options: Source) -> Variable:
        if unknown := options.keys() - Source.__optional_keys__:
            raise CompileError(f"a variable has no option '{min(unknown)}'", _caller())
        pattern, indices = options.get("pattern"), options.get("indices")
        if indices is None:
            with contextlib.suppress(ValueError, TypeError):
                indices = [*dict.fromkeys(x[1] for x in Formatter().parse(pattern or "") if x[1])]
        keys = {"ref": options.get("ref"), "pattern": pattern}
        return self._declare(kind, name, type, options.get("init"), _names(indices or ()), **keys)

    def volatile(
        self, name: str, dtype: Any, shape: Shape = (), **options: Unpack[Source]
    ) -> Variable:
        """An output of each step, which starts as its weight, else `init`, else zeros."""
        return self._weight(graph.VolatileOp, name, _type(dtype, shape), options)

    def constant(
        self, name: str, dtype: Any, shape: Shape = (), **options: Unpack[Source]
    ) -> Variable:
        """The weight `ref`, by default of the same name; or a family such as "h.{l}.weight"."""
        return self._weight(graph.ConstantOp, name, _type(dtype, shape), options)

    def persistent(
        self,
        name: str,
        dtype: Any,
        shape: Shape = (),
        *,
        init: Any = None,
        table: Sequence[str] = (),
        auto_dim: Sequence[str] = (),
        fixed: Mapping[str, int] | None = None,
    ) -> Variable:
        """State. `table` and `auto_dim` name its indices, and `fixed` limits some of them."""
        table, auto_dim = _names(table), _names(auto_dim)
        limits = tuple((index, _number(limit)) for index, limit in (fixed or {}).items())
        options = {"table": bool(table), "auto_dim": auto_dim or None, "fixed": limits or None}
        return self._declare(
            graph.PersistentOp, name, _type(dtype, shape), init, table + auto_dim, **options
        )

    # Structure

    @contextlib.contextmanager
    def _inside(self, op: GraphOp) -> Generator[None]:
        outer, self._body = self._body, op.regions[0].block
        try:
            yield
        finally:
            self._body = outer

    @contextlib.contextmanager
    def block(self, name: str) -> Generator[None]:
        """The nodes that are added inside make up a block. A step runs the block "entry"."""
        with self._inside(
            self._add(self._program.body.block, graph.BlockOp, block_name=_name(name))
        ):
            yield

    @contextlib.contextmanager
    def loop(
        self, index: str, start: int | Name, end: int | Name, *, label: str | None = None
    ) -> Generator[str]:
        """Gives the index, for subscripts."""
        terms = {"index": _name(index), "start": _term(start), "end": _term(end)}
        with self._inside(self._add(self._body, graph.LoopOp, label=label, **terms)):
            yield index

    # Nodes

    def assign(
        self, name: str, dtype: Any = None, shape: Shape = (), *, label: str | None = None
    ) -> Variable:
        """A temporary full of zeros. With no dtype, it takes the type of what is written to it."""
        type = None if dtype is None else _type(dtype, shape)
        self._add(self._body, graph.AssignOp, variable=_name(name), type=type, label=label)
        return Variable(Access(name))

    def _output(self, out: Name | None, hint: str) -> str:
        return self.assign(f"{hint}.{next(self._temporaries)}").name if out is None else _name(out)

    def op(
        self,
        function: str,
        /,
        *inputs: Name | float,
        out: Name | None = None,
        label: str | None = None,
        **attributes: Any,
    ) -> Variable:
        """Compute into `out`, or into a new temporary, and give that."""
        numbers = map(_number, inputs)
        operands = tuple(x if isinstance(x, int | float) else _access(x) for x in numbers)
        attrs = tuple((k, _attribute(k, x)) for k, x in attributes.items() if x is not None)
        output = self._output(out, _name(function))
        values = {
            "function": function,
            "inputs": operands,
            "attrs": attrs or None,
            "output": output,
        }
        self._add(self._body, graph.OpOp, label=label, **values)
        return Variable(Access(output))

    @overload
    def branch(self, block: str, /, *, label: str | None = None) -> None: ...
    @overload
    def branch(
        self, cond: Name, then: str, otherwise: str, /, *, label: str | None = None
    ) -> None: ...
    def branch(self, *names: Name, label: str | None = None) -> None:
        """Call a block; or with a condition, one of two."""
        if len(names) not in (1, 3):
            raise CompileError("a branch takes a block, or a condition and two blocks", _caller())
        roles = ("cond", "then_block", "else_block") if names[1:] else ("then_block",)
        self._add(
            self._body,
            graph.BranchOp,
            label=label,
            **dict(zip(roles, map(_name, names), strict=True)),
        )

    def barrier(self, *, label: str | None = None) -> None:
        self._add(self._body, graph.BarrierOp, label=label)

    def dep(self, after: Name, before: Name, *, label: str | None = None) -> None:
        """The node `after` finishes ahead of the node `before`."""
        self._add(self._body, graph.DepOp, after=_name(after), before=_name(before), label=label)

    def cache_read(
        self, cache: Name, out: Name | None = None, *, label: str | None = None
    ) -> Variable:
        output = self._output(out, (access := _access(cache)).name)
        self._add(self._body, graph.CacheReadOp, cache=access, output=output, label=label)
        return Variable(Access(output))

    def cache_write(self, source: Name, cache: Name, *, label: str | None = None) -> None:
        accesses = {"source": _access(source), "cache": _access(cache)}
        self._add(self._body, graph.CacheWriteOp, label=label, **accesses)

    def cache_increment(self, target: Name, amount: int = 1, *, label: str | None = None) -> None:
        values = {"target": _name(target), "amount": _term(amount)}
        self._add(self._body, graph.CacheIncrementOp, label=label, **values)

    def cache_decrement(self, target: Name, amount: int = 1, *, label: str | None = None) -> None:
        values = {"target": _name(target), "amount": _term(amount)}
        self._add(self._body, graph.CacheDecrementOp, label=label, **values)

    def cache_reset(self, cache: Name, *, label: str | None = None) -> None:
        self._add(self._body, graph.CacheResetOp, cache=_access(cache), label=label)

    def transfer(self, source: Name, out: Name, *, label: str | None = None) -> None:
        self._add(
            self._body, graph.TransferOp, source=_access(source), output=_name(out), label=label
        )

    def yield_(self, *variables: Name, label: str | None = None) -> None:
        self._add(self._body, graph.YieldOp, variables=tuple(map(_access, variables)), label=label)

    def await_(self, *variables: Name, label: str | None = None) -> None:
        self._add(self._body, graph.AwaitOp, variables=tuple(map(_access, variables)), label=label)

    def return_(self, *, label: str | None = None) -> None:
        self._add(self._body, graph.ReturnOp, label=label)
