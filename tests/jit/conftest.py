from functools import partial

import pytest

import cubelet as cb


@pytest.fixture(params=["interpreted", "compiled"])
def jit(request):
    """`cb.jit`, once for each way to run."""
    return partial(cb.jit, interpret=request.param == "interpreted")


@pytest.fixture
def trace():
    """`cb.jit` with the interpreter, for what tracing alone decides."""
    return partial(cb.jit, interpret=True)
