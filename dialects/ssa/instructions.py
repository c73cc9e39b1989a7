"""The ops that stand inside a block."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from xdsl import irdl
from xdsl.dialects.builtin import I64, BytesAttr, DenseArrayBase, StringAttr, SymbolRefAttr
from xdsl.ir import SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect, Pure, SymbolTable
from xdsl.utils.exceptions import VerifyException

from cubelet.core import dims, dtypes, messages
from cubelet.core.errors import FAULTS
from cubelet.dialects import constants
from cubelet.dialects.attributes import KeywordAttr, keyword
from cubelet.dialects.entry import EntryOp
from cubelet.dialects.reporting import MAX_MESSAGE_VALUES, MESSAGE_FORMAT, MessageOp
from cubelet.dialects.ssa.parameters import (
    Parameters,
    ParametersAttr,
    format_parameters,
    parameters_attr,
    parse_indices,
    parse_parameters,
)
from cubelet.dialects.ssa.primitives import expect
from cubelet.dialects.ssa.signatures import infer, parameter_names
from cubelet.dialects.ssa.types import (
    TensorSpec,
    TensorType,
    number_beyond_i64,
    spec_of,
    tensor_type,
)
from cubelet.dialects.storage_types import ArrayType
from cubelet.dialects.types import dtype_of

CONDITION_TYPE = tensor_type(TensorSpec(dtypes.BOOL))
COUNT_TYPE = tensor_type(TensorSpec(dtypes.I64))


def parse_tensor_type(parser: Parser) -> TensorType:
    start = parser.pos
    if not isinstance(type := parser.parse_type(), TensorType):
        parser.raise_error(f"expected an !ssa.tensor, but got {type}", start)
    return type


def parse_tensor(parser: Parser) -> SSAValue:
    """An operand, which the text must have defined already, as it states no type."""
    start, operand = parser.pos, parser.parse_unresolved_operand()
    if len(defined := parser.ssa_values.get(operand.operand_name, ())) <= operand.index:
        parser.raise_error(f"{operand.span.text} is not defined before this use", start)
    if not isinstance((value := defined[operand.index]).type, TensorType):
        parser.raise_error(f"expected an !ssa.tensor, but got {value.type}", start)
    return value


@irdl.irdl_op_definition
class ComputeOp(irdl.IRDLOperation):
    """Applies a row of the scalar table, a primitive, or a composite of those, to tensors.

    The result's type is inferred, and may be left out of the text. If it is there, it supplies the
    parameters `shape` and `to`.

    %sums = ssa.compute reduce(%x) {axes = [1], kind = "add"} : !ssa.tensor<f32[n]>
    %flipped = ssa.compute view(%x) {at = [d1, m - 1 - d0]} : !ssa.tensor<f32[m, n]>
    """

    name = "ssa.compute"
    inputs = irdl.var_operand_def(TensorType)
    result = irdl.result_def(TensorType)
    function_name = irdl.prop_def(KeywordAttr, prop_name="function")
    parameters_attr = irdl.prop_def(ParametersAttr, prop_name="parameters")
    traits = irdl.traits_def(NoMemoryEffect())

    @property
    def function(self) -> str:
        return self.function_name.data

    @property
    def parameters(self) -> Parameters:
        return self.parameters_attr.values

    def verify_(self) -> None:
        inferred = infer(self.function, [spec_of(x) for x in self.inputs], self.parameters)
        if inferred != spec_of(self.result):
            raise VerifyException(f"the result must be {inferred}, but is {spec_of(self.result)}")
        if number := number_beyond_i64(*inferred.shape):
            raise VerifyException(f"{number} is too large for an extent")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.function}")
        with printer.in_parens():
            printer.print_list(self.inputs, printer.print_ssa_value)
        implied = _implied_by(spec_of(self.result)).items()
        if shown := dict(entry for entry in self.parameters.items() if entry not in implied):
            printer.print_string(f" {format_parameters(shown)}")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        function = parser.parse_identifier()
        inputs = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_tensor(parser)
        )
        parameters = parse_parameters(parser)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        result = parse_tensor_type(parser).data if parser.parse_optional_punctuation(":") else None
        try:
            wanted = parameter_names(function)
            for name, value in _implied_by(result).items() if result else ():
                if name in wanted:
                    parameters.setdefault(name, value)
            if "at" in parameters and inputs:
                shape = parameters.get("shape", spec_of(inputs[-1]).shape)
                parameters["at"] = parse_indices(parser, parameters["at"], np.size(shape))
            result = result or infer(function, [spec_of(x) for x in inputs], parameters)
        except VerifyException as error:
            parser.raise_error(str(error), start)
        return cls.create(
            operands=inputs,
            result_types=[tensor_type(result)],
            properties={"function": keyword(function), "parameters": parameters_attr(parameters)},
            attributes=attributes.data if attributes else {},
        )


def _implied_by(result: TensorSpec) -> Parameters:
    return {"shape": result.shape, "to": result.dtype}


@irdl.irdl_op_definition
class LoadConstantOp(irdl.IRDLOperation):
    """A tensor of fixed shape and contents: a weight, which lies outside the IR, or a literal.

    A literal lists its elements in row-major order.

    %w = ssa.load_constant @layer.weight : !ssa.tensor<f32[768, 768]>
    %half = ssa.load_constant 0.5 : !ssa.tensor<f32[]>
    %table = ssa.load_constant [1, 2, 4, 8] : !ssa.tensor<i32[2, 2]>
    """

    name = "ssa.load_constant"
    weight = irdl.opt_prop_def(StringAttr)
    data = irdl.opt_prop_def(BytesAttr)
    result = irdl.result_def(TensorType)
    traits = irdl.traits_def(Pure())

    @property
    def value(self) -> NDArray[Any] | None:
        """The literal, as a read-only array; None for a weight."""
        dtype, shape = spec_of(self.result)
        extents: Any = shape
        return self.data and np.frombuffer(self.data.data, dtype.numpy).reshape(extents)

    def verify_(self) -> None:
        spec = spec_of(self.result)
        expect((self.weight is None) != (self.data is None), "it needs a weight's name or data")
        expect(not dims.symbols_of(*spec.shape), "the shape of a constant cannot hold symbols")
        if self.data and len(self.data.data) != spec.size * spec.dtype.size:
            raise VerifyException(f"the number of values does not match {spec}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        if self.weight:
            printer.print_symbol_name(self.weight)
        elif (value := self.value) is not None:
            dtype = spec_of(self.result).dtype
            text = ", ".join(constants.format_number(number, dtype) for number in value.flat)
            printer.print_string(f"[{text}]" if value.ndim else text)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, literals = parser.pos, []
        if (weight := parser.parse_optional_symbol_name()) is None:
            literals = parser.parse_optional_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: constants.parse_literal(parser)
            )
            literals = [constants.parse_literal(parser)] if literals is None else literals
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parse_tensor_type(parser)
        data = BytesAttr(constants.encode_literals(parser, literals, type.data.dtype, start))
        properties = {"weight": weight} if weight else {"data": data}
        return cls.create(result_types=[type], properties=properties, attributes=attributes)


@irdl.irdl_op_definition
class BindOp(irdl.IRDLOperation):
    """Defines a symbol as the value of an i64 scalar, and raises if that is negative.

    So data can decide an extent, or where a view starts. Each op that mentions the symbol depends
    on this one, though it is no operand.

    ssa.bind "count" = %total
    """

    name = "ssa.bind"
    symbol = irdl.prop_def(StringAttr)
    source = irdl.operand_def(COUNT_TYPE)
    assembly_format = "$symbol `=` $source attr-dict"

    def verify_(self) -> None:
        if not dims.is_symbol_name(self.symbol.data):
            raise VerifyException(f"a symbol cannot be named {self.symbol}")


@irdl.irdl_op_definition
class CheckOp(MessageOp):
    """Unless a scalar condition holds, stops the function and raises, naming the line.

    The fault is a key of `cubelet.core.errors.FAULTS`. The values are scalars. No later op of the
    block, such as a view that relies on the check, runs before it.

    ssa.check %ok else value "{} is negative" (%n : !ssa.tensor<i64[]>)
    """

    name = "ssa.check"
    condition = irdl.operand_def(CONDITION_TYPE)
    values = irdl.var_operand_def(TensorType)
    fault = irdl.prop_def(KeywordAttr)
    assembly_format = f"$condition `else` $fault {MESSAGE_FORMAT}"

    def verify_(self) -> None:
        self.fault.expect_one_of("fault", FAULTS)
        specs = [spec_of(value) for value in self.values]
        if len(specs) > MAX_MESSAGE_VALUES or any(spec.shape for spec in specs):
            raise VerifyException(f"a message shows at most {MAX_MESSAGE_VALUES} scalars")
        try:
            messages.render(self.template.data, [spec.dtype.numpy.type(0) for spec in specs])
        except ValueError as error:
            raise VerifyException(f"bad message template: {error}") from None


@irdl.irdl_op_definition
class BarrierOp(irdl.IRDLOperation):
    """Does nothing, but no computation is fused with, shared with or moved to its other side.

    ssa.barrier
    """

    name = "ssa.barrier"
    assembly_format = "attr-dict"


@irdl.irdl_op_definition
class LaunchOp(irdl.IRDLOperation):
    """Runs a kernel of this module on a grid of x by y by z cubes, with `shared` bytes for each.

    Each operand is a scalar or an array of its own, and parameter i gets operand `binding[i]`, so
    parameters may share one. The operands do not change: there is a result for each that is bound
    to an `output` array, in their order, which holds what the kernel leaves there.

    %y2 = ssa.launch @scale[%cubes, %one, %one] shared %zero (%x, %y) binding [0, 1]
        : (!ssa.tensor<f32[n]>, !ssa.tensor<f32[n]>) -> !ssa.tensor<f32[n]>
    """

    name = "ssa.launch"
    kernel = irdl.prop_def(SymbolRefAttr)
    binding = irdl.prop_def(DenseArrayBase[I64])
    count_x = irdl.operand_def(COUNT_TYPE)
    count_y = irdl.operand_def(COUNT_TYPE)
    count_z = irdl.operand_def(COUNT_TYPE)
    shared_bytes = irdl.operand_def(COUNT_TYPE)
    arguments = irdl.var_operand_def(TensorType)
    outputs = irdl.var_result_def(TensorType)
    assembly_format = (
        "$kernel `[` $count_x `,` $count_y `,` $count_z `]` `shared` $shared_bytes"
        " ` ` `(` $arguments `)` `binding` $binding attr-dict `:`"
        " functional-type($arguments, $outputs)"
    )

    @property
    def callee(self) -> EntryOp:
        if not isinstance(kernel := SymbolTable.lookup_symbol(self, self.kernel), EntryOp):
            raise VerifyException(f"{self.kernel} is not a kernel")
        return kernel

    @property
    def written(self) -> list[int]:
        """For each result, the position of its operand among `arguments`."""
        return written_operands(self.callee, self.binding.get_values())

    def verify_(self) -> None:
        parameters, binding = self.callee.body.block.args, self.binding.get_values()
        if len(binding) != len(parameters) or set(binding) != set(range(len(self.arguments))):
            raise VerifyException("the binding must give each parameter an operand, and use all")
        for parameter, position in zip(parameters, binding, strict=True):
            if not _can_pass(spec := spec_of(self.arguments[position]), parameter):
                raise VerifyException(f"cannot pass {spec} as {parameter.type}")
        if list(self.result_types) != [self.arguments[i].type for i in self.written]:
            raise VerifyException("the results must have the types of the written operands")


def written_operands(kernel: EntryOp, binding: Sequence[int]) -> list[int]:
    pairs = zip(kernel.body.block.arg_types, binding, strict=True)
    return sorted({i for t, i in pairs if isinstance(t, ArrayType) and t.data.space == "output"})


def _can_pass(given: TensorSpec, parameter: SSAValue) -> bool:
    if not isinstance(parameter.type, ArrayType):
        return given == TensorSpec(dtype_of(parameter))
    wanted = parameter.type.data
    alike = (given.dtype, given.rank, None) == (wanted.dtype, wanted.rank, wanted.item_width)
    return alike and all(w in (None, n) for n, w in zip(given.shape, wanted.shape, strict=True))
