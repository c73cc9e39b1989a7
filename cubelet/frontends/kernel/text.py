"""Values as text, for `print`, f-strings and the messages of `assert` and `raise`."""

from collections.abc import Iterable

from cubelet.core import messages
from cubelet.dialects.reporting import MAX_MESSAGE_VALUES
from cubelet.frontends.kernel.compounds import Complex
from cubelet.frontends.kernel.emitter import Emitter
from cubelet.frontends.kernel.operators import at_compile_time
from cubelet.frontends.kernel.sequences import elements
from cubelet.frontends.kernel.values import (
    Message,
    Scalar,
    Value,
    describe,
    is_constant,
    is_item,
)


def show(emitter: Emitter, value: Value, spec: str = "") -> Message:
    """`format(value, spec)`"""
    if isinstance(value, Complex):
        real, imag = show(emitter, value.real, spec), show(emitter, value.imag, f"+{spec}")
        return concatenate(emitter, ["(", real, imag, "j)"])
    if is_constant(value):
        text = at_compile_time(emitter, format, value, spec) if spec else str(value)
        return Message(messages.literal(text))
    if isinstance(value, Message) and not spec:
        return value
    if isinstance(value, tuple) or is_item(value):
        parts = [show(emitter, part, spec) for part in elements(emitter, value)]
        inside = concatenate(emitter, parts, ", ")
        return concatenate(emitter, ["(", inside, ",)" if len(parts) == 1 else ")"])
    if not isinstance(value, Scalar):
        raise emitter.error(f"cannot show {describe(value)}", "Show its elements one by one.")
    template = f"{{:{spec}}}" if spec else "{}"
    at_compile_time(emitter, format, value.type.dtype.numpy.type(0).item(), spec)
    return Message(template, (value.ssa,))


def concatenate(emitter: Emitter, values: Iterable[Value], separator: str = "") -> Message:
    parts = [show(emitter, value) for value in values]
    numbers = tuple(number for part in parts for number in part.values)
    if len(numbers) > MAX_MESSAGE_VALUES:
        raise emitter.error(f"a message can show at most {MAX_MESSAGE_VALUES} run-time numbers")
    return Message(messages.literal(separator).join(part.template for part in parts), numbers)
