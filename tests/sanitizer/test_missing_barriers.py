"""The sanitizer notices each necessary barrier that is taken out of a benchmark kernel."""

import pytest

import cubelet as cb
from benchmarks.kernels.case import benchmarks_of, suite_names
from cubelet.dialects import kernel
from cubelet.runtime.loading import load_module

WITH_BARRIERS = [
    benchmark
    for suite in suite_names()
    for benchmark in benchmarks_of(suite)
    if "barrier(" in benchmark.opencl_source
]
# In its first round, each unit reads only what it has written itself.
NEEDLESS = {("fft", 0)}


@pytest.mark.parametrize("benchmark", WITH_BARRIERS, ids=lambda benchmark: benchmark.name)
def test_any_one_missing_barrier_is_reported(benchmark):
    case = benchmark.case("small")
    module = benchmark.kernel.module_for((*case.dim, 1, 1)[:3], *case.arguments.values())

    def run(module, case):
        load_module(module, sanitize=True)[case.count, None](*case.arguments.values())
        return case.is_right()

    assert run(module, case)
    barriers = [op for op in module.walk() if isinstance(op, kernel.LocalBarrierOp)]
    assert barriers
    for number, barrier in enumerate(barriers):
        following = barrier.next_op
        barrier.detach()
        if (benchmark.name, number) in NEEDLESS:
            assert run(module, benchmark.case("small"))
        else:
            with pytest.raises(cb.KernelError, match=r"race on|no barrier orders the write"):
                run(module, benchmark.case("small"))
        following.parent.insert_op_before(barrier, following)
