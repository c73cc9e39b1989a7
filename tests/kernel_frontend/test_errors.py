"""What cannot be compiled is refused at its line and column, with a remedy where there is one."""

import random
import textwrap
import traceback

import numpy as np
import pytest

import cubelet as cb

TABLE = np.arange(4)


def endless(n):
    return endless(n - 1) if n else 0


def sometimes(n):
    if n:
        return 1


# A body, in which `¦` marks the place of the caret; and a part of the error.
REFUSED = [
    ("x[0] = ¦missing", "name 'missing' is not defined"),
    ("for i in range(n):\n    ¦total += 1", "'total' is used before it is assigned"),
    ("x[0] = ¦b[0] + 256", "the integer 256 does not fit uint8"),
    ("¦b[0] = -1", "the integer -1 does not fit uint8"),
    ("x[0] = ¦x[n / 2]", "an index must be an integer, not a run-time float\n"),
    ("x[0] = ¦x[n > 0]", "an index must be an integer"),
    ("x[0] = ¦x[0, 0]", "2 indices are too many"),
    ("x[0] = ¦x + 1", "one element at a time"),
    ("x[0] = ¦x[0] & 1", "'&' is not defined on float32 and int"),
    ("x[0] = ¦(x[0] > 0) - (x[0] < 0)", "'-' is not defined on bool and bool"),
    ("x[0] = ¦b[0] ** -1", "no negative powers"),
    ("x[0] = ¦x @ x", "cannot use '@'"),
    ("if ¦x:\n    pass", "neither true nor false"),
    ("x[0] = ¦x[0] is b[0]", "Use ==."),
    ("x[0] = ¦x.sum()", "has no attribute 'sum'"),
    ("x[0] = ¦np.nothing", "has no attribute 'nothing'"),
    ("y = ¦np.zeros(3)", "Use cubelet.local_array"),
    ("x[0] = ¦np.sum(x)", "a kernel cannot call 'sum'"),
    ("x[0] = ¦random.randint(0, 1)", "a kernel cannot call 'randint'"),
    ("x[0] = ¦np.sqrt(1, 2)", "'sqrt' takes one argument, not 2"),
    ("x[0] = ¦np.sqrt(x[0], out=x)", "bad call of 'sqrt'"),
    ("x[0] = ¦sometimes(1, 2)", "bad call of 'sometimes': too many"),
    ("x[0] = ¦sometimes(n)", "on one path, but"),
    ("y = ¦x if n else b", "array of uint8"),
    ("y = 0\nif n:\n    y = x\nx[0] = ¦y", "'y' is"),
    ("y = 0\n¦for i in range(n):\n    y = (y + 1, 2)", "on one path, but"),
    ("s = ¦cb.shared_memory(n, np.float32)", "known at compile time"),
    ("s = ¦cb.shared_memory(4, str)", "not an element type"),
    ("s = ¦cb.shared_memory(-1, int)", "cannot have the shape"),
    ("s = ¦cb.local_array(1 << 20, int)", "at most 524288 bytes"),
    ("¦cb.atomic_and(x, 0, 1)", "atomic_and is not defined on float32"),
    ("¦cb.atomic_add(x[0], 0, 1)", "expected an array"),
    ("¦TABLE[0] = 1", "'TABLE' comes from outside the kernel"),
    ("t = [1, 2]\n¦t[0] = 3", "Tuples and lists are fixed"),
    ("¦p, q = 1, 2, 3", "cannot unpack 3 values into 2"),
    ("¦p, q = x", "not known at compile time"),
    ("for v in ¦n:\n    pass", "is not a sequence"),
    ("for i in ¦range(0, n, 0):\n    pass", "cannot be zero"),
    ("¦x[1:] = x[:-1]", "may overlap"),
    ("¦x[:] = x[::-1]", "may overlap"),
    ("m = x.reshape(2, 2)\n¦m[1] = m[:, 0]", "may overlap"),
    ("v = ¦cb.item(1, 2) + cb.item(1, 2, 3)", "different widths"),
    ("x[0] = ¦cb.item(1, 2).z", "no component 2"),
    ("m = ¦cb.Matrix('c', 8, 8, 8, float)", "'c' is not a fragment's role"),
    ("m = cb.Matrix('a', 8, 8, 8, float)\n¦m.load(x, 0, 8)", "expected an array of f64"),
    ("¦print(x)", "Show its elements"),
    ("¦return 1", "cannot return a value"),
    ("d = ¦{1: 2}", "cannot build a dict"),
    ("¦try:\n    pass\nfinally:\n    pass", "cannot catch exceptions"),
    ("¦import no_such_module", "ModuleNotFoundError"),
    ("¦global total\ntotal = n", "cannot assign to a global"),
    ("print(¦'%d' % n)", "Use an f-string"),
    ("print(¦'{}'.format(n))", "Use an f-string"),
    ("é = 'naïve'; x[0] = ¦n + é", "expected a number, but got 'naïve'"),
]


def compile_body(folder, body):
    path = folder / "user.py"
    path.write_text(f"def user(x, b, n):\n{textwrap.indent(body, '    ')}\n", encoding="utf-8")
    scope = dict(globals(), random=random)
    exec(compile(path.read_bytes(), path, "exec"), scope)
    cb.kernel(scope["user"])[1, 1](np.zeros(4, np.float32), np.zeros(4, np.uint8), 1)


@pytest.mark.parametrize(("body", "message"), REFUSED)
def test_refusals(tmp_path, body, message):
    with pytest.raises(cb.CompileError) as caught:
        compile_body(tmp_path, body.replace("¦", ""))
    before = body.partition("¦")[0].split("\n")
    assert message in str(caught.value)
    assert caught.value.location == (
        str(tmp_path / "user.py"),
        len(before) + 1,
        len(before[-1]) + 5,
    )


def test_an_error_shows_the_line_and_the_calls_but_not_our_frames(tmp_path):
    with pytest.raises(cb.CompileError) as caught:
        compile_body(tmp_path, "x[0] = endless(n)")
    assert str(caught.value).splitlines() == [
        f"{__file__}:{endless.__code__.co_firstlineno + 1}:12: 'endless' is recursive",
        "    return endless(n - 1) if n else 0",
        "           ^",
        "Helper functions are inlined: use a loop, with a local array as its stack.",
        f"In 'endless', called from {tmp_path / 'user.py'}:2:12.",
    ]
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
    assert caught.value.__suppress_context__


def test_a_very_long_expression_is_refused(tmp_path):
    with pytest.raises(cb.CompileError, match="nests too deeply"):
        compile_body(tmp_path, "x[0] = " + " + ".join(["n"] * 900))
