"""`cubelet-run`: runs an ONNX model, or a kernel, a function or a graph from IR of any level.

It prints the arrays that the program can write and the values that it returns, or saves them.
"""

import argparse
import sys
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cubelet.core.errors import Error
from cubelet.core.files import is_model
from cubelet.core.precision import PRECISIONS
from cubelet.runtime.loading import Loaded, load_bytes
from cubelet.runtime.settings import Settings
from cubelet.tools import values
from cubelet.tools.diagnostics import exit_status
from cubelet.tools.models import run_model
from cubelet.tools.options import add_input_arguments, add_size_argument, read_input
from cubelet.tools.run_graph import add_graph_arguments, refuse_graph_options, run_steps


def _outputs(options: argparse.Namespace) -> Iterable[dict[str, Any]]:
    """Those of the one call, or of each step of a graph."""
    if is_model(options.file):
        return [run_model(options)]
    text, name = read_input(options.file)
    settings = Settings("", options.sanitize, options.interpret, precision=options.precision)
    sizes = dict(options.size)
    program = load_bytes(text.encode(), name, options.entry, settings, options.weights, sizes)
    if not isinstance(program, Loaded):
        return run_steps(program, options)
    refuse_graph_options(options)
    arguments = values.read_arguments(entry := program.entry, options.inputs, options.seed)
    call = program[options.count, None, options.shared_bytes] if entry.cube_dim else program
    return [values.outcome(entry, arguments, call(*arguments))]


def _save(path: str, found: Mapping[str, Any]) -> None:
    if path.endswith(".npz"):
        with zipfile.ZipFile(path, "w") as archive:  # `np.savez` reserves some names for itself.
            for name, value in found.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, value)
    elif len(found) == 1:
        np.save(path, *found.values())
    else:
        raise Error(f"there are {len(found)} outputs, so save them in an .npz file")


def _run(options: argparse.Namespace) -> None:
    if options.output and not options.output.endswith((".npy", ".npz")):
        raise Error(f"{options.output} must end in .npy or .npz")
    found: dict[str, Any] = {}
    for step, found in enumerate(_outputs(options), 1):
        for name, value in () if options.output else found.items():
            print(f"step {step}: " * (options.steps > 1) + f"{name} = {values.show(value)}")
    if options.output:
        _save(options.output, found)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="cubelet-run", description=__doc__)
    parser.add_argument("file", help="an .mlir or .onnx file, or - for standard input")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="[NAME=]VALUE",
        help="2.5, [[1,2],[3,4]], x.npy, or zeros, ones, arange or random with a shape: zeros:2x3",
    )
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", help="an .npz file for all outputs, or .npy for one")
    parser.add_argument("--interpret", action="store_true", help="use the reference interpreter")
    parser.add_argument("--sanitize", action="store_true", help="look for races and the like")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32", help="of matrix products")
    add_size_argument(parser, "fix a graph's size, or a model's dimension")
    add_graph_arguments(parser)
    options = parser.parse_intermixed_args(arguments)
    return exit_status(lambda: _run(options))


if __name__ == "__main__":
    sys.exit(main())
