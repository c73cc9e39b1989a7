"""IR as text: the dialects that it may use, a parser that keeps positions, and a printer."""

import codecs
import linecache
import os
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import TypeVar, cast

from xdsl.context import Context
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    ModuleOp,
    UnknownLoc,
)
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.printer import Printer
from xdsl.universe import XDSL_UNIVERSE, Universe
from xdsl.utils.exceptions import ParseError

from cubelet.core import plugins
from cubelet.core.errors import CompileError, Error, SourceLocation
from cubelet.dialects.locations import location_attr
from cubelet.dialects.parser import Lines, LocatingParser

T = TypeVar("T")


def _load_dialect(name: str) -> Dialect:
    members = vars(import_module(f"cubelet.dialects.{name}")).values()
    return next(m for m in members if isinstance(m, Dialect) and m.name == name)


DIALECTS = {
    name: partial(_load_dialect, name)
    for name in ("graph", "ssa", "expr", "kernel", "variable", "simd")
}
"""Our dialects. Each is imported when some text first uses it."""


@cache
def _installed_universes() -> dict[str, Universe]:
    return plugins.load_entry_points("xdsl.universe", Universe, skip=("xdsl", "cubelet"))


def with_plugins(part: str, ours: Mapping[str, Callable[[], T]]) -> dict[str, Callable[[], T]]:
    """xDSL's `all_dialects`, `all_passes` or the like, then `ours`, then those of other packages.

    xDSL's own discovery gives up at the first broken package or repeated name.
    """
    found = getattr(XDSL_UNIVERSE, part) | dict(ours)
    for package, universe in _installed_universes().items():
        for name, load in getattr(universe, part).items():
            if name in found:
                plugins.warn(f"'{name}' of the plug-in '{package}' is left out: the name is taken")
            else:
                found[name] = partial(_load_from, package, load)
    return found


def _load_from(package: str, load: Callable[[], T]) -> T:
    try:
        return load()
    except Exception as error:
        raise plugins.broken(package, error) from error


def make_context() -> Context:
    """A context that knows our dialects, xDSL's, and those of the installed plug-ins."""
    plugins.load_scalar_ops()
    context = Context()
    for name, load in with_plugins("all_dialects", DIALECTS).items():
        context.register_dialect(name, load)
    return context


def decode(data: bytes, name: str) -> str:
    """The text of a file in UTF-8, or with a byte-order mark in UTF-16, with plain line ends."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub("\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        place = SourceLocation(name, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        linecache.cache[name] = (0, None, [], name)  # There is no text to quote.
        raise CompileError("this is not UTF-8 text", place, "Save the file as UTF-8.") from None


def read_source(path: str | os.PathLike[str]) -> str:
    try:
        return decode(Path(path).read_bytes(), os.fspath(path))
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)}: {error.strerror}") from None


def parse_file(path: str | os.PathLike[str], context: Context | None = None) -> ModuleOp:
    """As `parse`, for a file."""
    return parse(read_source(path), os.fspath(path), context)


def parse(text: str, name: str = "<string>", context: Context | None = None) -> ModuleOp:
    """Parse a module, but do not verify it. An op with no `loc` gets its place in the text."""
    # Errors quote their line through this cache, which must hold the text as it is now.
    linecache.cache[name] = (len(text), None, [line + "\n" for line in text.split("\n")], name)
    lines = Lines(text, name)
    if re.fullmatch(r"(?:\s|//[^\n]*+)*+", text):
        module = ModuleOp([])
    else:
        try:
            module = LocatingParser(context or make_context(), text, lines).parse_module()
        except ParseError as error:
            message = " ".join(error.msg.split())
            raise CompileError(message, lines.locate(error.span.start)) from None
    if isinstance(module.location, UnknownLoc):
        module.location = location_attr(lines.locate(len(text) - len(text.lstrip("\n"))))
    return module


class _ExactPrinter(Printer):
    prints_locations = False

    def print_op(self, op: Operation) -> None:
        """xDSL puts the location of some ops, such as `scf.while`, where it cannot be read."""
        super().print_op(op)
        if self.prints_locations:
            self.print_string(" ")
            self.print_attribute(op.location)

    def print_string_literal(self, string: str) -> None:
        """Letters with accents stay readable."""
        escaped = (
            char
            if char.isprintable() and char not in '"\\'
            else "".join(f"\\{byte:02X}" for byte in char.encode(errors="replace"))
            for char in string
        )
        self.print_string(f'"{"".join(escaped)}"')

    def print_attribute(self, attribute: Attribute) -> None:
        """A dense constant is written as bytes if xDSL's numbers would lose some of its bits."""
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            dense = cast(DenseIntOrFPElementsAttr, attribute)
            data, count = dense.data.data, len(dense)
            mixes_zeros = count and dense.is_splat() and data != data[: len(data) // count] * count
            if mixes_zeros or any(value != value for value in dense.get_values()):
                self.print_string(f'dense<"0x{data.hex().upper()}"> : ')
                attribute = dense.type
        super().print_attribute(attribute)


def to_text(op: Operation, *, generic: bool = False, locations: bool = False) -> str:
    """Text that `parse` reads back as the same IR."""
    stream = StringIO()
    printer = _ExactPrinter(stream, print_generic_format=generic)
    printer.prints_locations = locations
    printer.print_op(op)
    return stream.getvalue() + "\n"
