"""`cubelet.load`, and host functions: their arguments, results and memory."""

import pickle

import numpy as np
import pytest

import cubelet as cb
from cubelet.runtime.variants import make_variant

BYTES, FLOATS = "!variable.array<?xui8, output>", "!variable.array<?xf32, output>"
INPUT, PAIRS = "!variable.array<?xf32, input>", "!variable.array<?xvector<2xf32>, output>"
MODULE = f"""
kernel.func @scale(%a: f32, %x: {INPUT}, %y: {FLOATS}) cube_dim [1] {{
  %i = variable.absolute_pos
  %u = variable.read %x[%i] : {INPUT} -> f32
  %v = kernel.binary mul %a, %u : f32
  variable.write %y[%i], %v : {FLOATS}, f32
  kernel.return
}}
func.func @main(%a: f32, %x: {INPUT}, %n: i64) -> {FLOATS} {{
  %zero = variable.constant_scalar 0 : i64
  %one = variable.constant_scalar 1 : i64
  %four = variable.constant_scalar 4 : i64
  %length = variable.shape %x, 0 : {INPUT}
  %size = kernel.binary mul %length, %four : i64
  %block = kernel.allocate %size : {BYTES}
  %y = variable.view %block[%zero] shape(%length) strides(%one) : {BYTES} -> {FLOATS}
  kernel.launch @scale[%n, %one, %one] (%a, %x, %y : f32, {INPUT}, {FLOATS})
  func.return %y : {FLOATS}
}}
func.func @fresh(%size: i64) -> ({BYTES}, {BYTES}) {{
  %block = kernel.allocate %size : {BYTES}
  func.return %block, %block : {BYTES}, {BYTES}
}}
func.func @same(%small: i8, %big: ui64, %flag: i1, %half: f16, %p: {PAIRS})
    -> (i8, ui64, i1, f16, {PAIRS}) {{
  func.return %small, %big, %flag, %half, %p : i8, ui64, i1, f16, {PAIRS}
}}
"""
X = np.arange(5, dtype=np.float32)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("module") / "módulo.mlir").write_text(MODULE)
    return path


@pytest.fixture(scope="module", params=[False, True], ids=["compiled", "interpreted"])
def module(path, request):
    return cb.load(path, interpret=request.param)


def test_kernels_and_functions(module):
    y = np.zeros(10, np.float32)
    for factor in (2.5, 2.5, 3, np.float64(4)):
        module.scale[5](factor, X[::-1], y=y[::2])
        np.testing.assert_array_equal(y[::2], factor * X[::-1])
        np.testing.assert_array_equal(module(factor, X, 5), factor * X)
    module["scale"][(1, 2), None, 64](9.0, X, y)
    assert y[1] == 9


def test_results_of_every_kind(module):
    for pairs in (np.ones((3, 2), np.float32), np.ones(6, np.float32)):
        *scalars, result = module.same(-128, 2**64 - 1, True, 0.5, pairs)
        assert scalars == [-128, 2**64 - 1, True, 0.5]
        assert [scalar.dtype for scalar in scalars] == ["i1", "u8", "?", "f2"]
        assert result.shape == (3, 2) and (result == 1).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m(1.0, X), r"main\(a, x, n\) takes 3 arguments, not 2"),
        (lambda m: m(1.0, X, m=1), "no parameter 'm'"),
        (lambda m: m(1.0, X.astype(float), 1), "'x' must hold float32, not float64"),
        (lambda m: m(1.0, X[None], 1), r"'x' must have shape \(\?,\), not \(1, 5\)"),
        (lambda m: m(1.0, 2, 1), "'x' must be an array, not int"),
        (lambda m: m(1.0, X, 1.5), "'n' must be int64, not float"),
        (lambda m: m.same(128, 0, True, 0.5, X[:4]), "'small' must fit int8"),
        (lambda m: m[1], "main is a function"),
        (lambda m: m.scale(1.0, X, X), "scale is a kernel"),
        (lambda m: m.scale[2, 3], r"has the cube dim \(1, 1, 1\)"),
        (lambda m: m["absent"], "no entry point 'absent'"),
    ],
)
def test_refusals(module, call, message):
    module.same(1, 0, True, 0.5, X[:4])
    with pytest.raises(cb.ArgumentError, match=message):
        call(module)


def test_faults_inside_a_function(module):
    with pytest.raises(IndexError, match=r"módulo.mlir:4:3: index 5 .* cube \(5, 0, 0\)"):
        module(1.0, X, 1000)
    with pytest.raises(cb.KernelError, match="negative"):
        module(1.0, X, -1)
    with pytest.raises(MemoryError):
        module.fresh(1 << 60)


def test_memory_is_reused_but_never_while_it_is_held(path):
    fresh, size = cb.load(path, "fresh"), 7_777_777
    first, twin = fresh(size)
    assert np.shares_memory(first, twin) and first.ctypes.data % 64 == 0
    address, view = first.ctypes.data, twin[5:]
    view[:] = 1
    del first, twin
    others = [fresh(size)[0] for _ in range(3)]
    for other in others:
        other[:] = 2
    assert (view == 1).all()
    del view
    assert fresh(size)[0].ctypes.data == address


def test_a_result_inside_an_argument_keeps_it_alive(path):
    pairs = np.ones((3, 2), np.float32)
    assert cb.load(path).same(0, 0, False, 0.0, pairs)[-1].base is pairs


def test_exclusive_variants_miss_on_overlap_and_finish_sees_results(path):
    program = cb.load(path)._code
    y, grid = np.zeros(10, np.float32), cb.load(path).scale[1].grid
    variant = make_variant(
        program, program.entries["scale"], [2.0, X, y], exclusive=True, finish=lambda *a: len(a)
    )
    assert variant.run([2.0, y[:5], y[5:]], grid, lambda *_: "missed") == 4
    assert variant.run([2.0, y[:6], y[5:]], grid, lambda *_: "missed") == "missed"


def test_pickling_inspection_and_the_cache(path, compiles):
    module = cb.load(path)
    del compiles[:]
    assert cb.load(path)(2.0, X, 5)[4] == 8 and not compiles
    assert pickle.loads(pickle.dumps(module))(3.0, X, 5)[4] == 12
    assert "simd.func @scale" in module.ir(stage="simd")
    assert "function main" in module.explain()


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(cb.Error, match=r"cannot read .*absent\.mlir: No such file"):
        cb.load(tmp_path / "absent.mlir")
