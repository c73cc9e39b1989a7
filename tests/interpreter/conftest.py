import pytest

import cubelet as cb
from cubelet.dialects.context import parse
from cubelet.dialects.verify import verify
from cubelet.runtime.loading import load_module


@pytest.fixture(params=[True, False], ids=["interpreted", "compiled"])
def interpret(request):
    return request.param


@pytest.fixture
def kernel(interpret):
    """Makes a kernel of a Python function, once for each way of running it."""
    return lambda function, **options: cb.kernel(function, interpret=interpret, **options)


@pytest.fixture
def load(interpret):
    """As `kernel`, for IR."""

    def from_text(text):
        verify(module := parse(text))
        return load_module(module, interpret=interpret)

    return from_text
