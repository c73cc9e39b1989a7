"""Compares random NumPy programs with their jit functions, in a long run that can be resumed.

python tests/compare_generated_programs.py --count 10000 --log run.log
python tests/compare_generated_programs.py --show 1234
"""

import argparse
import os
import sys
import time
import traceback
from pathlib import Path

from tensor_generator import programs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2, help="sets of arguments for each program")
    parser.add_argument("--interpret", action="store_true")
    parser.add_argument("--verify", action="store_true", help="verify the IR after each pass")
    parser.add_argument(
        "--log", type=Path, default=Path(os.devnull), help="skip the seeds that it lists"
    )
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program, and check it")
    options = parser.parse_args()
    os.environ.setdefault("CUBELET_CACHE_DIR", "off")
    settings = {name: getattr(options, name) for name in ("rounds", "interpret", "verify")}
    if options.show is not None:
        print(programs.source_of(options.show))
        for round in range(options.rounds):
            for name, x in programs.make_arguments(options.show, round).items():
                print(
                    name, *(x.dtype, x.shape, x.strides) if hasattr(x, "shape") else (x,), end="; "
                )
            print(flush=True)
        return programs.check(options.show, **settings)

    lines = options.log.read_text().splitlines() if options.log.exists() else []
    outcomes = {int(seed): outcome for seed, outcome in (line.split(maxsplit=1) for line in lines)}
    deadline = time.monotonic() + options.seconds
    with options.log.open("a", buffering=1) as log:
        for seed in range(options.first, options.first + options.count):
            if seed in outcomes or time.monotonic() > deadline:
                continue
            print(seed, "crashed", file=log)  # This stands unless a later line replaces it.
            try:
                programs.check(seed, **settings)
                outcomes[seed] = "agrees"
            except Exception as error:
                outcomes[seed] = " ".join(traceback.format_exception_only(error)[0].split())[:200]
                print(seed, outcomes[seed], flush=True)
            print(seed, outcomes[seed], file=log)
    failed = [seed for seed, outcome in outcomes.items() if outcome != "agrees"]
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} programs agree with NumPy")
    return f"failed seeds: {failed[:50]}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
