"""Makes each lit test a pytest item, and keeps the tests away from the user's own settings."""

import os
import subprocess
from functools import cache
from pathlib import Path

import forkserver
import pytest

LIT_SUITE = Path(__file__).parent / "filecheck"

collect_ignore = ["models"]  # They download models, so they run only as `pytest tests/models`.


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBELET_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def tool():
    """Runs `cubelet-opt`, `cubelet-run` or `cubelet-reduce`, and returns the finished process."""

    def run(*arguments, **options):
        environment = os.environ | {"PATH": forkserver.search_path()}
        command = list(map(str, arguments))
        return subprocess.run(
            command, env=environment, capture_output=True, encoding="utf-8", **options
        )

    return run


def pytest_collect_file(file_path, parent):
    is_lit_test = file_path.suffix == ".mlir" and "Inputs" not in file_path.parts
    if is_lit_test and LIT_SUITE in file_path.parents:
        return LitFile.from_parent(parent, path=file_path)


@cache
def lit_suite(output):
    from lit import LitConfig, discovery

    settings = LitConfig.LitConfig(
        "lit", [], "note", False, False, [], False, False, False, None, {"out": str(output)}
    )
    return settings, discovery.getTestSuite(str(LIT_SUITE), settings, {})[0]


class LitFile(pytest.File):
    def collect(self):
        yield pytest.Function.from_parent(self, name="lit", callobj=run_lit_test)


def run_lit_test(request, tmp_path_factory):
    from lit import Test

    settings, suite = lit_suite(tmp_path_factory.getbasetemp() / "lit")
    test = Test.Test(suite, request.path.relative_to(LIT_SUITE).parts, suite.config)
    test.setResult(suite.config.test_format.execute(test, settings))
    if test.result.code is Test.UNSUPPORTED:
        pytest.skip(test.result.output)
    if test.result.code.isFailure:
        pytest.fail(f"{test.result.code.name}: {test.result.output}", pytrace=False)
