"""The part of `cubelet-run` that steps a graph."""

import argparse
from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from cubelet.core.abi import Entry, Parameter
from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import Error
from cubelet.tools import values

if TYPE_CHECKING:
    from cubelet.frontends.graph.program import GraphProgram


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up")
    return int(text)


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "graphs", "x='1;2;3' gives each step a value in turn"
    ).add_argument
    add("--steps", type=_count, default=1, metavar="N", help="how many steps to run")
    add("--weights", metavar="FILE", help="a .safetensors, .npz or .oinf file")
    add("--load-state", metavar="FILE", help="start from this persistent state")
    add("--save-state", metavar="FILE", help="save the persistent state after the last step")
    add(
        "--show-state",
        action="store_true",
        help="add the persistent variables to each step's outputs",
    )
    add("--trace", metavar="FILE", help="write the time of each node, for Perfetto")


def refuse_graph_options(options: argparse.Namespace, allowed: str = "") -> None:
    for name in ("weights", "size", "load_state", "save_state", "show_state", "trace"):
        if name != allowed and (getattr(options, name) or options.steps > 1):
            flag = name.replace("_", "-") if getattr(options, name) else "steps"
            raise Error(f"--{flag} is for graphs, but {options.file} holds none")


def entry_of(program: "GraphProgram") -> Entry:
    """The inputs, as if they were the parameters of a function."""
    from cubelet.dialects.graph.structure import extent_value

    parameters: list[Parameter] = []
    for name, (element, shape) in program.inputs.items():
        extents = tuple(extent_value(extent, program.sizes) for extent in shape)
        spec = ArraySpec(element.dtype, extents, "input") if shape else element.dtype
        parameters.append(Parameter(name, spec))
    return Entry("step", "", tuple(parameters))


def run_steps(program: "GraphProgram", options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The outputs of each step."""
    entry, rng = entry_of(program), np.random.default_rng(options.seed)
    given = {name: text.split(";") for name, text in values.assign(entry, options.inputs).items()}
    if options.load_state:
        program.load_state(options.load_state)
    with program.trace(options.trace) if options.trace else nullcontext():
        for step in range(options.steps):
            inputs = {
                each.name: values.read_value(each, texts[step % len(texts)], rng)
                for each in entry.parameters
                if (texts := given.get(each.name))
            }
            yield program.step(**inputs) | (program.state() if options.show_state else {})
    if options.save_state:
        program.save_state(options.save_state)
