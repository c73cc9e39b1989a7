import os
import subprocess
import sys
import textwrap

import pytest

import cubelet as cb
from cubelet.runtime import compiler


@pytest.fixture
def threads():
    """Sets the number of threads for one test."""
    before = cb.get_threads()
    yield cb.set_threads
    cb.set_threads(before)


@pytest.fixture
def compiles(monkeypatch):
    """A list that grows by one with each compile."""
    modules, compile_module = [], compiler.compile_module

    def counting(module, settings):
        modules.append(module)
        return compile_module(module, settings)

    monkeypatch.setattr(compiler, "compile_module", counting)
    return modules


@pytest.fixture
def script(tmp_path):
    """Runs Python source in a new process, after the usual imports, and gives what it prints."""

    def run(source, **environment):
        path = tmp_path / "script.py"
        path.write_text("import numpy as np\nimport cubelet as cb\n" + textwrap.dedent(source))
        done = subprocess.run(
            [sys.executable, path],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
