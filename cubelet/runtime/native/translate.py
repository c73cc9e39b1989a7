"""Turns the functions of `language` into LLVM IR. Each value is an i64; each variable an alloca."""

import ast
import builtins
import inspect
import itertools
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_type_hints

from cubelet.runtime.native import language
from cubelet.runtime.native.language import IMPORTS, WORD, Inline, Pointer, Record, Symbol, Words

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "sdiv", ast.LShift: "shl",
    ast.RShift: "ashr", ast.BitAnd: "and", ast.BitOr: "or", ast.Eq: "eq", ast.NotEq: "ne",
    ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge",
}  # fmt: skip


class _Value(NamedTuple):
    text: str
    type: Any = int


class _Storage(NamedTuple):
    """How a field or a result is kept."""

    type: Any
    size: int = WORD
    is_inline: bool = False

    @classmethod
    def of(cls, annotation: Any) -> "_Storage":
        type, mark = get_args(annotation) or (annotation, None)
        return cls(type, mark.size if mark else WORD, isinstance(mark, Inline))


class _Place(NamedTuple):
    pointer: str
    storage: _Storage


@cache
def _layout(record: type[Record]) -> tuple[dict[str, tuple[int, _Storage]], int]:
    """The offset of each field, and the size of the whole."""
    fields: dict[str, tuple[int, _Storage]] = {}
    end = 0
    for name, annotation in get_type_hints(record, include_extras=True).items():
        if name not in ("address", "ALIGNMENT"):
            storage = _Storage.of(annotation)
            end += -end % min(storage.size or 1, WORD)
            fields[name] = end, storage
            end += storage.size
    return fields, end + -end % record.ALIGNMENT


@cache
def _definitions(path: str) -> dict[int, ast.FunctionDef]:
    tree = ast.parse(Path(path).read_bytes())
    return {node.lineno: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}


def translate(exports: Iterable[Callable[..., Any]]) -> str:
    """A module that exports these functions by name, and holds all that they reach."""
    module = _Module(exports)
    for function in module.exports:
        module.function(function)
    return "\n".join(module.pieces.values())


class _Module:
    def __init__(self, exports: Iterable[Callable[..., Any]]) -> None:
        self.exports = tuple(exports)
        self.pieces: dict[str, str] = {}

    def symbol(self, name: str, definition: str) -> str:
        self.pieces[name] = f"@{name} = {definition}"
        return f"@{name}"

    def function(self, function: Callable[..., Any]) -> str:
        name = function.__qualname__
        if name not in self.pieces:
            self.pieces[name] = ""  # The function may call itself.
            self.pieces[name] = self._define(function)
        return f"@{name}"

    def _define(self, function: Callable[..., Any]) -> str:
        names = list(inspect.signature(function).parameters)
        head = f"@{function.__qualname__}({', '.join(f'i64 %{name}' for name in names)})"
        if function.__name__ in IMPORTS:
            return f"declare i{8 * _result_of(function).size} {head} nounwind"
        if body := getattr(function, "llvm_body", None):
            pointer = [f"%p = inttoptr i64 %{name} to ptr" for name in names[:1]]
            lines = [*pointer, *body, "ret i64 %result"]
        else:
            lines = _Function(self, function).lines
        linkage = "" if function in self.exports else "internal"
        return "\n".join([f"define {linkage} i64 {head} nounwind {{", *lines, "}"])


def _result_of(function: Callable[..., Any]) -> _Storage:
    return _Storage.of(get_type_hints(function, include_extras=True)["return"])


class _Function:
    def __init__(self, module: _Module, function: Callable[..., Any]) -> None:
        self.module, self.scope = module, function.__globals__
        self.lines: list[str] = []
        self.numbers = itertools.count()
        self.variables: dict[str, _Place] = {}
        self.loops: list[tuple[str, str]] = []
        code = function.__code__
        for name, annotation in get_type_hints(function).items():
            if name != "return":
                self.assign(ast.Name(name), _Value(f"%{name}", annotation))
        self.statements(_definitions(code.co_filename)[code.co_firstlineno].body)
        self.lines.append("ret i64 0")

    def fresh(self) -> str:
        return f"%.{next(self.numbers)}"

    def emit(self, instruction: str) -> str:
        self.lines.append(f"{(name := self.fresh())} = {instruction}")
        return name

    def end_block(self, terminator: str, following: str | None = None) -> None:
        self.lines += [terminator, f"{(following or self.fresh())[1:]}:"]

    def jump(self, target: str, following: str | None = None) -> None:
        self.end_block(f"br label {target}", following)

    def branch(self, test: ast.expr, otherwise: str) -> None:
        """Go on if `test` holds."""
        then, condition = self.fresh(), self.emit(f"icmp ne i64 {self.value(test).text}, 0")
        self.end_block(f"br i1 {condition}, label {then}, label {otherwise}", then)

    def statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            self.statement(node)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([target], value):
                self.assign(target, self.value(value))
            case ast.AugAssign(target, operator, value):
                self.assign(target, self.value(ast.BinOp(target, operator, value)))
            case ast.Return(value):
                self.end_block(f"ret i64 {self.value(value).text if value else 0}")
            case ast.If(test, body, alternative):
                otherwise, end = self.fresh(), self.fresh()
                self.branch(test, otherwise)
                self.statements(body)
                self.jump(end, otherwise)
                self.statements(alternative)
                self.jump(end, end)
            case ast.While(test, body, []):
                self.loop([], test, body)
            case ast.For(ast.Name() as index, ast.Call(ast.Name("range"), [stop]), body, []):
                self.assign(index, _Value("-1"))
                step = ast.AugAssign(index, ast.Add(), ast.Constant(1))
                self.loop([step], ast.Compare(index, [ast.Lt()], [stop]), body)
            case ast.Continue() | ast.Break():
                self.jump(self.loops[-1][isinstance(node, ast.Break)])
            case _:
                raise SyntaxError(f"native code cannot hold `{ast.unparse(node)}`")

    def loop(self, before: list[ast.stmt], test: ast.expr, body: list[ast.stmt]) -> None:
        head, end = self.fresh(), self.fresh()
        self.jump(head, head)
        self.statements(before)
        self.branch(test, end)
        self.loops.append((head, end))
        self.statements(body)
        self.loops.pop()
        self.jump(head, end)

    def assign(self, target: ast.expr, value: _Value) -> None:
        if isinstance(target, ast.Name) and target.id not in self.variables:
            self.lines.insert(0, f"{(pointer := self.fresh())} = alloca i64")
            self.variables[target.id] = _Place(pointer, _Storage(value.type))
        pointer, storage = self.place(target)
        assert storage.size == WORD and not storage.is_inline, ast.unparse(target)
        self.lines.append(f"store i64 {value.text}, ptr {pointer}")

    def place(self, node: ast.expr) -> _Place:
        match node:
            case ast.Name(name):
                return self.variables[name]
            case ast.Attribute(owner, name):
                base = self.value(owner)
                offset, storage = _layout(base.type)[0][name]
                return _Place(self.offset(base, str(offset), 1), storage)
            case ast.Subscript(owner, index):
                base = self.value(owner)
                is_words = base.type is Words
                size = WORD if is_words else _layout(base.type)[1]
                storage = _Storage(int) if is_words else _Storage(base.type, size, is_inline=True)
                return _Place(self.offset(base, self.value(index).text, size), storage)
        raise SyntaxError(f"native code cannot hold `{ast.unparse(node)}`")

    def offset(self, base: _Value, index: str, size: int) -> str:
        pointer = self.emit(f"inttoptr i64 {base.text} to ptr")
        return self.emit(f"getelementptr [{size} x i8], ptr {pointer}, i64 {index}")

    def widen(self, text: str, storage: _Storage) -> _Value:
        if storage.size < WORD:
            text = self.emit(f"sext i{8 * storage.size} {text} to i64")
        return _Value(text, storage.type)

    def address(self, pointer: str, type: Any = int) -> _Value:
        return _Value(self.emit(f"ptrtoint ptr {pointer} to i64"), type)

    def constant(self, node: ast.expr) -> Any:
        """What a global name or its attribute stands for; None for a run-time value."""
        match node:
            case ast.Name(name) if name not in self.variables:
                return self.scope[name] if name in self.scope else getattr(builtins, name)
            case ast.Attribute(owner, name):
                found = self.constant(owner)
                return None if found is None or isinstance(found, Record) else getattr(found, name)
        return None

    def value(self, node: ast.expr) -> _Value:
        match self.constant(node):
            case Symbol() as symbol:
                return self.address(self.module.symbol(symbol.name, "external global i8"))
            case int(number):
                return _Value(str(int(number)))
            case Record() as record:
                kind = type(record)
                zeros = f"internal global [{_layout(kind)[1]} x i8] zeroinitializer, align 64"
                return self.address(self.module.symbol(kind.__name__, zeros), kind)
        match node:
            case ast.Constant(int(number)):
                return _Value(str(int(number)))
            case ast.UnaryOp(ast.USub(), operand):
                return self.value(ast.BinOp(ast.Constant(0), ast.Sub(), operand))
            case ast.UnaryOp(ast.Not(), operand):
                return self.value(ast.Compare(operand, [ast.Eq()], [ast.Constant(0)]))
            case ast.BinOp(left, operator, right):
                operands = f"i64 {self.value(left).text}, {self.value(right).text}"
                return _Value(self.emit(f"{_OPERATORS[type(operator)]} {operands}"))
            case ast.Compare(left, [ast.In()], [ast.Tuple(choices)]):
                tests = (ast.Compare(left, [ast.Eq()], [choice]) for choice in choices)
                return self.value(ast.BoolOp(ast.Or(), [*tests]))
            case ast.Compare(left, [operator], [right]):
                operands = f"i64 {self.value(left).text}, {self.value(right).text}"
                holds = self.emit(f"icmp {_OPERATORS[type(operator)]} {operands}")
                return _Value(self.emit(f"zext i1 {holds} to i64"))
            case ast.BoolOp(operator, [first, *others]):
                rest = ast.BoolOp(operator, others) if others[1:] else others[0]
                if isinstance(operator, ast.And):
                    return self.value(ast.IfExp(first, rest, ast.Constant(0)))
                return self.value(ast.IfExp(first, ast.Constant(1), rest))
            case ast.IfExp(test, then, otherwise):
                result = ast.Name(self.fresh())
                arms = [[ast.Assign([result], arm)] for arm in (then, otherwise)]
                self.statement(ast.If(test, [*arms[0]], [*arms[1]]))
                return self.value(result)
            case ast.Attribute(owner, "address"):
                return _Value(self.value(owner).text)
            case ast.Call(callee, arguments, []):
                return self.call(callee, arguments)
        pointer, storage = self.place(node)
        if storage.is_inline:
            return self.address(pointer, storage.type)
        return self.widen(self.emit(f"load i{8 * storage.size}, ptr {pointer}"), storage)

    def call(self, callee: ast.expr, arguments: list[ast.expr]) -> _Value:
        function = self.constant(callee)
        if function is language.size_of:
            return _Value(str(_layout(self.constant(arguments[0]))[1]))
        if function is language.address_of:
            return self.address(self.module.function(self.constant(arguments[0])))
        values = [self.value(argument) for argument in arguments]
        if function is None and isinstance(callee, ast.Attribute):
            values.insert(0, self.value(callee.value))
            function = getattr(values[0].type, callee.attr)
        assert function is not None, ast.unparse(callee)
        operands = ", ".join(f"i64 {value.text}" for value in values)
        if getattr(function, "__func__", None) is Pointer.at.__func__:
            return _Value(values[0].text, function.__self__)
        if function is language.on_stack:
            return self.address(self.emit(f"alloca i64, {operands}"), Words)
        if function in (min, max):
            return _Value(self.emit(f"call i64 @llvm.s{function.__name__}({operands})"))
        inspect.signature(function).bind(*values)
        name, result = self.module.function(function), _result_of(function)
        return self.widen(self.emit(f"call i{8 * result.size} {name}({operands})"), result)
