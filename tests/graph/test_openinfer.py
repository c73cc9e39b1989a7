"""Graphs in OpenInfer's JSON."""

import copy
import json
import random

import numpy as np
import pytest

import cubelet as cb


def variable(name, kind, dtype="F32", dims=("D",), **fields):
    empty = {"init": None, "ref_name": None, "pattern": None, "table": False}
    empty |= {"table_indices": [], "auto_dim": [], "fixed": []}
    return {name: {"name": name, "kind": kind, "dtype": dtype, "dims": [*dims], **empty, **fields}}


def op(name, inputs, output, **attributes):
    items = [{"name": key, "value": value} for key, value in attributes.items()]
    return {"Op": {"op": name, "attrs": {"items": items}, "inputs": inputs, "output": output}}


def access(base, *indices):
    return {"base": base, "indices": [*indices], "bracketed": bool(indices)}


def nodes(prefix, *kinds):
    return [{"index": n, "uuid": f"{prefix}-{n}", "kind": kind} for n, kind in enumerate(kinds)]


def block(name, *kinds):
    return {name: {"name": name, "nodes": nodes(name, *kinds)}}


LAYER = nodes("layer", op("mul", ["h", "W[l]"], "h"))
ALL_BUT_THE_LAST = {"Slice": {"start": None, "end": {"Lit": -1}}}
DOCUMENT = {
    "vars": {
        **variable("x", "Dynamic"),
        **variable("forgets", "Dynamic", "Bool", ()),
        **variable("y", "Volatile"),
        **variable("past", "Volatile"),
        **variable("half", "Volatile", "F16", (), init={"F16": {"bits": 0x3800}}),
        **variable("slope", "Constant", dims=(), ref_name="pente é"),
        **variable("W", "Constant", pattern="w.{l}", table_indices=["l"]),
        **variable("t", "Persistent", "I32", (), init={"I32": 0}),
        **variable("K", "Persistent", table=True, table_indices=["i"]),
        **variable("M", "Persistent", table_indices=["r"], auto_dim=["r"], fixed=[["r", 3]]),
    },
    "blocks": {
        **block(
            "entry",
            {"Assign": {"name": "h", "dtype": "F32", "dims": ["D"]}},
            op("relu", ["x"], "h", alpha={"Var": "slope"}, clamp_max={"Float": None}),
            op("clamp", ["h"], "h", min={"Float": None}, max={"Double": 3.0}),
            {"Loop": {"name": "layers", "index": "l", "start": "0", "end": "D", "body": LAYER}},
            "Barrier",
            {"Dep": {"after": "layers", "before": "cache.write"}},
            {"CacheWrite": {"src": "h", "dst": access("K", {"Single": {"Ident": "t"}})}},
            {"CacheRead": {"src": access("K", ALL_BUT_THE_LAST), "dst": "past"}},
            {"CacheIncrement": {"target": "t", "amount": 3}},
            {"CacheDecrement": {"target": "t", "amount": 2}},
            {"Branch": {"cond": "forgets", "then_block": "forget", "else_block": "keep"}},
            {"Transfer": {"src": "h", "dst": "y"}},
            {"Yield": {"vars": ["y"]}},
            {"Await": {"vars": ["y"]}},
        ),
        **block("forget", {"CacheReset": {"target": access("t")}}),
        **block("keep", "Return"),
        **block(
            "negate", {"Await": {"vars": ["y"]}}, op("neg", ["y"], "y"), {"Yield": {"vars": ["y"]}}
        ),
    },
    "next_index": 20,
}
WEIGHTS = {"pente é": 0.5, "w.0": [2, 2], "w.1": [1, 10]}
TEXT = json.dumps(DOCUMENT, indent=1, ensure_ascii=False)


def test_every_kind_of_node(tmp_path, interpret):
    (path := tmp_path / "graph.json").write_text(TEXT, "utf-8")
    program = cb.Graph.from_json(path).compile(WEIGHTS, interpret=interpret)
    program.step(x=[-2, 5], forgets=False)
    outputs = program.step(x=[1, 1], forgets=True)
    expected = {"y": np.float32([-2, -20]), "past": np.float32([[-2, 60]]), "half": np.float16(0.5)}
    np.testing.assert_equal(outputs, expected, strict=True)
    assert program.state()["t"] == 0


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_as_editors_save_it(tmp_path, encoding, newline):
    (path := tmp_path / "Graph.JSON").write_text(TEXT, encoding, newline=newline)
    program = cb.load(path, weights=WEIGHTS, interpret=True)
    assert program.step(x=[-2, 5], forgets=False)["y"].tolist() == [2, -60]


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ('"next_index": 20', '"next_index": ?', "next_index", "this is not JSON"),
        ('"Barrier"', '"Wall"', "entry-4", "there is no kind of node 'Wall'"),
        ('"W[l]"', '"V[l]"', "layer-0", "there is no variable 'V'"),
        ('"then_block"', '"then"', "entry-10", "it lacks 'then_block'"),
        ('"Bool"', '"T2"', '"forgets": {', "there is no dtype 't2'"),
        ('"I32": 0', '"F32": null', '"t": {', "null may stand for either infinity or for NaN"),
    ],
)
def test_an_error_names_its_line(tmp_path, old, new, place, message):
    (path := tmp_path / "graph.json").write_text(text := TEXT.replace(old, new), "utf-8")
    with pytest.raises(cb.CompileError, match=message) as caught:
        cb.load(path, weights=WEIGHTS, interpret=True)
    assert place in text.splitlines()[caught.value.location.line - 1]


def test_a_key_cannot_come_twice(tmp_path):
    (path := tmp_path / "graph.json").write_text(TEXT.replace('"slope": {', '"x": {'), "utf-8")
    with pytest.raises(cb.CompileError, match=r"graph\.json: the key 'x' is given twice"):
        cb.Graph.from_json(path)


def test_a_mutated_document_loads_or_gets_a_located_error(tmp_path):
    rng, path = random.Random(0), tmp_path / "graph.json"
    for _ in range(300):
        holder, key = [copy.deepcopy(DOCUMENT)], 0
        document = holder
        while isinstance(inner := holder[key], dict | list) and inner and rng.random() < 0.9:
            holder, key = (
                inner,
                rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner))),
            )
        holder[key] = rng.choice(
            [None, True, -1, 1 << 70, 0.5, "", "t", "K[", [], {}, ["x"], [[]], {"a": {}}]
        )
        path.write_text(json.dumps(document[0]))
        try:
            cb.load(path, weights=WEIGHTS, interpret=True)
        except cb.CompileError as error:
            assert error.location.file == str(path)
