"""A sample of the random graphs. `tests/compare_generated_graphs.py` runs more."""

import pytest
from graph_generator import graphs, operations

from cubelet.dialects.graph import NODES

SEEDS = [*range(8), 10]


@pytest.mark.parametrize("seed", SEEDS)
def test_steps_agree_with_the_interpreter(seed):
    graphs.check(seed)


def test_the_sample_has_every_kind_of_node():
    used = {type(op) for seed in SEEDS for op in graphs.Generator(seed).g.module.walk()}
    assert used >= set(NODES)


def test_every_operation_agrees_with_the_interpreter():
    operations.check(0, steps=3)
