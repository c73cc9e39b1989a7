"""Runs OpenInfer's cases of its operations, compiled and interpreted.

    python tests/run_graph_cases.py graph-ops.jsonl

Each line of the file is a case: name, op, mode, attrs, inputs and expected. The data is not ours,
so it is not in this repository.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import cubelet as cb
from cubelet.dialects.graph import ELEMENTS

BATCH = 60
SUMS = {"matmul", "sum_axis", "mean_axis", "prod_axis"}
"""On floats, their order is open, so they may be off by a rounding or two."""
IN_NUMPY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda x, y, div_by_zero_mask: np.where(y == 0, div_by_zero_mask, x / y),
    "recip": lambda x, div_by_zero_mask: np.where(x == 0, div_by_zero_mask, 1 / x),
    "fma": lambda x, y, z: x * y + z,
    "matmul": np.matmul,
    "relu": lambda x, alpha, clamp_max: np.minimum(np.where(x < 0, x * alpha, x), clamp_max),
    "sum_axis": lambda x, axes, keepdims: x.sum(tuple(axes), keepdims=keepdims),
    "mean_axis": lambda x, axes, keepdims: x.mean(tuple(axes), keepdims=keepdims),
    "prod_axis": lambda x, axes, keepdims: x.prod(tuple(axes), keepdims=keepdims),
}


def array_of(tensor):
    dtype = ELEMENTS[tensor["dtype"]].dtype
    values = np.array(tensor["values"], float if dtype.is_float else dtype.numpy)
    return values.astype(dtype.numpy).reshape(tensor["shape"])


def attributes_of(case):
    return {each["name"]: each["value"] for each in case["attrs"]}


def corrected(case):
    """NumPy's answer and the source's fault, for the kinds of case that the source gets wrong."""
    op, inputs, given = case["op"], list(map(array_of, case["inputs"])), array_of(case["expected"])
    element = ELEMENTS[case["inputs"][0]["dtype"]]
    if element.name in ("f8", "f64") and op in IN_NUMPY:
        exact, single = (
            IN_NUMPY[op](*(x.astype(dtype) for x in inputs), **attributes_of(case))
            for dtype in (np.float64, np.float32)
        )
        if element.name == "f8":
            return exact.astype(given.dtype), "it rounds to f8 wrongly"
        if agrees(case, single, given.astype(np.float32)):
            return exact, "it computes in f32"
    if (op, case["mode"], given.dtype.kind) == ("sub", "accumulate", "u"):
        return np.subtract(*(x.astype(given.dtype) for x in inputs)), "it wraps before it widens"
    if op == "floor_div" and inputs[1].all() and (inputs[1] < 0).any():
        quotients = np.floor_divide(*inputs)
        if quotients.max() <= element.limits[1]:
            return quotients, "its division is Euclidean"
    if op == "popcount" and given.max() > element.bits:
        own_bits = inputs[0].astype(np.int64) % (1 << element.bits)
        return np.bitwise_count(own_bits), "it counts more bits than the type has"
    return None


def run(cases, interpret):
    """One graph holds all the cases, so that they compile together."""
    g, inputs = cb.Graph(), {}
    with g.block("entry"):
        for case in cases:
            name, expected = case["name"], case["expected"]
            operands = [f"{name}.{place}" for place in range(len(case["inputs"]))]
            for operand, tensor in zip(operands, case["inputs"], strict=True):
                g.dynamic(operand, tensor["dtype"], tensor["shape"])
                inputs[operand] = array_of(tensor)
            g.volatile(name, expected["dtype"], expected["shape"])
            if case["mode"] == "inplace":
                g.transfer(operands[0], name)
                operands[0] = name
            g.op(case["op"], *operands, out=name, **attributes_of(case))
    return g.compile(interpret=interpret).step(**inputs)


def agrees(case, found, expected):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return False
    if case["op"] in SUMS and found.dtype in (np.float32, np.float64):
        return abs(found - expected).max() <= 2 * np.finfo(found.dtype).eps * abs(expected).max()
    return np.array_equal(found, expected)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--interpret", action="store_true", help="do not compile them too")
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.file.read_text().splitlines()]
    failed, wrong = set(), 0
    for first in range(0, len(cases), BATCH):
        batch = cases[first : first + BATCH]
        runs = {mode: run(batch, mode) for mode in {True, options.interpret}}
        for case in batch:
            name, expected = case["name"], array_of(case["expected"])
            if (right := corrected(case)) and not agrees(case, right[0], expected):
                print(f"{name} is wrong at its source: {right[1]}")
                expected, wrong = right[0], wrong + 1
            for interpret, outputs in runs.items():
                if not agrees(case, found := outputs[name], expected):
                    mode = "interpreted" if interpret else "compiled"
                    print(f"{name}, {mode}, gives {found.tolist()}, not {expected.tolist()}")
                    failed.add(name)
    print(f"{len(cases) - len(failed)} of {len(cases)} pass, {wrong} of them with NumPy's answer")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
