from functools import partial

import pytest
from tensor_generator.agreement import Symbolic

import cubelet as cb


@pytest.fixture(params=["interpreted", "compiled"])
def jit(request):
    """`cb.jit`, once for each way to run."""
    return partial(cb.jit, interpret=request.param == "interpreted")


@pytest.fixture
def trace():
    """The interpreter on symbolic extents, for what tracing alone decides."""
    return partial(Symbolic, interpret=True)
