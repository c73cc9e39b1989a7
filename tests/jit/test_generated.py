"""A sample of the random programs. `tests/compare_generated_programs.py` runs more."""

import pytest
from tensor_generator import programs

BATCH = 20


@pytest.mark.parametrize("first", range(0, 200, BATCH))
def test_interpreted(first):
    for seed in range(first, first + BATCH):
        programs.check(seed, interpret=True, verify=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(200, 260))
def test_compiled(seed):
    programs.check(seed, rounds=1)
