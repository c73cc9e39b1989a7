"""Python's expressions, one method for each kind of node."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from cubelet.core import messages
from cubelet.frontends.kernel import operators, records, sequences, text
from cubelet.frontends.kernel.compounds import Columns, Complex
from cubelet.frontends.kernel.control import Flow, Variables
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.environment import adopt, outer_value
from cubelet.frontends.kernel.joins import UNASSIGNED
from cubelet.frontends.kernel.registry import ATTRIBUTES, METHODS
from cubelet.frontends.kernel.source import Source
from cubelet.frontends.kernel.values import (
    Array,
    Method,
    NegativeLiteral,
    Runtime,
    Scalar,
    Value,
    describe,
    is_constant,
    is_number,
)

MAX_STEPS = 100_000

FUNCTIONS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floor_div",
    ast.Mod: "floor_mod", ast.Pow: "pow", ast.LShift: "shl", ast.RShift: "shr",
    ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.USub: "neg", ast.UAdd: "copy", ast.Invert: "not",
}  # fmt: skip

_NO_CONTAINERS = "Use a tuple, or cubelet.local_array."
_REFUSALS: dict[type, tuple[str, str | None]] = {
    ast.Dict: ("build a dict", _NO_CONTAINERS),
    ast.DictComp: ("build a dict", _NO_CONTAINERS),
    ast.Set: ("build a set", _NO_CONTAINERS),
    ast.SetComp: ("build a set", _NO_CONTAINERS),
    ast.Yield: ("use yield", "Return a tuple, or write to an array."),
    ast.YieldFrom: ("use yield", "Return a tuple, or write to an array."),
    ast.Try: ("catch exceptions", "Test for the case with if."),
    ast.With: ("use a with statement", None),
    ast.ClassDef: ("define a class", "Use a tuple, or a NamedTuple that is defined outside."),
    ast.Nonlocal: ("assign to an outer variable", "Return the new value."),
    ast.Delete: ("use del", None),
}


class Product(tuple[Value, Value]):
    """The factors of a multiplication that may yet become part of a multiply-add."""


def _is_known_product(value: Value) -> bool:
    return isinstance(value, Product) and is_constant(value)


def _overload(function: str, owner: Value, prefix: str = "") -> FunctionType | None:
    """The method by which a named tuple defines an operator."""
    name = f"__{prefix}{operators.OPERATORS[function][1].__name__.rstrip('_')}__"
    method = getattr(type(owner), name, None) if isinstance(owner, tuple) else None
    return method if isinstance(method, FunctionType) else None


class ExpressionReader(Flow, ABC):
    """Translates the expressions of one call of a function."""

    def __init__(
        self, emitter: Emitter, function: FunctionType, source: Source, variables: Variables,
        local_names: set[str], outer: "ExpressionReader | None",
    ) -> None:  # fmt: skip
        super().__init__(emitter, variables)
        self.function, self.source = function, source
        self.local_names, self.outer = local_names, outer
        # What goes wrong in one of our own helpers is reported at the user's call.
        self.is_ours = str(function.__globals__.get("__name__")).startswith("cubelet.")

    @abstractmethod
    def call(self, callee: Value, arguments: list[Value], keywords: Variables) -> Value: ...

    def locate(self, node: ast.AST) -> Emitter:
        """Attribute the coming ops and errors to a node."""
        if not self.is_ours:
            self.emitter.location = self.source.location(node)
        return self.emitter

    def visit(self, node: ast.AST) -> Value:
        if (method := getattr(self, f"visit_{type(node).__name__}", None)) is None:
            what, remedy = _REFUSALS.get(type(node), (f"use {type(node).__name__} syntax", None))
            raise self.locate(node).error(f"a kernel cannot {what}", remedy)
        self.emitter.steps += 1
        if self.emitter.steps > MAX_STEPS:
            raise self.locate(node).error(
                f"inlined and unrolled, the kernel has over {MAX_STEPS:,} expressions",
                "Use loops over ranges, and keep tables in NumPy arrays.",
            )
        return method(node)

    def evaluate(self, node: ast.expr) -> Value:
        value = self.visit(node)
        return self.joiner.force(value) if isinstance(value, Runtime) else value

    def evaluate_all(self, nodes: list[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                sequence = self.evaluate(node.value)
                values += sequences.elements(self.locate(node), sequence)
            else:
                values.append(self.evaluate(node))
        return values

    def condition(self, node: ast.expr) -> Scalar | bool:
        """The truth of an expression. Here the operands of `and` and `or` need no common type."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, node.values, self.condition)
        value = self.evaluate(node)
        return operators.truth(self.locate(node), value)

    def visit_Constant(self, node: ast.Constant) -> Value:
        value = node.value
        return Complex(value.real, value.imag) if isinstance(value, complex) else value

    def visit_Name(self, node: ast.Name) -> Value:
        name, owner = node.id, self
        if not isinstance(value := self.variables.get(name, UNASSIGNED), Runtime):
            if value is not UNASSIGNED:
                return value
        elif isinstance(value, Scalar):
            return value
        emitter = self.locate(node)
        while owner is not None and name not in owner.local_names:
            owner = owner.outer
        if owner is None:
            if (found := outer_value(self.function, name)) is UNASSIGNED:
                raise emitter.error(f"name '{name}' is not defined")
            return adopt(emitter, name, found)
        if (value := owner.read(name)) is UNASSIGNED:
            raise emitter.error(f"'{name}' is used before it is assigned", "Give it a value first.")
        return value

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Value:
        if node.target.id not in self.local_names:
            raise self.locate(node).error("a kernel cannot use := in a comprehension")
        value = self.evaluate(node.value)
        self.variables[node.target.id] = value
        return value

    def visit_Tuple(self, node: Any) -> Value:
        return tuple(self.evaluate_all(node.elts))

    visit_List = visit_Tuple

    def visit_Slice(self, node: ast.Slice) -> Value:
        parts = node.lower, node.upper, node.step
        return slice(*(part and self.evaluate(part) for part in parts))

    def visit_Subscript(self, node: ast.Subscript) -> Value:
        container, key = self.evaluate(node.value), self.evaluate(node.slice)
        value = sequences.get(self.locate(node), container, key)
        is_inside = isinstance(container, Runtime | tuple)
        return value if is_inside else adopt(self.emitter, ast.unparse(node), value)

    def visit_Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(node, self.evaluate(node.value))

    def attribute(self, node: ast.Attribute, owner: Value) -> Value:
        emitter, name = self.locate(node), node.attr
        key = Scalar if is_number(owner) else type(owner), name
        if key in ATTRIBUTES:
            return ATTRIBUTES[key](emitter, owner)
        if key in METHODS:
            return Method(name, METHODS[key], owner)
        if isinstance(owner, Columns | records.Record):
            return records.attribute(emitter, owner, name)
        if isinstance(owner, Runtime):
            remedy = "Loop over its elements, or give a row to sum, min, max, any or all."
            message = f"{owner} has no attribute '{name}' in a kernel"
            raise emitter.error(message, remedy if isinstance(owner, Array) else None)
        if isinstance(owner, tuple) and isinstance(
            member := getattr(type(owner), name, None), property
        ):
            return self.call(member.fget, [owner], {})
        found = operators.at_compile_time(emitter, getattr, owner, name)
        return (
            found
            if isinstance(owner, tuple) and name in getattr(owner, "_fields", ())
            else adopt(emitter, name, found)
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            is_true = self.condition(node.operand)
            return operators.logical_not(self.locate(node), is_true)
        operand = self.evaluate(node.operand)
        emitter, function = self.locate(node), FUNCTIONS[type(node.op)]
        if method := _overload(function, operand):
            return self.call(method, [operand], {})
        result = operators.unary(emitter, function, operand)
        is_literal = isinstance(node.operand, ast.Constant) and type(result) is int and result < 0
        return NegativeLiteral(result) if is_literal else result

    def visit_BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(node, self.operand(node.op, node.left), node.right)

    def operand(self, op: ast.operator, node: ast.expr) -> Value:
        is_term = isinstance(op, ast.Add | ast.Sub)
        if is_term and isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            factors = Product((self.evaluate(node.left), self.evaluate(node.right)))
            self.locate(node)
            return factors if all(map(is_number, factors)) else self._binary("mul", *factors)
        return self.evaluate(node)

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Value, right_node: ast.expr) -> Value:
        right, emitter = self.operand(node.op, right_node), self.locate(node)
        if (function := FUNCTIONS.get(type(node.op))) is None:
            raise emitter.error("a kernel cannot use '@'", "Write the loop, or use cubelet.Matrix.")
        if isinstance(right, Product) and not (is_number(left) or _is_known_product(left)):
            right = self._binary("mul", *right)
        if isinstance(left, Product) and not is_number(right):
            left = self._binary("mul", *left)
        if isinstance(left, Product):
            return operators.multiply_add(emitter, function, left, right, is_left=True)
        if isinstance(right, Product):
            return operators.multiply_add(emitter, function, right, left, is_left=False)
        return self._binary(function, left, right)

    def _binary(self, function: str, left: Value, right: Value) -> Value:
        if method := _overload(function, left):
            return self.call(method, [left, right], {})
        if method := _overload(function, right, prefix="r"):
            return self.call(method, [right, left], {})
        return operators.binary(self.emitter, function, left, right)

    def visit_BoolOp(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node, node.values, self.evaluate)

    def _short_circuit(
        self, node: ast.BoolOp, operands: list[ast.expr], evaluate: Callable[[ast.expr], Value]
    ) -> Value:
        value, is_and = evaluate(operands[0]), isinstance(node.op, ast.And)
        for operand in operands[1:]:
            value = self._and_or(node, is_and, value, partial(evaluate, operand))
        return value

    def _and_or(
        self, node: ast.expr, is_and: bool, left: Value, right: Callable[[], Value]
    ) -> Value:
        is_true = operators.truth(self.locate(node), left)
        if isinstance(left, Scalar) and left.type.dtype.kind == "bool":
            left = not is_and  # All that it can be where it decides.
        arms = (right, lambda: left) if is_and else (lambda: left, right)
        return self.joiner.force(self.branch(is_true, *arms))

    def visit_IfExp(self, node: ast.IfExp) -> Value:
        condition = self.condition(node.test)
        self.locate(node)
        return self.branch(
            condition, lambda: self.evaluate(node.body), lambda: self.evaluate(node.orelse)
        )

    def visit_Compare(self, node: ast.Compare) -> Value:
        def rest(left: Value, place: int) -> Value:
            operand = node.comparators[place]
            is_set = isinstance(operand, ast.Set) and isinstance(
                node.ops[place], ast.In | ast.NotIn
            )
            right = self.visit_Tuple(operand) if is_set else self.evaluate(operand)
            outcome = self._compare(self.locate(node), node.ops[place], left, right)
            if place + 1 == len(node.ops):
                return outcome
            return self._and_or(node, True, outcome, lambda: rest(right, place + 1))

        return rest(self.evaluate(node.left), 0)

    def _compare(self, emitter: Emitter, op: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(op, ast.Is | ast.IsNot):
            if not (is_constant(left) and is_constant(right)) and left is not None is not right:
                raise emitter.error("'is' can compare a run-time value only with None", "Use ==.")
            return (left is right) == isinstance(op, ast.Is)
        if not isinstance(op, ast.In | ast.NotIn):
            if method := _overload(function := FUNCTIONS[type(op)], left):
                return self.call(method, [left, right], {})
            return operators.compare(emitter, function, left, right)
        if is_constant((left, right)):
            is_in = operators.at_compile_time(emitter, lambda: left in right)
        else:
            members = sequences.elements(emitter, right)
            tests = [operators.compare(emitter, "eq", left, member) for member in members]
            is_in = operators.combine(emitter, "or", tests)
        return is_in if isinstance(op, ast.In) else operators.logical_not(emitter, is_in)

    def visit_Call(self, node: ast.Call) -> Value:
        callee, arguments = self.evaluate(node.func), self.evaluate_all(node.args)
        keywords: Variables = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg is not None:
                keywords[keyword.arg] = value
            elif isinstance(value, dict):
                keywords |= {name: adopt(self.emitter, name, part) for name, part in value.items()}
            else:
                raise self.locate(keyword).error(f"** needs a dict, not {describe(value)}")
        self.locate(node)
        return self.call(callee, arguments, keywords)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Value:
        parts = self.evaluate_all(node.values)
        message = text.concatenate(self.locate(node), parts)
        return message if message.values else messages.render(message.template, ())

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Value:
        value: Any = self.evaluate(node.value)
        spec = self.evaluate(node.format_spec) if node.format_spec else ""
        if not isinstance(spec, str):
            raise self.locate(node).error("a format must be known at compile time")
        if node.conversion != -1 and isinstance(value, str):
            value = {"s": str, "r": repr, "a": ascii}[chr(node.conversion)](value)
        return text.show(self.locate(node), value, spec)
