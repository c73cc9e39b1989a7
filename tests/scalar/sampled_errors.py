"""The worst error of each math function over a large seeded sample, with and without FMA.

    PYTHONPATH=tests python -m scalar.sampled_errors f64 [--count 20000] [--seed 0] [function ...]

f64 is judged by mpmath, and f32 by NumPy's f64. The exit status is 1 if an error is above 2 ULP.
"""

import argparse
import sys

from scalar.accuracy import FUNCTIONS, worst_errors

from cubelet.core.dtypes import DTYPES


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dtype", choices=["f32", "f64"])
    parser.add_argument("functions", nargs="*", default=list(FUNCTIONS))
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args()
    within_bound = True
    for name in options.functions:
        found = list(worst_errors(name, DTYPES[options.dtype], options.count, options.seed))
        within_bound &= all(error <= 2 for error, _ in found)
        cells = (f"{error:.3f} at {', '.join(map(str, place)):48}" for error, place in found)
        print(f"{name:6}", *cells, flush=True)
    return 0 if within_bound else 1


if __name__ == "__main__":
    sys.exit(main())
