"""What a function's bytecode reads from outside itself."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, Literal, NamedTuple

Step = tuple[Literal["attribute", "item"], Any]


class Reference(NamedTuple):
    """A name, and the attributes and constant subscripts that directly follow it."""

    scope: Literal["global", "closure", "import"]
    name: Any
    """For an import, the arguments `name`, `fromlist` and `level` of `__import__`."""
    path: tuple[Step, ...] = ()


class Reads(NamedTuple):
    references: tuple[Reference, ...]
    names: frozenset[str]
    """All that may be looked up as an attribute of anything."""


_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_PADDING = ("EXTENDED_ARG", "NOP", "PUSH_NULL")


@lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> Reads:
    """What `code` reads, with the functions, lambdas and comprehensions inside it."""
    references, names = list(_own_references(code)), set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = reads_of(constant)
            references += inner.references
            names |= inner.names
        else:
            texts = constant if isinstance(constant, tuple) else (constant,)
            names.update(text for text in texts if isinstance(text, str) and text.isidentifier())
    outer = (r for r in references if r.scope != "closure" or r.name in code.co_freevars)
    return Reads(tuple(dict.fromkeys(outer)), frozenset(names))


def _own_references(code: CodeType) -> Iterator[Reference]:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = (earlier.argval for earlier in steps[index - 2 : index])
            yield Reference("import", (step.argval, members, level))
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            yield Reference("global", step.argval, tuple(_path(steps, index + 1)))
        elif step.opname in ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"):
            yield Reference("closure", step.argval, tuple(_path(steps, index + 1)))


def _path(steps: list[dis.Instruction], index: int) -> Iterator[Step]:
    while True:  # Code always ends with a return, a raise or a jump.
        step = steps[index]
        if step.opname in _ATTRIBUTES:
            yield "attribute", step.argval
            index += 1
        elif step.opname in _CONSTANTS and _is_subscript(steps[index + 1]):
            if type(step.argval) not in (int, str):
                return
            yield "item", step.argval
            index += 2
        else:
            return


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (step.opname == "BINARY_OP" and step.argrepr == "[]")
