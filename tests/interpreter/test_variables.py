"""Each of the 32 kinds of variable, executed both ways and checked against NumPy."""

import itertools

import numpy as np
import pytest

from cubelet.dialects.variable import POSITIONS

COUNT, DIM = np.array([2, 3, 4]), np.array([5, 3, 2])
BUILTINS = [op.name.removeprefix("variable.") for op in POSITIONS.values()]
BUILTINS += ["rank", "subcube_dim"]
IN, OUT = "!variable.array<?xi32, input>", "!variable.array<?xi32, output>"


def expected_builtins(cube, unit):
    def with_axes(family, number, axes):
        return {family: number} | {f"{family}_{a}": n for a, n in zip("xyz", axes, strict=True)}

    def number(position, extents):
        return np.ravel_multi_index(tuple(position), tuple(extents), order="F")

    absolute = np.array(cube) * DIM + unit
    return (
        with_axes("unit_pos", number(unit, DIM), unit)
        | with_axes("cube_pos", number(cube, COUNT), cube)
        | with_axes("cube_dim", DIM.prod(), DIM)
        | with_axes("cube_count", COUNT.prod(), COUNT)
        | with_axes("absolute_pos", number(absolute, COUNT * DIM), absolute)
        | {"rank": 2, "subcube_dim": 7}
    )


def test_the_22_builtins(load):
    """Each unit takes a row by a ticket, so that no builtin decides where another goes."""
    table = "!variable.array<?x?xi64, output>"
    writes = "".join(
        f"""%{name} = variable.{name}
        %column{column} = variable.constant_scalar {column} : i64
        variable.write %out[%row, %column{column}], %{name} : {table}, i64
        """
        for column, name in enumerate(BUILTINS)
    )
    kernel = load(f"""
      kernel.func @builtins(%next: !variable.array<i64, output>, %out: {table})
          cube_dim {DIM.tolist()} subcube_dim 7 {{
        %one = variable.constant_scalar 1 : i64
        %row = variable.atomic add %next[] (%one : i64) : !variable.array<i64, output> -> i64
        {writes}
        kernel.return
      }}""")
    out = np.zeros((COUNT.prod() * DIM.prod(), 22), np.int64)
    kernel[tuple(COUNT.tolist()), None](np.zeros((), np.int64), out)
    places = itertools.product(np.ndindex(*COUNT), np.ndindex(*DIM))
    rows = [expected_builtins(*place) for place in places]
    assert sorted(out.tolist()) == sorted([row[name] for name in BUILTINS] for row in rows)


X, Z = np.int32([3, 1, 4, 1, 5, 9, 2, 6]), np.int32([2, 7, 1, 8, 2, 8, 1, 8])
MATRIX = "!variable.matrix<{}, 2x2x2xi32, row_major>"
A, B, C = map(MATRIX.format, ("a", "b", "accumulator"))

# Each gives `%v`, in each of four units.
STORAGE = {
    "global_input_array": (
        f"""%second = variable.global_input_array 1 : {IN}
        %v = variable.read %second[%t] : {IN} -> i32""",
        Z[:4],
    ),
    "global_output_array": (
        f"""%first = variable.global_output_array 0 : {OUT}
        %v = variable.read %first[%t] : {OUT} -> i32""",
        -X[:4],
    ),
    "global_scalar": ("%v = variable.global_scalar 1 : i32", [22] * 4),
    "constant_scalar": ("%v = variable.constant_scalar -7 : i32", [-7] * 4),
    "local": (
        f"""%cell = variable.local : !variable.cell<vector<2xi32>>
        %pair = variable.read %x[%t] : {IN} -> vector<2xi32>
        %odd = kernel.binary eq %t, %one : i64
        kernel.if %odd {{
          variable.set %cell, %pair : !variable.cell<vector<2xi32>>, vector<2xi32>
          kernel.end_if
        }}
        %held = variable.get %cell : !variable.cell<vector<2xi32>> -> vector<2xi32>
        %v = variable.item_get %held[%one] : vector<2xi32> -> i32""",
        [0, X[2], 0, 0],
    ),
    "local_scalar": (
        f"""%cell = variable.local_scalar : !variable.cell<i32>
        kernel.loop %i = %zero to %t step %one {{
          %old = variable.get %cell : !variable.cell<i32> -> i32
          %more = variable.read %x[%i] : {IN} -> i32
          %sum = kernel.binary add %old, %more : i32
          variable.set %cell, %sum : !variable.cell<i32>, i32
          kernel.end_loop
        }}
        %v = variable.get %cell : !variable.cell<i32> -> i32""",
        [0, *X[:3].cumsum()],
    ),
    "shared_memory": (
        """%s = variable.shared_memory : !variable.array<4xi32, shared>
        variable.write %s[%t], %own : !variable.array<4xi32, shared>, i32
        kernel.local_barrier
        %other = kernel.binary xor %t, %one : i64
        %v = variable.read %s[%other] : !variable.array<4xi32, shared> -> i32""",
        X[[1, 0, 3, 2]],
    ),
    "local_array": (
        """%mine = variable.local_array : !variable.array<2xi32, local>
        %slot = kernel.binary and %t, %one : i64
        variable.write %mine[%slot], %own : !variable.array<2xi32, local>, i32
        kernel.local_barrier
        %v = variable.read %mine[%slot] : !variable.array<2xi32, local> -> i32""",
        X[:4],
    ),
    "slice": (
        f"""%end = kernel.binary add %t, %two : i64
        %window = variable.slice %x[%t to %end] axis 0 : {IN} -> {IN}
        %v = variable.read %window[%one] : {IN} -> i32""",
        X[1:5],
    ),
    "matrix": (
        f"""%ma = variable.matrix : {A}
        %mb = variable.matrix : {B}
        %mc = variable.matrix : {C}
        variable.matrix_fill %mc, %a : {C}, i32
        variable.matrix_load row_major %ma, %x[%zero, %two] : {A}, {IN}
        variable.matrix_load row_major %mb, %z[%one, %two] : {B}, {IN}
        variable.matrix_execute %ma, %mb, %mc, %mc : {A}, {B}, {C}, {C}
        variable.matrix_store col_major %mc, %w[%zero, %two] : {C}, {OUT}
        kernel.local_barrier
        %v = variable.read %w[%t] : {OUT} -> i32""",
        (X[:4].reshape(2, 2) @ Z[1:5].reshape(2, 2) + 11).T.ravel(),
    ),
}


@pytest.mark.parametrize("name", STORAGE)
def test_the_10_kinds_of_storage(name, load):
    body, expected = STORAGE[name]
    assert f"= variable.{name} " in body
    kernel = load(f"""
      kernel.func @storage(%x: {IN}, %w: {OUT}, %a: i32, %f: f32, %z: {IN}, %b: i32, %y: {OUT})
          cube_dim [4] {{
        %zero = variable.constant_scalar 0 : i64
        %one = variable.constant_scalar 1 : i64
        %two = variable.constant_scalar 2 : i64
        %t = variable.unit_pos
        %own = variable.read %x[%t] : {IN} -> i32
        {body}
        variable.write %y[%t], %v : {OUT}, i32
        kernel.return
      }}""")
    y = np.zeros(4, np.int32)
    kernel[1](X, -X, 11, 0.5, Z, 22, y)
    assert np.array_equal(y, expected)
