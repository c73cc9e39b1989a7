"""Graphs in the JSON that OpenInfer writes."""

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from cubelet.core.errors import CompileError, SourceLocation
from cubelet.dialects.graph import ELEMENTS, Access
from cubelet.dialects.locations import location_attr
from cubelet.dialects.parser import Lines
from cubelet.frontends.graph.builder import Graph, Variable

_OPEN_BOUNDS = {"min": -np.inf, "max": np.inf, "clamp_max": np.inf}
"""OpenInfer writes null for any float that JSON lacks. For a bound, only one makes sense."""


def _tagged(value: Any) -> tuple[str, Any]:
    """The variant of an enum, and its fields."""
    ((tag, fields),) = {value: {}}.items() if isinstance(value, str) else value.items()
    return tag, fields


def _dtype(name: str) -> str:
    return name.lower().replace("f8e5m2", "f8")


def _float(tag: str, number: Any) -> float:
    if number is None:
        remedy = "Write Infinity, -Infinity or NaN in its place."
        raise CompileError("null may stand for either infinity or for NaN", remedy=remedy)
    with np.errstate(over="ignore"):
        return float(np.float32(number) if tag in ("F32", "Float") else number)


def _init(value: Any) -> Any:
    tag, number = _tagged(value)
    if not isinstance(number, dict):
        return _float(tag, number) if tag in ("F32", "F64") else number
    element = ELEMENTS[_dtype(tag)]
    data = np.frombuffer(int(number["bits"]).to_bytes(element.dtype.size, "little"), np.uint8)
    return element.unpack(data, 1)[0].item()


def _term(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text := text.strip()) else text


def _operand(text: str) -> Variable:
    """A variable, or a member of a family such as `W[0, l]`."""
    name, bracket, rest = text.partition("[")
    variable = Variable(Access(name.strip()))
    return variable[tuple(map(_term, rest.rstrip("] ").split(",")))] if bracket else variable


def _access(access: Any) -> Variable:
    def subscript(index: Any) -> Any:
        tag, fields = _tagged(index)
        if tag == "Single":
            return _tagged(fields)[1]
        return slice(*(fields.get(end) and _tagged(fields[end])[1] for end in ("start", "end")))

    variable, indices = Variable(Access(access["base"])), tuple(map(subscript, access["indices"]))
    return variable[indices] if access.get("bracketed") or indices else variable


def _attribute(name: str, value: Any) -> Any:
    tag, given = _tagged(value)
    if tag in ("Float", "Double"):
        return _float(tag, _OPEN_BOUNDS.get(name) if given is None else given)
    return {"Var": _operand, "DType": _dtype}.get(tag, lambda x: x)(given)


class _Reader:
    def __init__(self, g: Graph, text: str, name: str) -> None:
        self.g, self.lines = g, Lines(text, name)
        matches = re.finditer(r'"uuid"\s*:\s*"([^"]*)"|"([^"]*)"\s*:\s*\{', text)
        self.places = {match[1] or match[2]: match.start() for match in matches}

    def at(self, key: Any, add: Callable[..., None], *parts: Any) -> None:
        """Add one thing, whose errors point at its `uuid` or its key in the file."""
        where = self.g.location = self.lines.locate(self.places.get(str(key), 0))
        try:
            add(*parts)
        except CompileError as error:
            is_inside = error.location is not None and error.location.file == where.file
            error.location = error.location if is_inside else where
            raise
        except KeyError as error:
            raise CompileError(f"this is no graph of OpenInfer: it lacks {error}", where) from None
        except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
            raise CompileError(f"this is no graph of OpenInfer: {error}", where) from None

    def add_graph(self, document: Any) -> None:
        for name, variable in document["vars"].items():
            self.at(name, self.add_variable, variable)
        for name, block in document["blocks"].items():
            self.at(name, self.add_block, block)

    def add_variable(self, fields: Any) -> None:
        kind, indices = fields["kind"], fields.get("table_indices") or []
        options = {"init": fields.get("init") and _init(fields["init"])}
        if kind == "Persistent":
            counters = fields.get("auto_dim") or []
            table = [name for name in indices if name not in counters]
            if bool(fields.get("table")) != bool(table) and not (counters and not table):
                raise CompileError("a table and its indices go together")
            options |= {
                "table": table,
                "auto_dim": counters,
                "fixed": dict(fields.get("fixed") or []),
            }
        elif kind != "Dynamic":
            options |= {
                "ref": fields.get("ref_name"),
                "pattern": fields.get("pattern"),
                "indices": indices,
            }
        g = self.g
        methods = {
            "Dynamic": g.dynamic,
            "Volatile": g.volatile,
            "Constant": g.constant,
            "Persistent": g.persistent,
        }
        if kind not in methods:
            raise CompileError(f"there is no kind of memory '{kind}'")
        methods[kind](fields["name"], _dtype(fields["dtype"]), fields["dims"], **options)

    def add_block(self, block: Any) -> None:
        with self.g.block(block["name"]):
            self.add_nodes(block["nodes"])

    def add_nodes(self, nodes: Any) -> None:
        for node in nodes:
            self.at(node.get("uuid"), self.add_node, node)

    def add_node(self, node: Any) -> None:
        g, (kind, f) = self.g, _tagged(node["kind"])
        match kind:
            case "Assign":
                g.assign(f["name"], _dtype(f["dtype"]), f["dims"])
            case "Op":
                items = [
                    (x["name"], _attribute(x["name"], x["value"])) for x in f["attrs"]["items"]
                ]
                if len(dict(items)) < len(items):
                    raise CompileError("an attribute is given twice")
                g.op(f["op"], *map(_operand, f["inputs"]), out=f["output"], **dict(items))
            case "Branch":
                g.branch(*filter(None, (f.get("cond"), f["then_block"], f.get("else_block"))))
            case "Barrier":
                g.barrier()
            case "Dep":
                g.dep(f["after"], f["before"])
            case "CacheRead":
                g.cache_read(_access(f["src"]), f["dst"])
            case "CacheWrite":
                g.cache_write(_operand(f["src"]), _access(f["dst"]))
            case "CacheIncrement":
                g.cache_increment(f["target"], f["amount"])
            case "CacheDecrement":
                g.cache_decrement(f["target"], f["amount"])
            case "CacheReset":
                g.cache_reset(_access(f["target"]))
            case "Transfer":
                g.transfer(_operand(f["src"]), f["dst"])
            case "Yield":
                g.yield_(*f["vars"])
            case "Await":
                g.await_(*f["vars"])
            case "Loop":
                with g.loop(
                    f["index"], _term(f["start"]), _term(f["end"]), label=f["name"] or None
                ):
                    self.add_nodes(f["body"])
            case "Return":
                g.return_()
            case _:
                raise CompileError(f"there is no kind of node '{kind}'")


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A copied variable or block that was not renamed must not replace the first in silence."""
    if len(found := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


def read_graph(g: Graph, text: str, name: str) -> Graph:
    try:
        document = json.loads(text, object_pairs_hook=_distinct)
    except json.JSONDecodeError as error:
        place = SourceLocation(name, error.lineno, error.colno)
        raise CompileError(f"this is not JSON: {error.msg}", place) from None
    except KeyError as error:
        raise CompileError(f"the key {error} is given twice", SourceLocation(name, 0)) from None
    except (RecursionError, ValueError) as error:
        raise CompileError(f"this JSON is too large: {error}", SourceLocation(name, 1)) from None
    reader = _Reader(g, text, name)
    reader.at(None, reader.add_graph, document)
    g.location = None
    for op in g.module.ops:
        op.location = location_attr(SourceLocation(name, 1))
    return g
