"""Compares compiled code with the interpreter on generated kernels, and shrinks what fails.

    python tests/compare_generated_kernels.py --count 20000 --log run.log
    python tests/compare_generated_kernels.py --shrink 1234

A run appends a line for each seed to its log, and skips the seeds that are there, so it can be
stopped and resumed. Kernels run in child processes, so a crash or a hang costs only one of them.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

from kernel_generator.comparison import blame, compare, cpu_for
from kernel_generator.isolation import in_child
from kernel_generator.statements import generate
from kernel_generator.tree import shrink

from cubelet.dialects.context import to_text


def kind_of(failure):
    return failure and failure.partition(":")[0]


def run(seeds, log, seconds, sanitize):
    lines = log.read_text().splitlines() if log and log.exists() else []
    results = {int(seed): result for seed, result in (line.split(" ", 1) for line in lines)}
    left, deadline = [seed for seed in seeds if seed not in results], time.monotonic() + seconds

    def failure_of(seed):
        return compare(generate(seed, spotless=sanitize).program(), cpu_for(seed), sanitize)

    outcomes = in_child(failure_of, left)
    for seed, failure in zip(left, outcomes, strict=False):
        results[seed] = " ".join((failure or "ok").split())
        if log:
            with log.open("a") as file:
                print(seed, results[seed], file=file)
        if time.monotonic() > deadline:
            break
    kinds = defaultdict(list)
    for seed in seeds:
        if seed in results:
            kinds[kind_of(results[seed])].append(seed)
    agreed = len(kinds.pop("ok", ()))
    for kind, failed in kinds.items():
        print(f"{len(failed)} x {kind}: seeds {' '.join(map(str, failed[:12]))}")
    print(f"{agreed} of {len(seeds)} kernels agree, and {sum(map(len, kinds.values()))} do not")
    return agreed == len(seeds)


def reduce(seed, folder, sanitize):
    """Write the smallest kernel that fails as the one of `seed` does."""
    kernel, cpu = generate(seed, spotless=sanitize), cpu_for(seed)
    compare(generate(0).program(), cpu, sanitize)  # Children then start with all imports done.

    def failure_of(program):
        return next(in_child(lambda program: compare(program, cpu, sanitize), [program]))

    if not (kind := kind_of(failure_of(kernel.program()))):
        print(f"kernel {seed} agrees")
        return True
    shrink(kernel, lambda program: kind_of(failure_of(program)) == kind)
    program = kernel.program()
    culprit = next(in_child(lambda program: blame(program, cpu), [program]))
    notes = [
        f"Seed {seed}, for {cpu}, on {program.cube_count} cubes",
        failure_of(program),
        f"The first pass to go wrong: {culprit or 'none, so it is in the sanitizer or in LLVM'}",
        f"Scalars, and the shapes of arrays: {[x.shape or x.item() for x in program.arguments()]}",
    ]
    path = folder / f"generated_{seed}.mlir"
    header = "".join(f"// {' '.join(note.split())}\n" for note in notes)
    path.write_text(header + to_text(program.module))
    print(f"{header}// Saved as {path}")
    return False


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--log", type=Path, help="where results are kept, for resuming")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after so long")
    parser.add_argument("--sanitize", action="store_true", help="which must raise no alarm")
    parser.add_argument("--shrink", type=int, nargs="+", metavar="SEED")
    parser.add_argument("--folder", type=Path, default=Path(), help="for shrunk kernels")
    options = parser.parse_args()
    if options.shrink:
        verdicts = [reduce(seed, options.folder, options.sanitize) for seed in options.shrink]
        return not all(verdicts)
    seeds = range(options.seed, options.seed + options.count)
    return not run(seeds, options.log, options.seconds, options.sanitize)


if __name__ == "__main__":
    sys.exit(main())
