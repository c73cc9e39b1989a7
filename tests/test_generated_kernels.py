"""Compiled code against the interpreter. `compare_generated_kernels.py` makes the long run."""

import pytest
from kernel_generator.comparison import blame, compare, cpu_for, difference, interpreted
from kernel_generator.isolation import in_child
from kernel_generator.statements import generate
from kernel_generator.tree import shrink

from cubelet.core.dtypes import BOOL
from cubelet.dialects.context import to_text
from cubelet.lowering.variable_to_simd.lanes import Lanes
from cubelet.passes.kernel import remove_exits, simplify, split_barriers


def failures(seeds, sanitize=False):
    """Yield each seed whose kernel goes wrong, and how."""

    def failure_of(seed):
        return compare(generate(seed, spotless=sanitize).program(), cpu_for(seed), sanitize)

    outcomes = zip(seeds, in_child(failure_of, seeds), strict=True)
    return ((seed, failure) for seed, failure in outcomes if failure)


@pytest.mark.parametrize("first", [0, 100])
def test_compiled_code_agrees_with_the_interpreter(first):
    assert not dict(failures(range(first, first + 100)))


def test_the_ir_means_the_same_after_every_pass():
    programs = [generate(seed).program() for seed in range(30)]
    with_barriers = [program for program in programs if "barrier" in to_text(program.module)]
    for program in sorted(with_barriers, key=lambda program: len(to_text(program.module)))[:3]:
        assert blame(program, "host") is None


def test_the_sanitizer_raises_no_alarm_and_changes_no_result():
    assert not dict(failures(range(10), sanitize=True))


def test_a_seed_always_gives_the_same_kernel():
    first, second = (generate(7).program() for _ in range(2))
    assert to_text(first.module) == to_text(second.module)
    assert difference(interpreted(first, "host"), interpreted(second, "host")) is None


def ignore_exits(patch):
    patch.setattr(remove_exits._ExitRemover, "sink_rest", lambda *_: None)
    patch.setattr(remove_exits, "_none_of", lambda builder, _: builder.constant(True, BOOL))
    return "kernel-remove-exits"


def unroll_once(patch):
    patch.setattr(simplify, "rounds_to_unroll", lambda *_: 1)
    return "kernel-simplify"


def lose_values_at_barriers(patch):
    patch.setattr(split_barriers._Splitter, "write", lambda *_: None)
    return "kernel-split-barriers"


def ignore_masks(patch):
    patch.setattr(Lanes, "select", lambda self, mask, chosen, other: self.vector(chosen))
    return "variable-to-simd"


@pytest.mark.parametrize(
    "seed_fault", [ignore_exits, unroll_once, lose_values_at_barriers, ignore_masks]
)
def test_a_fault_in_a_pass_is_found_and_blamed_on_it(seed_fault, monkeypatch):
    culprit = seed_fault(monkeypatch)
    seed = next(seed for seed, failure in failures(range(60)) if failure.startswith("wrong"))
    assert blame(generate(seed).program(), cpu_for(seed))[0] == culprit


def test_a_failing_kernel_shrinks():
    def has_loop(program):
        assert interpreted(program, "host").fault is None
        return "kernel.loop" in to_text(program.module)

    kernel = next(k for k in map(generate, range(100)) if has_loop(k.program()))
    before = len(list(kernel.program().module.walk()))
    shrink(kernel, has_loop)
    assert has_loop(kernel.program())
    assert len(list(kernel.program().module.walk())) < min(before, 30)
