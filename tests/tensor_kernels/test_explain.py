import re

import numpy as np

import cubelet as cb


def standardize(x, scale):
    x -= x.mean(0)
    return np.exp(x * scale).sum(1)


def test_it_names_kernels_cuts_times_and_compiles_and_changes_nothing(normal):
    f, x = cb.jit(standardize), normal(300, 400)
    f(x.copy(), 0.5)
    before, text = x.copy(), f.explain(x, 0.5)
    np.testing.assert_array_equal(x, before)
    assert "compile 1: the first call" in text
    assert "function standardize: 2 kernels" in text
    assert re.search(r"div f32\[1, 400\] at .*test_explain.py:9\n.*needs other rows of it", text)
    assert len(re.findall(r"estimated [\d.]+ .s, measured [\d.]+ .s", text)) == 3
    assert re.search(r"peak memory [\d.]+ KiB", text)
    assert text.dot.count("subgraph cluster") == 2
    assert '"exp\\nf32[300, 400]"' in text.dot


def test_names_stay_text_in_the_picture(normal):
    dot = cb.jit(lambda arrays: arrays['a"b\\'] + 1).explain({'a"b\\': normal(3)}).dot
    label = next(line for line in dot.splitlines() if "plaintext" in line)
    assert re.fullmatch(r'\w+ \[label="([^"\\]|\\.)*", shape=plaintext\]', label)


def test_a_strategy_reaches_the_planner(normal):
    def shares(x):
        e = np.exp(x)
        return (e / e.sum(0)).max(1)

    x = normal(200, 500)
    stored, lean = (cb.jit(shares, strategy=s) for s in ("balanced", "least_memory"))
    assert (stored.ir(x).count("unary exp"), lean.ir(x).count("unary exp") > 1) == (1, True)
    np.testing.assert_allclose(lean(x), shares(x), 1e-5)
