"""The kernels of `benchmarks/kernels` are right: at both sizes, on older CPUs, after every pass."""

import re

import pytest

import cubelet as cb
from benchmarks.kernels.case import benchmarks_of, suite_names
from cubelet.core.target import find_target
from cubelet.dialects.context import parse, to_text
from cubelet.dialects.locations import source_of
from cubelet.dialects.verify import verify
from cubelet.lowering import pipeline
from cubelet.runtime.loading import load_module

BENCHMARKS = [b for suite in suite_names() for b in benchmarks_of(suite) if b.name != "empty"]
CLASSIC = [benchmark for benchmark in BENCHMARKS if benchmark.suite == "classic"]
each_classic = pytest.mark.parametrize("benchmark", CLASSIC, ids=lambda b: b.name)


@pytest.mark.parametrize("benchmark", BENCHMARKS, ids=lambda b: b.name)
@pytest.mark.parametrize("size", ["small", "large"])
def test_result(benchmark, size):
    case = benchmark.case(size)
    benchmark.kernel[case.count, case.dim](*case.arguments.values())
    assert case.is_right()


@pytest.mark.parametrize(
    "benchmark", [b for b in BENCHMARKS if b.cuda_kernel], ids=lambda b: b.name
)
def test_result_in_numbas_spelling(benchmark):
    case = benchmark.case("small")
    benchmark.cuda_kernel[case.count, case.dim](*case.arguments.values())
    assert case.is_right()


@each_classic
@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v3"])
def test_result_on_an_older_cpu(benchmark, cpu, monkeypatch):
    if not find_target(cpu).runs_here:
        pytest.skip(f"this machine is no {cpu}")
    monkeypatch.setenv("CUBELET_CPU", cpu)
    case = benchmark.case("small")
    cb.kernel(benchmark.kernel.function)[case.count, case.dim](*case.arguments.values())
    assert case.is_right()


@each_classic
def test_arm_code_has_vector_instructions(benchmark):
    case = benchmark.case("small")
    launch = cb.kernel(benchmark.kernel.function, cpu="neoverse-n1")[case.count, case.dim]
    if not re.search(r"\bv\d+\.(4s|2d|16b)", launch.ir(*case.arguments.values(), stage="asm")):
        # Gathers would lose on its short rows, so it may stay scalar, provided that it says so.
        assert benchmark.name == "spmv" and "scalar" in launch.explain(*case.arguments.values())


@each_classic
def test_text_after_each_pass_parses_verifies_and_runs(benchmark):
    case, texts = benchmark.case("small"), {}
    module = benchmark.kernel.module_for((*case.dim, 1, 1)[:3], *case.arguments.values())

    def keep(step, module):
        assert all(source_of(op).file.endswith("kernels.py") for op in module.body.walk())
        texts.setdefault(to_text(module), step)

    keep(None, module)
    pipeline.lower(module, after_each=keep)
    for text, step in texts.items():
        verify(parsed := parse(text), step and step.name)
        case = benchmark.case("small")
        load_module(parsed)[case.count, case.dim](*case.arguments.values())
        assert case.is_right(), step
