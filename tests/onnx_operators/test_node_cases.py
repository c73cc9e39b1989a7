"""Seeded samples of ONNX's node cases. `node_cases.py` runs them all."""

import random
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_operators import node_cases
from onnx_operators.node_cases import types_of

from cubelet.frontends.onnx.reading import CARRIERS, DTYPES
from cubelet.frontends.onnx.registry import CONVERTERS
from cubelet.onnx import Session

UNSUPPORTED = ("bernoulli", "dequantizepacked_empty", "image_decoder", "training_dropout")


@pytest.fixture(scope="module")
def cases():
    return node_cases.collect()


@pytest.mark.parametrize(
    ("form", "interpret", "count"),
    [("given", False, 16), ("open", False, 4), *((form, True, 100) for form in node_cases.FORMS)],
)
def test_a_sample_passes_or_is_refused_for_a_known_reason(cases, form, interpret, count):
    for case in random.Random(f"{form}{count}").sample(cases, count):
        outcome = node_cases.run(case, form=form, interpret=interpret)
        may_refuse = not types_of(case) <= DTYPES.keys() or case.name[5:].startswith(UNSUPPORTED)
        assert outcome.verdict in ("passed", "noisy", *["refused"] * may_refuse), outcome


def test_narrow_types_inside_a_model(cases):
    """A session takes and gives none, so here they come as weights and leave as floats."""
    narrow = [case for case in cases if types_of(case) & CARRIERS.keys()]
    assert len(narrow) > 100
    for case in narrow:
        model, ((inputs, (expected,)),) = deepcopy(case.model), case.data_sets
        graph, feeds = model.graph, {}
        for value, given in zip(graph.input, map(node_cases.array_of, inputs), strict=True):
            if value.type.tensor_type.elem_type in CARRIERS:
                graph.initializer.append(onnx.numpy_helper.from_array(given, value.name))
            else:
                feeds[value.name] = given
        graph.node.append(onnx.helper.make_node("Cast", [graph.output[0].name], ["wide"], to=1))
        graph.output[0].CopyFrom(onnx.helper.make_empty_tensor_value_info("wide"))
        (result,) = Session(model, interpret=True).run(None, feeds)
        wanted = node_cases.array_of(expected).astype(np.float32)
        np.testing.assert_array_equal(result, wanted, err_msg=case.name)


def test_the_page_lists_every_converter():
    page = (Path(__file__).parents[2] / "docs/onnx-operators.md").read_text(encoding="utf-8")
    for domain, name in CONVERTERS:
        row = f"| {f'{domain}.{name}'.lstrip('.')} | "
        assert row in page and f"{row}none" not in page
