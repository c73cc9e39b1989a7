"""Python's builtins, and the `operator` module."""

from functools import partial, reduce

import numpy as np

from cubelet.dialects import kernel
from cubelet.dialects.attributes import string
from cubelet.frontends.kernel import operators, sequences, text
from cubelet.frontends.kernel.compounds import Columns, Complex
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.library.conversions import to_int
from cubelet.frontends.kernel.operators import binary
from cubelet.frontends.kernel.registry import implements
from cubelet.frontends.kernel.values import (
    Array,
    Range,
    Scalar,
    Sequence,
    Value,
    is_constant,
    is_item,
)

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_UNARY = ("neg", "copy", "not", "abs")


def operate(function: str, emitter: Emitter, x: Value, y: Value, /) -> Value:
    return (operators.compare if function in COMPARISONS else binary)(emitter, function, x, y)


def operate_on_one(function: str, emitter: Emitter, x: Value, /) -> Value:
    return operators.unary(emitter, function, x)


for _function, (_, _python) in operators.OPERATORS.items():
    implements(_python)(partial(operate_on_one if _function in _UNARY else operate, _function))
implements(abs)(partial(operate_on_one, "abs"))
implements(pow)(partial(operate, "pow"))
implements(len)(sequences.length)
implements(tuple, list)(lambda emitter, sequence=(), /: sequences.elements(emitter, sequence))
implements(slice)(lambda emitter, *bounds: operators.at_compile_time(emitter, slice, *bounds))


@implements(divmod, np.divmod)
def _divmod(emitter: Emitter, x: Value, y: Value, /) -> Value:
    return binary(emitter, "floor_div", x, y), binary(emitter, "floor_mod", x, y)


@implements(np.round, np.around)
def round_to_digits(emitter: Emitter, x: Value, decimals: Value = 0) -> Value:
    type, digits = emitter.type_of(x), emitter.known_integer(decimals, "the number of digits")
    if not type.dtype.is_float:
        if digits < 0:
            raise emitter.error("a kernel cannot round an integer to tens", "Use // and *.")
        return x
    if digits == 0:
        return emitter.apply("round_even", type, x)
    there, back = ("mul", "div") if digits > 0 else ("div", "mul")
    scale = 10.0 ** min(abs(digits), 308)
    rounded = emitter.apply("round_even", type, emitter.apply(there, type, x, scale))
    return emitter.apply(back, type, rounded, scale)


@implements(round)
def _round(emitter: Emitter, number: Value, ndigits: Value = None) -> Value:
    if ndigits is not None:
        return round_to_digits(emitter, number, ndigits)
    whole = to_int(emitter, round_to_digits(emitter, number))
    return (
        whole
        if emitter.rules.INT.weak or is_item(whole)
        else emitter.retype(whole, emitter.rules.INT)
    )


@implements(range)
def _range(emitter: Emitter, first: Value, second: Value = None, step: Value = 1, /) -> Value:
    bounds = [0, first, step] if second is None else [first, second, step]
    for place, bound in enumerate(bounds):
        ssa = emitter.index(bound, "an argument of range()")
        bounds[place] = int(bound) if is_constant(bound) else emitter.integer(ssa)
    if emitter.checked or is_constant(bounds[2]):
        is_moving = operators.compare(emitter, "ne", bounds[2], 0)
        operators.require(emitter, is_moving, "value", "the step of a range cannot be zero")
    return range(*bounds) if is_constant(tuple(bounds)) else Range(*bounds)


@implements(enumerate)
def _enumerate(emitter: Emitter, iterable: Value, start: Value = 0) -> Value:
    def pair(index: Value, part: Value) -> Value:
        return index if start == 0 else binary(emitter, "add", start, index), part

    if sequences.is_listed(iterable):
        return tuple(
            map(pair, range(sequences.MAX_UNROLLED), sequences.elements(emitter, iterable))
        )
    count = sequences.length(emitter, iterable)
    return Sequence(count, lambda index: pair(index, sequences.element(emitter, iterable, index)))


@implements(zip)
def _zip(emitter: Emitter, *iterables: Value, strict: Value = False) -> Value:
    lengths = [sequences.length(emitter, iterable) for iterable in iterables]
    for other in lengths[1:] if strict is True else ():
        if (is_equal := operators.compare(emitter, "eq", lengths[0], other)) is not True:
            condition = emitter.convert(is_equal, emitter.rules.BOOL)
            sizes = emitter.index(lengths[0]), emitter.index(other)
            emitter.require(condition, "value", "zip() got {} and {} elements", *sizes)
    count = reduce(partial(operators.extreme, emitter, "min"), lengths) if lengths else 0
    rows = Sequence(
        count, lambda index: tuple(sequences.element(emitter, part, index) for part in iterables)
    )
    is_unrolled = is_constant(count) and any(map(sequences.is_listed, iterables))
    return sequences.elements(emitter, rows) if is_unrolled else rows


@implements(reversed)
def _reversed(emitter: Emitter, sequence: Value, /) -> Value:
    if isinstance(sequence, range):
        return sequence[::-1]
    if sequences.is_listed(sequence):
        return sequences.elements(emitter, sequence)[::-1]
    count = sequences.length(emitter, sequence)
    last = binary(emitter, "sub", count, 1)
    return Sequence(
        count,
        lambda index: sequences.element(emitter, sequence, binary(emitter, "sub", last, index)),
    )


@implements(type)
def _type(emitter: Emitter, value: Value, /) -> type:
    if isinstance(value, Array | Columns | Complex):
        return complex if isinstance(value, Complex) else np.ndarray
    if isinstance(value, Scalar):
        own = value.type
        weak = {"bool": bool, "int": int, "float": float}
        return weak[own.dtype.kind] if own.weak else own.dtype.numpy.type
    return int if type(value).__base__ is int and not isinstance(value, bool) else type(value)


@implements(isinstance)
def _isinstance(emitter: Emitter, value: Value, classes: Value, /) -> bool:
    return operators.at_compile_time(emitter, issubclass, _type(emitter, value), classes)


@implements(print)
def _print(
    emitter: Emitter, *values: Value, sep: Value = " ", end: Value = "\n", flush: Value = False
) -> None:
    if not (isinstance(sep, str) and isinstance(end, str)):
        raise emitter.error("sep and end must be strings that are known at compile time")
    message = text.concatenate(emitter, [text.concatenate(emitter, values, sep), end])
    emitter.emit(kernel.PrintOp, message.values, (), {"template": string(message.template)})
