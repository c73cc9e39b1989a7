"""`cubelet.Graph`, and the text that it prints."""

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb


def test_its_text_loads_with_any_names(tmp_path, interpret):
    g = cb.Graph()
    x = g.dynamic('é "{x}"\n', np.float16, ("a b", 2))
    y, t = g.volatile("y%", ml_dtypes.bfloat16, (None, 2)), g.persistent("{0} t", "int8")
    cache = g.persistent("K {} 7", "bf16", 2, table="0")
    with g.block("entry"):
        g.cache_write(g.op("cast", g.op("max_axis", x, axes=0), to="bf16"), cache[t])
        g.cache_read(cache[()], y, label="line\nbreak")
        g.cache_increment(t, 127)
    (path := tmp_path / "graph.mlir").write_text(str(g), "utf-8")
    program = cb.load(path, interpret=interpret)
    inputs = {x.name: [[1, 4], [3, 2]]}
    assert [program.step(**inputs)["y%"][-1].tolist() for _ in range(2)] == [[3, 4]] * 2
    with pytest.raises(IndexError, match=r"'\{0\} t' is negative: -2"):
        program.step(**inputs)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda g: g.dynamic("z", "f4"), "there is no dtype 'f4'"),
        (lambda g: g.dynamic("z", complex), "there is no dtype"),
        (lambda g: g.dynamic("z", "f32", (1.5,)), "expected an integer or a name, not 1.5"),
        (lambda g: g.dynamic("z", "f32", init="one"), "an f32 needs a float as init"),
        (lambda g: g.dynamic("z", "f32", 2, init=[1, 2]), "an f32 needs a float as init"),
        (lambda g: g.constant("z", "f32", key="w"), "a variable has no option 'key'"),
        (lambda g: g.dynamic("x", "f32"), "the variable 'x' is declared twice"),
        (lambda g: g.op("add", "x", np.ones(2)), "expected a name or a plain variable"),
        (lambda g: g.op("relu", "x", alpha={}), "the attribute 'alpha' cannot be"),
        (lambda g: g.op("add", "x", "y"), "there is no variable 'y'"),
        (lambda g: g.op("xor", "x", "x"), "'xor' is not defined on f32"),
        (lambda g: g.op("reshape", "x", shape=[3]), r"\[2\].*\[3\]"),
        (lambda g: g.op("reshape", "x"), "shape"),
        (lambda g: g.op("softmax", "x", axis=3), "rank 1"),
        (lambda g: g.cache_read(g.persistent("K", "f32", table="i")[::2]), "expected an integer"),
        (lambda g: g.branch("x", "a"), "a branch takes a block, or a condition and two blocks"),
        (lambda g: g.dep("a", "b"), "this dep names 'a'"),
    ],
)
def test_an_error_points_at_the_line_that_added_the_fault(add, message):
    g = cb.Graph()
    g.dynamic("x", "f32", 2)
    with pytest.raises(cb.CompileError, match=message) as caught:
        with g.block("entry"):
            add(g)
        g.compile(interpret=True)
    assert caught.value.location[:2] == (__file__, add.__code__.co_firstlineno)


def test_a_node_needs_a_block():
    with pytest.raises(cb.CompileError, match="a node belongs in a block"):
        cb.Graph().barrier()


def test_calls_that_multiply_beyond_the_limit_are_refused_at_once():
    g = cb.Graph()
    for depth in range(40):
        with g.block(f"b{depth}" if depth else "entry"):
            for _ in range(2 * (depth < 39)):
                g.branch(f"b{depth + 1}")
    with pytest.raises(cb.CompileError, match="at most 100000 nodes"):
        g.compile()
