"""Compares random graphs with the interpreter, over several steps each.

python tests/compare_generated_graphs.py --first 0 --count 1000
python tests/compare_generated_graphs.py --show 1234
python tests/compare_generated_graphs.py --operations --count 100
"""

import argparse
import os
import sys
import time
import traceback

from graph_generator import graphs, operations


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one graph, and check it")
    parser.add_argument("--operations", action="store_true", help="of single operations instead")
    options = parser.parse_args()
    os.environ.setdefault("CUBELET_CACHE_DIR", "off")
    if options.show is not None:
        print(graphs.Generator(options.show).g, flush=True)
        graphs.check(options.show, options.steps)
        return None

    deadline, failed, count, successes = time.monotonic() + options.seconds, [], 0, 0
    while count < options.count and time.monotonic() < deadline:
        seed, count = options.first + count, count + 1
        try:
            successes += (operations if options.operations else graphs).check(seed, options.steps)
        except Exception as error:
            failed.append(seed)
            print(
                seed, " ".join(traceback.format_exception_only(error)[0].split())[:600], flush=True
            )
    print(f"{count - len(failed)} of {count} graphs agree; {successes} steps ran to their end")
    return f"failed seeds: {failed}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
