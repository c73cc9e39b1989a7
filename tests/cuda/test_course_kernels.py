"""Twenty kernels in numba.cuda's spelling give NumPy's answers."""

import pytest

from benchmarks.cuda.cases import CASES, prepare


@pytest.mark.parametrize("name", CASES)
def test_gives_numpys_answer(name):
    kernel, case = prepare(name)
    kernel[case.launch](*case.arguments)
    case.check()
