"""Runs the node cases of the installed `onnx`, by the standard's own comparison.

    python tests/onnx_operators/node_cases.py [PATTERN] [--form FORM] [--interpret] [--table PAGE]

A case must pass, or be refused with a `CompileError`. Those in `NOISY` are reported apart.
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
from cubelet.frontends.onnx import schemas
from cubelet.onnx import Session

NOISY = {
    "test_attention_4d_causal_fp16_expanded": 2.0**-10,
    "test_dft_inverse": 2.0**-21,
    "test_dft_inverse_opset19": 2.0**-21,
}
"""Their expected values hold NumPy's rounding errors, which exceed the cases' own tolerances.

The inverse transforms expect 1.9e-7 for an exact 0, and the attention a softmax whose terms and
sum are rounded to f16. Each comes with the absolute error that it must still keep within.
"""

PLAIN_TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bBhHiIqQefd"}
"""Booleans, integers of 8 to 64 bits, f16, f32 and f64."""


class Outcome(NamedTuple):
    name: str
    operator: str
    is_plain: bool
    """Whether all its inputs and outputs are tensors of `PLAIN_TYPES`."""
    verdict: str
    """`passed`, `refused`, `noisy` or `failed`."""
    reason: str = ""


def collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return sorted(collect_testcases(None), key=lambda case: case.name)


def types_of(case):
    graph = case.model.graph
    return {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}


def array_of(value):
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


def check(case, form="given", atol=None, **options):
    names = [each.name for each in case.model.graph.input]
    for inputs, expected in case.data_sets:
        model, feeds = deepcopy(case.model), dict(zip(names, map(array_of, inputs), strict=True))
        FORMS[form](model.graph, feeds)
        results = Session(model, **options).run(None, feeds)
        expected = [np.asarray(array_of(each)) for each in expected]
        Runner.assert_similar_outputs(expected, results, case.rtol, atol or case.atol)


def _judge(case, **options):
    try:
        check(case, **options)
    except cubelet.CompileError as error:
        return "refused", error.message
    except Exception as error:
        return "failed", f"{type(error).__name__}: {error}"
    return "passed", ""


def run(case, operator="", **options):
    verdict, reason = _judge(case, **options)
    may_be_noise = verdict == "failed" and case.name in NOISY
    if may_be_noise and _judge(case, atol=NOISY[case.name], **options)[0] == "passed":
        verdict = "noisy"
    return Outcome(case.name, operator, types_of(case) <= PLAIN_TYPES, verdict, reason)


def operators_of(cases):
    """What each case tests. An expanded one goes by the operator whose body it is."""
    nodes = {case.name: case.model.graph.node for case in cases}
    return {
        name: nodes.get(name.split("_expanded")[0], own)[-1].op_type for name, own in nodes.items()
    }


def _opsets(schema):
    """The range of opsets in which an operator is supported, and by what means."""
    newest = onnx.defs.C.schema_version_map()[schema.domain][1]
    found = {n: schemas.lookup(schema.domain, schema.name, n) for n in range(1, newest + 1)}
    if not (supported := [number for number, operator in found.items() if operator]):
        return "none", ""
    first, last = max(supported[0], 1 if schema.domain else schemas.OLDEST_OPSET), supported[-1]
    return f"{first}-{last}" if first < last else str(last), "" if found[last].row else "body"


def _causes(outcomes):
    types = {name for x in outcomes for name in re.findall(r"the type (?:tensor.)?(\w+)", x.reason)}
    others = {
        "rounding in the expected values" if x.verdict == "noisy" else x.reason.split("\n")[-1]
        for x in outcomes
        if x.verdict != "passed" and "the type " not in x.reason
    }
    others = {re.sub(r" \(opset .*|its attribute .* not ", "", text).strip() for text in others}
    return ", ".join([*sorted(types), *sorted(others)])


def table(outcomes):
    lines = ["| Cases | All | Passed | Refused | Off by rounding | Failed |", "|---" * 6 + "|"]
    for title, chosen in _totals(outcomes):
        counts = Counter(each.verdict for each in chosen)
        numbers = len(chosen), *(counts[v] for v in ("passed", "refused", "noisy", "failed"))
        lines.append(f"| {title} | {' | '.join(f'{number:,}' for number in numbers)} |")
    lines += ["", "| Operator | Opsets | By | Cases passed | What the others need |"]
    lines += ["|---" * 5 + "|"]
    for schema in sorted(onnx.defs.get_all_schemas(), key=lambda each: (each.domain, each.name)):
        own = [each for each in outcomes if each.operator == schema.name]
        opsets, means = _opsets(schema)
        passed = f"{sum(each.verdict == 'passed' for each in own)} of {len(own)}" if own else ""
        name = f"{schema.domain}.{schema.name}".lstrip(".")
        causes = "" if opsets == "none" else _causes(own)
        lines.append(f"| {name} | {opsets} | {means} | {passed} | {causes} |")
    return "\n".join([f"With onnx {onnx.__version__}:", "", *lines, ""])


def _totals(outcomes):
    return ("Plain tensors", [x for x in outcomes if x.is_plain]), ("All", outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--form", choices=FORMS, default="given", help="how to rewrite the cases")
    parser.add_argument("--interpret", action="store_true", help="do not compile")
    parser.add_argument("--table", type=Path, help="the page whose tables of results to rewrite")
    arguments = parser.parse_args()
    faulthandler.enable()
    options = {"form": arguments.form, "interpret": arguments.interpret}
    operators, outcomes = operators_of(cases := collect()), []
    for case in cases:
        if re.search(arguments.pattern, case.name):
            outcomes.append(outcome := run(case, operators[case.name], **options))
            if outcome.verdict != "passed":
                print(case.name, outcome.verdict, *outcome.reason.split(), flush=True)
    for title, chosen in _totals(outcomes):
        print(f"{title}: {len(chosen)} cases,", dict(Counter(each.verdict for each in chosen)))
    if page := arguments.table:
        text = page.read_text(encoding="utf-8").partition("With onnx ")[0]
        page.write_text(text + table(outcomes), encoding="utf-8")
    return any(each.verdict == "failed" for each in outcomes)


if __name__ == "__main__":
    sys.exit(main())
