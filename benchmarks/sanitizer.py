"""How much longer the benchmark kernels take under the sanitizer.

python -m benchmarks.sanitizer [KERNEL ...]
"""

import argparse
import time
from statistics import geometric_mean

import cubelet as cb
from benchmarks.kernels.case import SIZE_NAMES, benchmarks_of, suite_names


def best_time(launch, arguments, rounds):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        launch(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--suite", choices=suite_names(), default="classic")
    parser.add_argument("--size", choices=SIZE_NAMES, default="large")
    options, ratios = parser.parse_args(), []
    print(f"| Kernel | Normal, {cb.get_threads()} threads (ms) | Sanitized (ms) | Ratio |")
    print("|---|---:|---:|---:|")
    for benchmark in benchmarks_of(options.suite):
        if benchmark.name == "empty" or benchmark.name not in (options.kernels or [benchmark.name]):
            continue
        case, plain = benchmark.case(options.size), benchmark.kernel
        arguments, grid = list(case.arguments.values()), (case.count, case.dim)
        sanitized = cb.kernel(plain, **plain.options | {"sanitize": True})[grid]
        sanitized(*arguments)
        assert case.is_right(), benchmark.name
        slow, quick = best_time(sanitized, arguments, 2), best_time(plain[grid], arguments, 8)
        ratios.append(slow / quick)
        print(f"| {benchmark.name} | {quick * 1e3:.2f} | {slow * 1e3:.1f} | {ratios[-1]:.1f} |")
    print(f"| geometric mean | | | {geometric_mean(ratios):.1f} |")


if __name__ == "__main__":
    main()
