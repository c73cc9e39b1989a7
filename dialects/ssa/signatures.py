"""Checks an application of any tensor operation against its signature, and infers its type."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, get_type_hints

from xdsl.ir import Block
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from cubelet.core.errors import CompileError
from cubelet.core.scalar_ops import SCALAR_OPS
from cubelet.dialects.ssa.parameters import Parameters, format_value
from cubelet.dialects.ssa.primitives import Rule, rule_for
from cubelet.dialects.ssa.types import TensorSpec, spec_of, tensor_type


def _definition(function: str) -> Callable[..., Any]:
    if (rule := rule_for(function)) is not None:
        return rule
    # Composites are written with the builder, which needs the ops, which need this module.
    from cubelet.dialects.ssa.composites import COMPOSITES

    if function not in COMPOSITES:
        raise VerifyException(f"there is no tensor operation '{function}'")
    return COMPOSITES[function]


@cache
def _signature(function: str, rule: Rule | None = None) -> tuple[inspect.Signature, dict[str, Any]]:
    definition = rule or _definition(function)
    hints = get_type_hints(getattr(definition, "func", definition))
    return inspect.signature(definition), hints


def parameter_names(function: str, rule: Rule | None = None) -> list[str]:
    if function in SCALAR_OPS:
        return ["to"] if SCALAR_OPS[function].result == "chosen" else []
    declared = _signature(function, rule)[0].parameters.values()
    return [each.name for each in declared if each.kind is each.KEYWORD_ONLY]


def infer(
    function: str, operands: Sequence[TensorSpec], parameters: Parameters, own: Rule | None = None
) -> TensorSpec:
    """The type of the result. Raises `VerifyException` if the application is not valid.

    `own` is the rule of a primitive of another dialect.
    """
    (signature, hints), rule = _signature(function, own), own or rule_for(function)
    try:
        signature.bind(*([] if rule else [None]), *operands, **parameters)
    except TypeError as error:
        cause = str(error).replace("keyword-only ", "")  # IR has no other kind of parameter.
        raise VerifyException(f"'{function}': {cause}") from None
    for name, value in parameters.items():
        if name not in parameter_names(function, own) or not isa(value, hints[name]):
            raise VerifyException(f"'{function}' cannot have {name} = {format_value(value)}")
    if rule:
        return rule(*operands, **parameters)
    from cubelet.dialects.ssa.builder import Builder

    scratch = Block(arg_types=map(tensor_type, operands))
    try:
        return spec_of(_definition(function)(Builder(scratch), *scratch.args, **parameters))
    except CompileError as error:
        raise VerifyException(f"'{function}': {error.message}") from None
