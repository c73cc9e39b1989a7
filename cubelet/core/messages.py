"""Messages that compiled code prints or raises: a template, filled with run-time values.

A template is a format string in the manner of `str.format`, with one automatically numbered field
for each value. `{:label}` shows the entry of the op's `labels` that the value numbers.
"""

from collections.abc import Sequence
from string import Formatter
from typing import Any


def literal(text: str) -> str:
    """The template that gives exactly `text`."""
    return text.replace("{", "{{").replace("}", "}}")


def render(template: str, values: Sequence[Any], labels: Sequence[str] = ()) -> str:
    """Fill `template` with NumPy scalars. Raises ValueError if they do not match it."""
    pieces = list(Formatter().parse(template))
    if sum(field is not None for _, field, _, _ in pieces) != len(values):
        raise ValueError(f"it needs one field for each of its {len(values)} values")
    remaining, text = iter(values), ""
    for before, field, spec, conversion in pieces:
        text += before
        if field or conversion:
            raise ValueError("its fields can have no names or conversions")
        if field is not None:
            text += _show(next(remaining), spec or "", labels)
    return text


def _show(value: Any, spec: str, labels: Sequence[str]) -> str:
    if spec == "label":
        return labels[int(value)] if 0 <= value < len(labels) else "?"
    return format(value.item(), spec) if spec else str(value)
