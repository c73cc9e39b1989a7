"""Tensor functions, and the rules that span their blocks: edges, symbols and returns."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self, cast, get_args

from xdsl import irdl
from xdsl.dialects.builtin import I64, ArrayAttr, DenseArrayBase, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import CallableOpInterface, IsolatedFromAbove, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from cubelet.core import abi, dims
from cubelet.core.arrays import ArraySpec
from cubelet.core.dims import Dim
from cubelet.core.plugins import OUR_DIALECTS
from cubelet.dialects.attributes import KeywordAttr, integers, keyword, string
from cubelet.dialects.dominance import Dominators
from cubelet.dialects.entry import parse_integers
from cubelet.dialects.ssa.control import (
    PhiOp,
    ReturnOp,
    edges_of,
    label_parsed_phis,
    phis_of,
)
from cubelet.dialects.ssa.effects import ForkOp, LoadOp, verify_memory
from cubelet.dialects.ssa.instructions import BindOp, ComputeOp, LoadConstantOp
from cubelet.dialects.ssa.parameters import (
    ParametersAttr,
    format_parameters,
    parameters_attr,
    parse_parameters,
)
from cubelet.dialects.ssa.primitives import expect
from cubelet.dialects.ssa.types import TensorSpec, TensorType, spec_of, tensor_type

Layout = Literal["dense", "rows", "strided", "scalar", "memory"]
"""As for an array; `scalar` is for a tensor of rank 0 that is passed by value, and `memory` for
bytes that only `ssa.load` and `ssa.store` reach. Memory must overlap no other parameter."""


class Parameter(NamedTuple):
    name: str
    spec: TensorSpec
    layout: Layout = "dense"


class _Callable(CallableOpInterface):
    @classmethod
    def get_callable_region(cls, op: Operation) -> Region:
        return op.regions[0]

    @classmethod
    def get_argument_types(cls, op: Operation) -> tuple[Attribute, ...]:
        return tuple(cast(FuncOp, op).entry.arg_types)

    @classmethod
    def get_result_types(cls, op: Operation) -> tuple[Attribute, ...]:
        end = next(each for each in op.walk() if isinstance(each, ReturnOp))
        return tuple(end.operand_types[: len(end.values) - len(cast(FuncOp, op).updates)])


@irdl.irdl_op_definition
class FuncOp(irdl.IRDLOperation):
    """A function of immutable tensors, whose blocks form a control-flow graph.

    A call whose extents contradict the parameters' types raises a `mismatch` fault. Each parameter
    has a layout (`dense` unless stated), and errors call it by `names`. The results are new arrays.
    When the function returns, the caller's arrays for the parameters that `updates` numbers take
    the last values of `ssa.return`; they must overlap no other parameter. `hints` gives typical
    values of symbols, for estimates only. `unchecked` promises that extents, views and reshapes are
    valid for all arguments. A block stands after those that dominate it.

    ssa.func @double(%x: !ssa.tensor<f32[n]> strided) updates [0] hints {n = 1024} {
      %y = ssa.compute add(%x, %x)
      ssa.return %y
    }
    """

    name = "ssa.func"
    sym_name = irdl.prop_def(StringAttr)
    names = irdl.prop_def(ArrayAttr[StringAttr])
    layouts = irdl.prop_def(ArrayAttr[KeywordAttr])
    updates_attr = irdl.opt_prop_def(DenseArrayBase[I64], prop_name="updates")
    hints_attr = irdl.opt_prop_def(ParametersAttr, prop_name="hints")
    unchecked = irdl.opt_prop_def(UnitAttr)
    body = irdl.region_def()
    traits = irdl.traits_def(IsolatedFromAbove(), SymbolOpInterface(), _Callable())

    @classmethod
    def declare(cls, name: str, parameters: Sequence[Parameter] = ()) -> Self:
        """A function with an empty entry block."""
        properties = {"sym_name": string(name), "names": ArrayAttr([]), "layouts": ArrayAttr([])}
        function = cls.create(properties=properties, regions=[Region(Block())])
        function.add_parameters(parameters)
        return function

    def add_parameters(self, parameters: Sequence[Parameter]) -> list[SSAValue]:
        self.names = ArrayAttr([*self.names, *(string(each.name) for each in parameters)])
        self.layouts = ArrayAttr([*self.layouts, *(keyword(each.layout) for each in parameters)])
        values: list[SSAValue] = []
        for name, spec, _ in parameters:
            values.append(value := self.entry.insert_arg(tensor_type(spec), len(self.entry.args)))
            if name.isascii() and value.is_valid_name(name):
                value.name_hint = name
        return values

    @property
    def entry(self) -> Block:
        return cast(Block, self.body.first_block)

    @property
    def parameters(self) -> list[Parameter]:
        return [
            Parameter(name.data, spec_of(value), cast(Layout, layout.data))
            for name, value, layout in zip(self.names, self.entry.args, self.layouts, strict=True)
        ]

    @property
    def host_parameters(self) -> tuple[abi.Parameter, ...]:
        """The parameters as a caller passes them: scalars, and arrays that it may write."""
        passed: list[abi.Parameter] = []
        for position, (name, (dtype, shape), layout) in enumerate(self.parameters):
            space = "output" if position in self.updates or layout == "memory" else "input"
            order = layout if layout in ("rows", "strided") else "dense"
            array = ArraySpec(dtype, (None,) * len(shape), space, order)
            passed.append(abi.Parameter(name, dtype if layout == "scalar" else array))
        return tuple(passed)

    @property
    def updates(self) -> tuple[int, ...]:
        return self.updates_attr.get_values() if self.updates_attr else ()

    @property
    def hints(self) -> dict[str, int]:
        return dict(self.hints_attr.values) if self.hints_attr else {}

    @property
    def weights(self) -> dict[str, TensorSpec]:
        """The weights that it loads, in the order of their first use."""
        found: dict[str, TensorSpec] = {}
        for op in self.body.walk():
            if isinstance(op, LoadConstantOp) and op.weight is not None:
                found[op.weight.data] = spec_of(op.result)
            elif isinstance(op, ForkOp):
                found.update(each for callee, _ in op.calls() for each in callee.weights.items())
        return found

    def verify_(self) -> None:
        expect(self.body.first_block is not None, "a function needs a block")
        arguments = self.entry.args
        if not len(self.names) == len(self.layouts) == len(arguments):
            raise VerifyException("each parameter needs exactly one name and one layout")
        for block in self.body.blocks:
            is_typed = all(isinstance(type, TensorType) for type in block.arg_types)
            expect(is_typed, "parameters and block arguments must be tensors")
            for op in block.ops:
                is_own = op.dialect_name() == "ssa" and not op.regions
                is_plugged_in = op.dialect_name() not in OUR_DIALECTS and not op.regions
                may_stand_here = is_own or is_plugged_in or op.dialect_name() == "expr"
                expect(may_stand_here, f"it cannot hold {op.name}")
        for layout, argument in zip(self.layouts, arguments, strict=True):
            layout.expect_one_of("layout", get_args(Layout))
            expect(layout.data != "scalar" or not spec_of(argument).shape, "a scalar has rank 0")
            if layout.data == "memory":
                verify_memory(argument)
        arrays = {i for i, layout in enumerate(self.layouts) if layout.data != "scalar"}
        is_valid = len(set(self.updates) & arrays) == len(self.updates)
        expect(is_valid, "'updates' must number distinct parameters that are not scalars")
        is_valid = all(isinstance(hint, int) and hint >= 0 for hint in self.hints.values())
        expect(is_valid, "a hint is an integer that is not negative")
        expect(not self.entry.predecessors(), "the entry block cannot be a successor")
        _verify_symbols_and_edges(self)
        _verify_returns(self)

    def print(self, printer: Printer) -> None:
        def print_parameter(position: int) -> None:
            printer.print_block_argument(self.entry.args[position])
            if (layout := self.layouts.data[position].data) != "dense":
                printer.print_string(f" {layout}")

        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(range(len(self.entry.args)), print_parameter)
        if [name.data for name in self.names] != [value.name_hint for value in self.entry.args]:
            printer.print_string(" names ")
            printer.print_attribute(self.names)
        printer.print_string(f" updates {list(self.updates)}" if self.updates else "")
        printer.print_string(f" hints {format_parameters(self.hints)}" if self.hints else "")
        printer.print_string(" unchecked" if self.unchecked else "")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_parameter() -> tuple[Parser.Argument, str]:
            return parser.parse_argument(), parser.parse_optional_identifier() or "dense"

        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        parameters = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_parameter)
        properties["layouts"] = ArrayAttr(keyword(layout) for _, layout in parameters)
        properties["names"] = ArrayAttr(string(each.name.text[1:]) for each, _ in parameters)
        if parser.parse_optional_keyword("names"):
            properties["names"] = parser.parse_attribute()
        if parser.parse_optional_keyword("updates"):
            properties["updates"] = integers(parse_integers(parser))
        if parser.parse_optional_keyword("hints"):
            properties["hints"] = parameters_attr(parse_parameters(parser))
        if parser.parse_optional_keyword("unchecked"):
            properties["unchecked"] = UnitAttr()
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region([argument for argument, _ in parameters])
        label_parsed_phis(list(body.blocks))
        return cls.create(
            properties=properties, regions=[body], attributes=attributes.data if attributes else {}
        )


def inputs_of(block: Block) -> Sequence[SSAValue]:
    """The values that a block gets from its predecessors: its arguments, or its phis."""
    return block.args or [phi.result for phi in phis_of(block)]


def symbols_used(op: Operation) -> frozenset[str]:
    """The symbols that an op needs besides those of its operands."""
    if isinstance(op, LoadOp):
        return dims.symbols_of(*spec_of(op.result).shape)
    return op.parameters_attr.symbols if isinstance(op, ComputeOp) else frozenset()


def symbol_definitions(function: FuncOp) -> dict[str, SSAValue | BindOp]:
    """For each symbol, its `ssa.bind`, or the first block input or fork result with it."""
    definitions: dict[str, SSAValue | BindOp] = {}
    for block in function.body.blocks:
        for value in inputs_of(block):
            for name in filter(None, map(dims.name_of, spec_of(value).shape)):
                definitions.setdefault(name, value)
        for op in block.ops:
            if isinstance(op, BindOp) and definitions.setdefault(op.symbol.data, op) is not op:
                raise VerifyException(f"the symbol '{op.symbol.data}' is defined twice")
            for value in op.results if isinstance(op, ForkOp) else ():
                for name in filter(None, map(dims.name_of, spec_of(value).shape)):
                    definitions.setdefault(name, value)
    return definitions


def defining_block(definition: SSAValue | Operation) -> Block:
    owner = definition if isinstance(definition, Operation) else definition.owner
    return owner if isinstance(owner, Block) else cast(Block, owner.parent)


def incoming_values(block: Block) -> Iterator[tuple[Block, Sequence[SSAValue]]]:
    """Each predecessor, with the values that it gives to the inputs of `block`."""
    phis = [dict(zip(phi.incoming_blocks(), phi.incoming, strict=True)) for phi in phis_of(block)]
    for source in block.predecessors():
        passed = next(values for target, values in edges_of(source.last_op) if target is block)
        yield source, [*passed, *(phi[source] for phi in phis)]


def _verify_symbols_and_edges(function: FuncOp) -> None:
    definitions, dominators = symbol_definitions(function), Dominators(function.body)
    seen: set[str] = set()
    visited: set[Block] = set()

    def expect_defined(names: frozenset[str], block: Block) -> None:
        for name in sorted(names):
            if name not in seen or not dominators.dominates(
                defining_block(definitions[name]), block
            ):
                raise VerifyException(f"the symbol '{name}' is used where it is not defined")

    for block in function.body.blocks:
        is_placed = block not in dominators.parent or dominators.parent[block] in visited
        expect(is_placed, "a block must stand after those that dominate it")
        visited.add(block)
        specs = [spec_of(value) for value in inputs_of(block)]
        named = {name for spec in specs for name in map(dims.name_of, spec.shape) if name}
        own = named - seen
        expect(all(map(dims.is_symbol_name, own)), f"{sorted(own)} are not all names of symbols")
        seen |= own
        expect_defined(dims.symbols_of(*(n for spec in specs for n in spec.shape)), block)
        for _, values in incoming_values(block):
            _verify_edge([spec_of(value) for value in values], specs, own)
        for op in block.ops:
            if isinstance(op, BindOp):
                seen.add(op.symbol.data)
            elif isinstance(op, ForkOp):
                for extent in (n for value in op.results for n in spec_of(value).shape):
                    seen.update(filter(None, [dims.name_of(extent)]))
                    expect_defined(dims.symbols_of(extent), block)
            elif not isinstance(op, PhiOp):
                expect_defined(symbols_used(op), block)


def _verify_edge(given: Sequence[TensorSpec], wanted: Sequence[TensorSpec], own: set[str]) -> None:
    bound: dict[str, Dim] = {}
    for value, spec in zip(given, wanted, strict=False):
        for extent, name in zip(value.shape, map(dims.name_of, spec.shape), strict=False):
            if name is not None and name in own:
                bound.setdefault(name, extent)
    if list(given) != [spec.substitute(bound) for spec in wanted]:
        expected, found = (", ".join(map(str, specs)) for specs in (wanted, given))
        raise VerifyException(f"a block that takes ({expected}) is given ({found})")


def _verify_returns(function: FuncOp) -> None:
    updated = [function.entry.args[position].type for position in function.updates]
    signatures: set[tuple[object, ...]] = set()
    for block in function.body.blocks:
        if isinstance(op := block.last_op, ReturnOp):
            is_valid = list(op.operand_types[len(op.values) - len(updated) :]) == updated
            expect(is_valid, "ssa.return must end with a new value for each updated parameter")
            signatures.add(tuple((spec_of(x).dtype, spec_of(x).rank) for x in op.values))
    expect(len(signatures) == 1, "it must return, and always tensors of the same dtypes and ranks")
