"""What the command lines of `cubelet-opt` and `cubelet-run` share."""

import argparse
import sys

from cubelet.dialects.context import decode, read_source


def read_input(path: str) -> tuple[str, str]:
    """The text of a file, or for `-` of standard input, and its name in messages."""
    if path == "-":
        return decode(sys.stdin.buffer.read(), "<stdin>"), "<stdin>"
    return read_source(path), path


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 up")
    return int(text)


def _grid(text: str) -> tuple[int, int, int]:
    counts = text.replace("x", ",").split(",")
    if len(counts) > 3 or not all(count.isdecimal() for count in counts):
        raise argparse.ArgumentTypeError(f"'{text}' is not one to three counts, such as 8 or 4x2")
    x, y, z = map(int, [*counts, "1", "1"][:3])
    return x, y, z


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not number.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a name and a count, such as D=64")
    return name, int(number)


def add_size_argument(group: "argparse._ActionsContainer", meaning: str) -> None:
    group.add_argument(
        "--size", type=_size, action="append", default=[], metavar="NAME=N", help=meaning
    )


def add_input_arguments(group: "argparse._ActionsContainer") -> None:
    add = group.add_argument
    add("--entry", help="the kernel or function to run; default: the only one, or @main")
    add("--count", type=_grid, default=(1, 1, 1), help="a kernel's cubes, such as 8 or 4x2")
    add(
        "--shared-bytes",
        type=_natural,
        default=0,
        help="for shared arrays that are sized at launch",
    )
    add("--seed", type=_natural, default=0, help="for random inputs")
