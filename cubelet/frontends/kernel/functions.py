"""Calls: of the registry's functions, of types, and of Python functions, which are inlined."""

import ast
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from functools import lru_cache, partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from cubelet.core.errors import CompileError
from cubelet.frontends.capture import is_library
from cubelet.frontends.kernel import language, sequences
from cubelet.frontends.kernel.control import Variables
from cubelet.frontends.kernel.emitter import Emitter, find_dtype, numpy_dtype
from cubelet.frontends.kernel.environment import adopt, stored_names
from cubelet.frontends.kernel.library.conversions import cast_to
from cubelet.frontends.kernel.operators import at_compile_time, truth
from cubelet.frontends.kernel.registry import Handler, find_handler
from cubelet.frontends.kernel.source import Definition, Source, find_definition
from cubelet.frontends.kernel.statements import StatementReader
from cubelet.frontends.kernel.values import Method, Runtime, Sequence, Value, describe, is_constant

MAX_CALL_DEPTH = 24
Comprehension = ast.ListComp | ast.GeneratorExp

# These have no effects, so on constants they can run while the kernel is compiled.
_PURE = (np.iinfo, np.finfo, np.dtype, np.result_type, np.issubdtype, str, repr, ord, chr, sorted)
_PURE_MODULES = ("math", "ml_dtypes")


@dataclass(eq=False)
class Helper(Runtime):
    """A Python function, ready to be inlined."""

    function: Any
    """The function whose globals and closure it sees."""
    source: Source
    node: Definition
    defaults: Variables
    outer: "FunctionReader | None" = None
    """The call in which it was defined, if that is inside the kernel."""

    @property
    def __name__(self) -> str:
        return getattr(self.node, "name", "lambda")

    def __str__(self) -> str:
        return f"the function '{self.__name__}'"


@lru_cache(maxsize=256)
def _signature(node: Definition) -> inspect.Signature:
    """The parameters of a definition. Defaults are only marked, with None."""
    given, kind = node.args, inspect.Parameter
    positional = [(arg, kind.POSITIONAL_ONLY) for arg in given.posonlyargs]
    positional += [(arg, kind.POSITIONAL_OR_KEYWORD) for arg in given.args]
    listed = [
        *positional,
        *([(given.vararg, kind.VAR_POSITIONAL)] if given.vararg else []),
        *((arg, kind.KEYWORD_ONLY) for arg in given.kwonlyargs),
        *([(given.kwarg, kind.VAR_KEYWORD)] if given.kwarg else []),
    ]
    defaults = _default_nodes(node)
    return inspect.Signature(
        [
            inspect.Parameter(arg.arg, how, default=None if arg.arg in defaults else kind.empty)
            for arg, how in listed
        ]
    )


def _default_nodes(node: Definition) -> dict[str, ast.expr]:
    given = node.args
    pairs = [
        *zip(reversed(given.posonlyargs + given.args), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    return {arg.arg: default for arg, default in pairs if default is not None}


@lru_cache(maxsize=256)
def _local_names(node: Definition) -> set[str]:
    body = node.body if isinstance(node.body, list) else [node.body]
    return stored_names(body)[0] | set(_signature(node).parameters)


def helper_for(function: FunctionType) -> Helper:
    source, node = find_definition(function)
    code = function.__code__
    names = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(names, reversed(function.__defaults__ or ()), strict=False))
    return Helper(function, source, node, defaults | (function.__kwdefaults__ or {}))


def parameter_names(helper: Helper) -> list[str]:
    return list(_signature(helper.node).parameters)


class FunctionReader(StatementReader):
    """Translates one call of a function: the kernel itself, or a helper."""

    def __init__(
        self, emitter: Emitter, helper: Helper, variables: Variables, callers: tuple[ast.AST, ...]
    ) -> None:
        names = _local_names(helper.node)
        super().__init__(emitter, helper.function, helper.source, variables, names, helper.outer)
        self.helper, self.callers = helper, callers
        self.is_kernel = not callers

    def run_body(self) -> None:
        node = self.helper.node
        if isinstance(node, ast.FunctionDef):
            self.run(node.body)
        else:
            self.visit_Return(ast.copy_location(ast.Return(node.body), node.body))

    def visit_Lambda(self, node: Definition) -> Helper:
        defaults = {name: self.evaluate(value) for name, value in _default_nodes(node).items()}
        return Helper(self.function, self.source, node, defaults, self)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise self.locate(node).error("a function inside a kernel cannot have a decorator")
        self.variables[node.name] = self.visit_Lambda(node)

    def visit_ListComp(self, node: Comprehension) -> Value:
        parts = self._comprehend(node)
        return parts if isinstance(parts, Sequence) else tuple(part() for part in parts)

    visit_GeneratorExp = visit_ListComp

    def visit_Call(self, node: ast.Call) -> Value:
        match node:
            case ast.Call(ast.Name("all" | "any") as name, [ast.GeneratorExp() as generator], []):
                if (callee := self.evaluate(name)) in (all, any):
                    return self._quantify(callee, generator)
            case _:
                pass
        return super().visit_Call(node)

    def _quantify(self, callee: Value, node: ast.GeneratorExp) -> Value:
        """`all` or `any` of a generator, which computes no element after the decisive one."""
        if isinstance(parts := self._comprehend(node), Sequence):
            return self.call(callee, [parts], {})
        outcome = is_and = callee is all
        for part in parts:
            outcome = self._and_or(node, is_and, outcome, lambda p=part: truth(self.emitter, p()))
        return outcome

    def _comprehend(self, node: Comprehension) -> Sequence | Iterator[Callable[[], Value]]:
        """A sequence to loop over, or else how to compute each element once it is unrolled."""
        scope = FunctionReader(self.emitter, self.helper, {}, self.callers)
        scope.outer = self
        scope.local_names = stored_names(loop.target for loop in node.generators)[0]
        first, *others = node.generators
        source = self.evaluate(first.iter)
        count = sequences.length(self.locate(first.iter), source)

        def element(index: Value) -> Value:
            scope.assign(first.target, sequences.element(self.locate(first.iter), source, index))
            return scope.evaluate(node.elt)

        def unroll(loops: list[ast.comprehension]) -> Iterator[Callable[[], Value]]:
            if not loops:
                yield partial(scope.evaluate, node.elt)
                return
            loop = loops[0]
            sequence = source if loop is first else scope.evaluate(loop.iter)
            for part in sequences.elements(self.locate(loop.iter), sequence):
                scope.assign(loop.target, part)
                if all(scope._known_condition(test) for test in loop.ifs):
                    yield from unroll(loops[1:])

        is_plain = isinstance(node, ast.GeneratorExp) and not others and not first.ifs
        if is_plain and sequences.needs_loop(source, count):
            return Sequence(count, element)
        return unroll(node.generators)

    def _known_condition(self, node: ast.expr) -> bool:
        if not isinstance(holds := self.condition(node), bool):
            raise self.locate(node).error(
                "the filter of a comprehension must be known at compile time", "Use a for loop."
            )
        return holds

    def call(self, callee: Value, arguments: list[Value], keywords: Variables) -> Value:
        emitter = self.emitter
        if isinstance(callee, Method):
            return self._handle(callee.name, callee.handler, [callee.owner, *arguments], keywords)
        if isinstance(callee, Helper):
            return self._inline(callee, arguments, keywords)
        name = describe(callee).strip("'")
        if handler := find_handler(callee):
            return self._handle(name, handler, arguments, keywords)
        if isinstance(callee, partial):
            fixed = {key: adopt(emitter, key, value) for key, value in callee.keywords.items()}
            first = adopt(emitter, name, callee.args)
            return self.call(callee.func, [*first, *arguments], fixed | keywords)
        if isinstance(callee, MethodType):
            if isinstance(callee.__self__, tuple) and callee.__name__ == "_replace":
                return at_compile_time(emitter, callee, *arguments, **keywords)
            return self.call(callee.__func__, [callee.__self__, *arguments], keywords)
        if isinstance(callee, type) and issubclass(callee, tuple) and hasattr(callee, "_fields"):
            return at_compile_time(emitter, callee, *arguments, **keywords)
        if callable(callee) and (dtype := find_dtype(callee)):
            return self._handle(name, partial(cast_to, dtype=dtype), arguments, keywords)
        if callable(callee) and (kind := numpy_dtype(callee)) is not None and kind.char in "FD":
            return self.call(kind.type, arguments, keywords)
        if _is_pure(callee) and is_constant((*arguments, *keywords.values())):
            return adopt(emitter, name, at_compile_time(emitter, callee, *arguments, **keywords))
        function = _function_behind(callee)
        if function is None or _is_foreign(function):
            raise emitter.error(f"a kernel cannot call {describe(callee)}", _remedy_for(callee))
        if function is getattr(type(callee), "__call__", None):  # noqa: B004
            arguments = [callee, *arguments]
        if function is not callee:
            return self.call(function, arguments, keywords)
        try:
            helper = helper_for(function)
        except CompileError as error:
            raise emitter.error(error.message, error.remedy) from None
        return self._inline(helper, arguments, keywords)

    def _handle(
        self, name: str, handler: Handler, arguments: list[Value], keywords: Variables
    ) -> Value:
        try:
            return handler(self.emitter, *arguments, **keywords)
        except TypeError:
            self._bind_arguments(name, inspect.signature(handler), [None, *arguments], keywords)
            raise

    def _bind_arguments(
        self, name: str, signature: inspect.Signature, arguments: list[Value], keywords: Variables
    ) -> Variables:
        try:
            return dict(signature.bind(*arguments, **keywords).arguments)
        except TypeError as error:
            raise self.emitter.error(f"bad call of '{name}': {error}") from None

    def _inline(self, helper: Helper, arguments: list[Value], keywords: Variables) -> Value:
        emitter, name, signature = self.emitter, helper.__name__, _signature(helper.node)
        callers = (*self.callers, self.helper.node)
        if len(callers) > MAX_CALL_DEPTH:  # Recursion that constants bring to an end is fine.
            is_recursive = helper.node in callers
            raise emitter.error(
                f"'{name}' is recursive" if is_recursive else "calls nest too deeply",
                "Helper functions are inlined: use a loop, with a local array as its stack.",
            )
        variables = self._bind_arguments(name, signature, arguments, keywords)
        for parameter in signature.parameters.values():
            if parameter.name in variables:
                continue
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                variables[parameter.name] = () if parameter.kind is parameter.VAR_POSITIONAL else {}
            else:
                variables[parameter.name] = adopt(emitter, name, helper.defaults[parameter.name])
        reader, place = FunctionReader(emitter, helper, variables, callers), emitter.place
        try:
            return reader.inlined(reader.run_body)
        except CompileError as error:
            if reader.is_ours or helper.node in callers:
                raise
            trail = f"In '{name}', called from {place}."
            remedy = f"{error.remedy}\n{trail}" if error.remedy else trail
            raise CompileError(error.message, error.location, remedy) from None


def _is_pure(callee: Value) -> bool:
    if isinstance(callee, BuiltinMethodType) and isinstance(callee.__self__, str | int | float):
        return True
    if isinstance(callee, BuiltinMethodType) and isinstance(callee.__self__, dict | tuple):
        reads = ("get", "keys", "values", "items", "index", "count")
        return callee.__name__ in reads and is_constant(callee.__self__)
    module = (getattr(callee, "__module__", None) or "").partition(".")[0]
    return module in _PURE_MODULES or any(callee is function for function in _PURE)


def _function_behind(callee: Value) -> FunctionType | None:
    """The Python function that a decorator's object wraps, or that calling an object runs."""
    if isinstance(callee, FunctionType):
        is_guard = callee.__globals__ is vars(language)  # What `kernel_only` puts in front.
        return getattr(callee, "__wrapped__", callee) if is_guard else callee
    if isinstance(callee, type):
        return None
    function = getattr(callee, "__wrapped__", None) or getattr(type(callee), "__call__", None)  # noqa: B004
    return function if isinstance(function, FunctionType) else None


def _is_foreign(function: FunctionType) -> bool:
    home = function.__globals__.get("__name__") or ""
    return is_library(home) and not home.startswith("cubelet.")


def _remedy_for(callee: Value) -> str:
    module = getattr(callee, "__module__", None) or ""
    if callee is str or isinstance(getattr(callee, "__self__", None), str):
        return "Use an f-string."
    if module.startswith("numba"):
        return "Use `from cubelet import cuda` throughout."
    if module.startswith("numpy") and getattr(callee, "__name__", "") in _ARRAY_MAKERS:
        return "Use cubelet.local_array or cubelet.shared_memory, or pass the array in."
    if is_dataclass(callee):
        return "Make it a NamedTuple, which may have methods, properties and operators."
    return "It can call Python functions of your own, and the common scalar ones of math and NumPy."


_ARRAY_MAKERS = ("array", "asarray", "arange", "empty", "zeros", "ones", "full", "zeros_like")
