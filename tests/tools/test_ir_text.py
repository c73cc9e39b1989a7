"""Nothing is lost in printing, lowering or bad text: no bit, no location, and no error's place."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import BytesAttr, DenseIntOrFPElementsAttr, ModuleOp, TensorType, f32
from xdsl.ir import Block, Region

import cubelet as cb
from cubelet.dialects import ssa
from cubelet.dialects.context import make_context, parse, to_text
from cubelet.dialects.dominance import Dominators
from cubelet.lowering import pipeline
from cubelet.runtime.loading import load_module

EDGES = np.array([0x3F800001, 1, 0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000], np.uint32)
TENSORS = {
    "edges": EDGES,
    "no NaN": EDGES[:-1],
    "payloads": np.array([0xFFC01234, 0x7F800001], np.uint32),
    "zeros": np.array([0, 0x80000000], np.uint32),
    "random": np.random.default_rng(0).integers(0, 0x7F800000, 90, np.uint32),
}


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("bits", TENSORS.values(), ids=TENSORS)
def test_tensors_keep_every_bit(bits, generic):
    builder = ssa.Builder.for_function("f", [])
    builder.ret([builder.constant(bits.view(np.float32))])
    dense = DenseIntOrFPElementsAttr(TensorType(f32, [len(bits)]), BytesAttr(bits.tobytes()))
    module = parse(to_text(ModuleOp([builder.function], {"test.dense": dense}), generic=generic))
    assert module.attributes["test.dense"].data.data == bits.tobytes()
    assert module.body.block.first_op.entry.first_op.value.tobytes() == bits.tobytes()


BAD_LOAD = """!array = !variable.array<?xf32, output>
kernel.func @k(%x: !array) cube_dim [8] {
  %i = variable.absolute_pos
  %one = variable.constant_scalar 1 : i64
  %j = kernel.binary add %i, %one : i64

  %v = kernel.load_global %x[%j] : !array -> f32
  kernel.store_global %x[%i], %v : !array, f32
  kernel.return
}"""


def test_a_bad_load_names_its_line_after_every_pass():
    texts, module = set(), parse(BAD_LOAD, "seven.mlir")
    pipeline.lower(module, after_each=lambda *_: texts.add(to_text(module, locations=True)))
    loads = ("variable.read", "simd.load", "simd.gather")
    for text in texts:
        parsed = parse(text)
        assert {op.location.line.data for op in parsed.walk() if op.name in loads} == {7}
        for interpret in (False, True):
            with pytest.raises(IndexError, match=r"^seven.mlir:7:3: index 8 "):
                load_module(parsed, interpret=interpret)[1](np.zeros(8, np.float32))


def test_mutants_are_valid_or_get_a_located_error():
    script = runpy.run_path(str(Path(__file__).with_name("mutate.py")))
    outcomes = [script["outcome"](script["mutant"](0, n), n % 20 == 0) for n in range(1000)]
    assert set(outcomes) == {"refused", "valid", "compiled"}


def test_dominators_agree_with_their_definition():
    rng, jump = np.random.default_rng(0), make_context().get_op("test.termop")

    def reachable(blocks, without):
        found = [blocks[0]] if blocks[0] is not without else []
        for block in found:
            found += {b for b in block.last_op.successors if b not in found and b is not without}
        return found

    for _ in range(200):
        blocks = [Block() for _ in range(rng.integers(1, 10))]
        for block in blocks:
            targets = rng.integers(len(blocks), size=rng.integers(4))
            block.add_op(jump.create(successors=[blocks[n] for n in targets]))
        dominators = Dominators(Region(blocks))
        for a in blocks:
            bypassing = reachable(blocks, a)
            assert [dominators.dominates(a, b) for b in blocks] == [
                b not in bypassing for b in blocks
            ]


def test_python_programs_dump_their_ir(monkeypatch, capsys):
    @cb.kernel
    def reverse(x, at):
        x[cb.UNIT_POS] = x[at[cb.UNIT_POS]]

    arguments = np.zeros(8), np.zeros(8, int)
    monkeypatch.setenv("CUBELET_DEBUG", "--print-ir-after variable-to-simd --time-passes --remarks")
    reverse[1, 8](*arguments)
    report = capsys.readouterr().err
    assert "// IR after variable-to-simd\nbuiltin.module {\n  simd.func @reverse" in report
    assert "ms  total" in report and f"{__file__}:" in report and ": remark: " in report
    monkeypatch.setenv("CUBELET_DEBUG", "--frob")
    with pytest.raises(cb.Error, match="CUBELET_DEBUG: unrecognized arguments: --frob"):
        reverse[1, 4](*arguments)
