"""A kernel's text is found wherever Python keeps it, and is never a stale one."""

import doctest
import importlib
import linecache
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import cubelet as cb

TEXT = "def fill(out):\n    out[0] = {}\n"


def result_of(function):
    out = np.zeros(1, np.int64)
    cb.kernel(function, interpret=True)[1, 1](out)
    return out[0]


def test_lambdas_on_one_line():
    first, second = (lambda out: out.fill(1)), (lambda out: out.fill(2))
    assert (result_of(first), result_of(second)) == (1, 2)


def test_a_notebook_cell(monkeypatch):
    text, scope = TEXT.format(3), {}
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, text.splitlines(True), "<cell 1>"))
    exec(compile(text, "<cell 1>", "exec"), scope)
    del text
    assert result_of(scope["fill"]) == 3


def test_a_doctest():
    text = """
    >>> def fill(out):
    ...     out[0] = 12
    >>> print(result_of(fill))
    12
    """
    test = doctest.DocTestParser().get_doctest(text, {"result_of": result_of}, "guide", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 2)


def test_exec_finds_the_matching_text():
    wrong, right, scope = TEXT.format(4), TEXT.format(5), {}
    exec(right, scope)
    assert result_of(scope["fill"]) == 5, wrong


def test_python_dash_c():
    script = TEXT.format(6) + (
        "import cubelet, numpy\nprint(cubelet.kernel(fill).module_for((1, 1, 1), numpy.zeros(1)))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "constant_scalar 6.0" in process.stdout, process.stderr


def test_files_as_people_save_them(tmp_path, monkeypatch):
    text = "\ufeff# café\r\nif True:\r\n\tdef fill(ré):\r\n\t\t'''a\r\nb'''\r\n\t\tré[0] = \\\r\n7"
    (tmp_path / "saved_elsewhere.py").write_bytes(text.encode())
    monkeypatch.syspath_prepend(tmp_path)
    assert result_of(importlib.import_module("saved_elsewhere").fill) == 7


def test_an_edited_file_is_not_mistaken_for_the_running_code(tmp_path, monkeypatch):
    path = tmp_path / "being_edited.py"
    path.write_text(TEXT.format(8))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("being_edited")
    path.write_text(TEXT.format(900))
    with pytest.raises(cb.CompileError, match="reload the module"):
        result_of(module.fill)
    assert result_of(importlib.reload(module).fill) == 900


def test_a_definition_typed_at_the_prompt(monkeypatch):
    lines, scope = ["@(lambda f: f)", "def fill(out):", "    out[0] = 10"], {}
    history = dict(enumerate(["x = 1", *lines, "fill"], start=1))
    readline = SimpleNamespace(
        get_current_history_length=history.__len__, get_history_item=history.get
    )
    monkeypatch.setitem(sys.modules, "readline", readline)
    exec(compile("\n".join(lines), "<stdin>", "exec"), scope)
    assert result_of(scope["fill"]) == 10


def test_a_function_whose_text_is_gone():
    scope = {}
    exec(TEXT.format(11), scope)
    with pytest.raises(cb.CompileError, match=r"(?s)source of 'fill'.*save it to a file"):
        result_of(scope["fill"])
