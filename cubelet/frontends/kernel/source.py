"""Finds the syntax tree of a live function, and checks that it is still what Python runs."""

import __future__

import ast
import inspect
import linecache
import os
import sys
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from xdsl.dialects.builtin import FileLineColLoc

from cubelet.core.errors import CompileError, SourceLocation
from cubelet.dialects.locations import location_attr

Definition = ast.FunctionDef | ast.Lambda


class Source:
    """The text of one file, notebook cell or string."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.lines = text.split("\n")
        self.tree = ast.parse(text, file)
        self._locations: dict[tuple[int, int], FileLineColLoc] = {}

    def location(self, node: Any) -> FileLineColLoc:
        line, offset = key = node.lineno, node.col_offset
        if (location := self._locations.get(key)) is None:
            column = len(self.lines[line - 1].encode()[:offset].decode()) + 1  # From bytes.
            location = self._locations[key] = location_attr(SourceLocation(self.file, line, column))
        return location

    @cached_property
    def imports(self) -> list[ast.stmt]:
        """The imports outside all functions and classes."""
        found: list[ast.stmt] = []
        pending: list[ast.AST] = [self.tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Import | ast.ImportFrom):
                found += [node] if getattr(node, "module", None) != "__future__" else []
            elif not isinstance(
                node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
            ):
                pending.extend(ast.iter_child_nodes(node))
        return found

    def definitions_at(self, line: int) -> Iterator[Definition]:
        pending: list[ast.AST] = [self.tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.stmt) and not _first_line(node) <= line <= (
                node.end_lineno or 0
            ):
                continue
            if isinstance(node, Definition) and _first_line(node) == line:
                yield node
            pending.extend(ast.iter_child_nodes(node))


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


@lru_cache(maxsize=64)
def _parse(file: str, text: str) -> Source | None:
    try:
        return Source(file, text)
    except (SyntaxError, ValueError):
        return None


def _outline(code: CodeType) -> tuple[object, ...]:
    """All that decides what a function does."""
    constants = [_outline(c) if isinstance(c, CodeType) else _key(c) for c in code.co_consts]
    return code.co_name, code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants


def _key(constant: object) -> object:
    return constant if isinstance(constant, frozenset) else repr(constant)


def _compiles_to(source: Source, node: Definition, code: CodeType) -> bool:
    if any(name.startswith("@py") for name in code.co_names):  # pytest has rewritten its asserts.
        return isinstance(node, ast.FunctionDef) and node.name == code.co_name
    outer = ast.parse(f"def outer({', '.join(code.co_freevars)}): pass").body[0]
    assert isinstance(outer, ast.FunctionDef)
    outer.body = [node if isinstance(node, ast.stmt) else ast.copy_location(ast.Expr(node), node)]
    if code.co_name not in code.co_freevars and isinstance(node, ast.FunctionDef):
        outer.body.insert(0, ast.copy_location(ast.Global([node.name]), node))
    flags = code.co_flags & __future__.annotations.compiler_flag
    # Python compiles `name.f()` differently if the same text imports `name`, as a file may.
    for imports in (source.imports, []):
        module = compile(ast.Module([*imports, outer], []), "", "exec", flags, dont_inherit=True)
        (wrapper,) = _inner_code(module)
        if any(_outline(inner) == _outline(code) for inner in _inner_code(wrapper)):
            return True
    return False


def _inner_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _typed_definitions() -> Iterator[str]:
    """Statements that were typed at the prompt, the latest first."""
    if (readline := sys.modules.get("readline")) is None:
        return
    lines: list[str] = []
    for number in range(readline.get_current_history_length(), 0, -1):
        lines.insert(0, line := readline.get_history_item(number) or "")
        above = readline.get_history_item(number - 1) or ""
        if line[:1] not in " \t)" and not above.startswith("@"):
            yield "\n".join(lines)
            lines = []


def _texts_without_file(function: FunctionType) -> Iterator[str]:
    """Where the text of a function from the command line, the prompt or `exec` may still be."""
    yield from sys.orig_argv
    if function.__code__.co_filename == "<stdin>" and os.path.isfile("/dev/stdin"):
        yield "".join(linecache.getlines("/dev/stdin"))
    yield from _typed_definitions()
    namespaces, frame = [function.__globals__], sys._getframe()
    while frame is not None:
        namespaces += (frame.f_locals, frame.f_globals)
        frame = frame.f_back
    for namespace in {id(namespace): namespace for namespace in namespaces}.values():
        yield from (value for value in list(namespace.values()) if isinstance(value, str))


def _candidates(function: FunctionType) -> Iterator[Source | None]:
    code = function.__code__
    file = code.co_filename
    yield _parse(file, "".join(linecache.getlines(file, function.__globals__)))
    linecache.checkcache(file)  # The module may have been edited and reloaded.
    yield _parse(file, "".join(linecache.getlines(file, function.__globals__)))
    for text in _texts_without_file(function):
        if code.co_name.strip("<>") in text:
            name = f"<source of {code.co_name} {hash(text) & 0xFFFFFF:06x}>"
            if (source := _parse(name, text)) and any(source.definitions_at(code.co_firstlineno)):
                linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
                yield source


# By file too, which code objects leave out of their comparison.
_FOUND: WeakKeyDictionary[CodeType, dict[str, tuple[Source, Definition]]] = WeakKeyDictionary()


def find_definition(function: FunctionType) -> tuple[Source, Definition]:
    code = function.__code__
    if code.co_filename in (found := _FOUND.setdefault(code, {})):
        return found[code.co_filename]
    for source in filter(None, _candidates(function)):
        for node in source.definitions_at(code.co_firstlineno):
            if _compiles_to(source, node, code):
                return found.setdefault(code.co_filename, (source, node))
    place = SourceLocation(code.co_filename, code.co_firstlineno)
    if inspect.iscoroutinefunction(function):
        raise CompileError("a kernel cannot be async", place)
    if not code.co_filename.startswith("<") and linecache.getlines(code.co_filename):
        raise CompileError(
            f"the source of '{code.co_name}' no longer matches the function",
            place,
            "Its file has changed since it was imported: reload the module, or restart Python.",
        )
    raise CompileError(
        f"cannot find the source of '{code.co_name}'",
        place,
        "Python keeps no text of a piped script: save it to a file, and run that. "
        "With exec, keep the text in a variable.",
    )
