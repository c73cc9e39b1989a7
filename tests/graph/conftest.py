import pytest


@pytest.fixture(scope="module", params=[False, True], ids=["compiled", "interpreted"])
def interpret(request):
    return request.param
