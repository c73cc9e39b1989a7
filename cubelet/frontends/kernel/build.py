"""From a Python function and the types of its arguments to a `kernel.func`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any, Literal, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, ModuleOp

from cubelet.core.arrays import ArraySpec
from cubelet.core.dtypes import DType
from cubelet.core.errors import CompileError
from cubelet.dialects import kernel
from cubelet.dialects.attributes import string
from cubelet.dialects.entry import DEFAULT_SUBCUBE_DIM
from cubelet.dialects.types import ir_type
from cubelet.frontends.kernel.emitter import Emitter, FlowEnded
from cubelet.frontends.kernel.environment import adopt, named_parts
from cubelet.frontends.kernel.functions import FunctionReader, helper_for, parameter_names
from cubelet.frontends.kernel.language import Comptime
from cubelet.frontends.kernel.rules import RULES
from cubelet.frontends.kernel.values import Scalar, Type, Value, tuple_like

ArgumentType = ArraySpec | DType | type | Comptime[Any] | tuple["ArgumentType", ...]
"""An array; a typed scalar; Python's `bool`, `int` or `float`; a constant; or a tuple of these."""


class BuiltKernel(NamedTuple):
    module: ModuleOp
    captured: tuple[np.ndarray[Any, Any], ...]
    """Arrays that the kernel reads from outside. They are its last parameters."""


def build_kernel(
    function: Callable[..., Any],
    argument_types: Sequence[ArgumentType],
    cube_dim: tuple[int, int, int],
    *,
    subcube_dim: int = DEFAULT_SUBCUBE_DIM,
    checked: bool = True,
    typing: Literal["numpy", "numba"] = "numpy",
    casts: Sequence[DType | None] = (),
) -> BuiltKernel:
    """A module with one kernel, whose parameters are the arguments that are not constants.

    There is one argument type for each parameter of the function; tuples are flattened. An array
    that the kernel may write is `output`, and any other is `input`. A scalar argument is first
    converted to its entry in `casts`, if it has one.
    """
    if not isinstance(function, FunctionType):
        raise CompileError(f"a kernel must be a Python function, not {function!r}")
    op = kernel.FuncOp.declare(function.__name__.strip("<>"), (), cube_dim, subcube_dim, checked)
    emitter = Emitter(op.body.block, RULES[typing], cube_dim, subcube_dim, checked)
    try:
        _translate(emitter, op, function, argument_types, casts)
    except CompileError as error:
        raise error.with_traceback(None) from None
    except RecursionError:
        remedy = "Split long expressions and chains of elif into several statements."
        raise emitter.error("this kernel nests too deeply", remedy) from None
    op.names = ArrayAttr(string(parameter.name) for parameter in emitter.parameters)
    return BuiltKernel(ModuleOp([op]), tuple(array for array, _ in emitter.captured.values()))


def _translate(
    emitter: Emitter,
    op: kernel.FuncOp,
    function: FunctionType,
    types: Sequence[ArgumentType],
    casts: Sequence[DType | None],
) -> None:
    helper = helper_for(function)
    op.location = emitter.location = helper.source.location(helper.node)
    names = parameter_names(helper)
    if len(names) != len(types):
        raise emitter.error(f"'{function.__name__}' takes {len(names)} arguments, not {len(types)}")
    declared = [_declare(emitter, name, type) for name, type in zip(names, types, strict=True)]
    # Constants may hold arrays, whose parameters must come after all the others.
    variables = {
        name: adopt(emitter, name, value) for name, value in zip(names, declared, strict=True)
    }
    for name, dtype in zip(names, casts, strict=False):
        if dtype is not None:
            variables[name] = emitter.retype(variables[name], Type(dtype))
    with suppress(FlowEnded):
        FunctionReader(emitter, helper, variables, ()).run_body()
    emitter.location = op.location
    if not isinstance(emitter.entry.last_op, kernel.ReturnOp):
        emitter.emit(kernel.ReturnOp)
    emitter.finish()


def _declare(emitter: Emitter, name: str, type: ArgumentType) -> Value:
    if isinstance(type, Comptime):
        return type
    if isinstance(type, ArraySpec):
        emitter.rank = max(emitter.rank, type.rank)
        return emitter.add_array(name, type)
    if isinstance(type, tuple):
        parts = [_declare(emitter, *part) for part in named_parts(name, type)]
        return tuple_like(type.__class__, parts)
    rules = emitter.rules
    weak = {bool: rules.BOOL, int: rules.INT, float: rules.FLOAT}
    scalar = Type(type) if isinstance(type, DType) else weak[type]
    return Scalar(emitter.add_parameter(name, ir_type(scalar.dtype)), scalar)
