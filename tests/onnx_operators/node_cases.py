"""Runs the node cases of the installed `onnx`, by the standard's own comparison.

    python tests/onnx_operators/node_cases.py [PATTERN] [--interpret] [--table FILE]

A case passes, or is refused with a `CompileError`. Anything else is a failure.
"""

import argparse
import faulthandler
import re
import sys
import warnings
from collections import Counter
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx.backend.test.runner import Runner

import cubelet
from cubelet.onnx import Session


class Outcome(NamedTuple):
    name: str
    operator: str
    is_plain: bool
    """Whether all its inputs and outputs are arrays."""
    verdict: str
    """`passed`, `refused` or `failed`."""
    reason: str = ""


def collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return sorted(collect_testcases(None), key=lambda case: case.name)


def _array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _with_open_extents(graph, feeds):
    for value in graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()


def _with_constants(graph, feeds):
    for name in list(feeds)[1:]:
        if isinstance(feeds[name], np.ndarray | np.generic):
            graph.initializer.append(
                onnx.numpy_helper.from_array(np.asarray(feeds.pop(name)), name)
            )


FORMS = {
    "given": lambda graph, feeds: None,
    "open": _with_open_extents,
    "constant": _with_constants,
}
"""The cases have fixed shapes and no weights, unlike real models, so they also run rewritten."""


def check(case, form="given", **options):
    names = [each.name for each in case.model.graph.input]
    for inputs, expected in case.data_sets:
        model, feeds = deepcopy(case.model), dict(zip(names, map(_array, inputs), strict=True))
        FORMS[form](model.graph, feeds)
        results = Session(model, **options).run(None, feeds)
        expected = [np.asarray(_array(each)) for each in expected]
        Runner.assert_similar_outputs(expected, results, case.rtol, case.atol)


def run(case, operator="", **options):
    values = [value for data in case.data_sets for side in data for value in side]
    is_plain = all(isinstance(value, np.ndarray | np.generic) for value in values)
    try:
        check(case, **options)
        verdict = ("passed",)
    except cubelet.CompileError as error:
        verdict = "refused", error.message
    except Exception as error:
        verdict = "failed", f"{type(error).__name__}: {error}"
    return Outcome(case.name, operator, is_plain, *verdict)


def operators_of(cases):
    """What each case tests. An expanded one goes by the operator whose body it is."""
    nodes = {case.name: case.model.graph.node for case in cases}
    return {
        name: nodes.get(name.split("_expanded")[0], own)[-1].op_type for name, own in nodes.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--interpret", action="store_true", help="do not compile")
    parser.add_argument("--table", type=Path, help="the page whose table of operators to rewrite")
    arguments = parser.parse_args()
    faulthandler.enable()
    operators, outcomes = operators_of(cases := collect()), []
    for case in cases:
        if re.search(arguments.pattern, case.name):
            outcomes.append(
                outcome := run(case, operators[case.name], interpret=arguments.interpret)
            )
            if outcome.verdict != "passed":
                print(case.name, outcome.verdict, *outcome.reason.split(), flush=True)
    for title, chosen in ("all", outcomes), ("plain tensors", [x for x in outcomes if x.is_plain]):
        print(f"{title}: {len(chosen)} cases,", dict(Counter(each.verdict for each in chosen)))
    return any(each.verdict == "failed" for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
