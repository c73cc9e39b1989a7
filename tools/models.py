"""ONNX models in `cubelet-opt` and `cubelet-run`."""

import argparse
from typing import Any

from cubelet.core.abi import Entry, Parameter
from cubelet.core.arrays import ArraySpec
from cubelet.core.errors import Error
from cubelet.dialects.context import to_text
from cubelet.frontends.onnx.building import Builder
from cubelet.frontends.onnx.interface import Port, Underdetermined, Variation, listed
from cubelet.frontends.onnx.session import Session
from cubelet.frontends.onnx.source import Source
from cubelet.runtime.settings import Settings
from cubelet.tools import values
from cubelet.tools.run_graph import refuse_graph_options


def model_text(path: str, dims: dict[str, int]) -> str:
    """The model in `ssa`. Each op has its node for a location, and weights go by their names."""
    builder = Builder(Source(path), Settings())
    builder.interface().check_dims(dims)
    try:
        translation = builder.translate(Variation(tuple(dims.items())))
    except Underdetermined as error:
        if error.needs.extents and not error.needs.values:
            message = f"the code of {path} depends on {listed(sorted(error.needs.extents))}"
            raise Error(message, remedy="Give each as --size NAME=N.") from None
        message = f"the code of {path} depends on the ranks or the values of its inputs"
        raise Error(message, remedy="Use Session(path).ir(feeds) in Python.") from None
    return to_text(translation.with_phis(), locations=True)


def _parameter(port: Port, dims: dict[str, int]) -> Parameter:
    assert port.dtype is not None, "a session has refused such an input"
    declared = enumerate([None] if port.shape is None else port.shape)
    shape = [n if isinstance(n, int) else dims.get(port.axis_name(axis)) for axis, n in declared]
    return Parameter(port.name, ArraySpec(port.dtype, tuple(shape), "input"))


def run_model(options: argparse.Namespace) -> dict[str, Any]:
    """The outputs, by name."""
    refuse_graph_options(options, allowed="size")
    dims, choices = dict(options.size), {"precision": options.precision}
    session = Session(options.file, dims=dims, interpret=options.interpret, **choices)
    entry = Entry(options.file, "", tuple(_parameter(port, dims) for port in session.get_inputs()))
    arrays = values.read_arguments(entry, options.inputs, options.seed)
    results = session.run(
        None, {name: x for (name, _), x in zip(entry.parameters, arrays, strict=True)}
    )
    return {port.name: x for port, x in zip(session.get_outputs(), results, strict=True)}
