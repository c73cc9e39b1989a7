"""Every atomic, on global and shared arrays, against its meaning in NumPy."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from llvm.native import Native, array, scalar

from cubelet.core.dtypes import from_numpy
from cubelet.dialects.variable.memory import ATOMICS

MEANINGS = {
    "load": lambda old: old,
    "store": lambda old, value: value,
    "swap": lambda old, value: value,
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "fmin": np.fmin,
    "fmax": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, value: 0 if old >= value else old + 1,
    "dec": lambda old, value: value if old == 0 or old > value else old - 1,
    "compare_and_swap": lambda old, wanted, new: new if old.tobytes() == wanted.tobytes() else old,
}


def kernel(kind, dtype):
    """Updates x[0] in place and x[2] by way of shared memory. The old values go to x[1], x[3]."""
    A, T, count = array(dtype), scalar(dtype), ATOMICS[kind][0]
    S = f"!variable.array<1x{T}, shared>"
    values = f"({', '.join(['%a', '%b'][:count])} : {', '.join([T] * count)})" if count else ""
    return f"""simd.func @{kind}(%x: {A}, %a: {T}, %b: {T}) cube_dim [1] {{
      {" ".join(f"%at{n} = simd.constant {n} : i64" for n in range(4))}
      %old = simd.atomic {kind} %x[%at0] {values} : {A} -> {T}
      simd.store %x[%at1], %old : {A}, {T}
      %s = variable.shared_memory : {S}
      %first = simd.load %x[%at2] : {A} -> {T}
      simd.store %s[%at0], %first : {S}, {T}
      %was = simd.atomic {kind} %s[%at0] {values} : {S} -> {T}
      %last = simd.load %s[%at0] : {S} -> {T}
      simd.store %x[%at2], %last : {A}, {T}
      simd.store %x[%at3], %was : {A}, {T}
      simd.return
    }}"""


@pytest.mark.parametrize(
    "dtype", [np.bool_, np.int8, np.uint16, np.int64, np.float16, ml_dtypes.bfloat16, np.float64]
)
def test_each_atomic(dtype):
    element = from_numpy(dtype)
    kinds = [kind for kind, (_, accepted) in ATOMICS.items() if element.kind in accepted]
    native = Native("".join(kernel(kind, dtype) for kind in kinds))
    numbers = np.array([0.0, -0.0, 1.5, -3, np.nan] if element.is_float else [0, 1, 7, -3])
    samples = numbers.astype(dtype)
    for kind in kinds:
        for old, a in ((old, a) for old in samples for a in samples):
            x = np.full(4, old)
            native.launch(kind, x, a, samples[2])
            new = MEANINGS[kind](old, *[a, samples[2]][: ATOMICS[kind][0]])
            expected = np.array([new, old, new, old], dtype)
            np.testing.assert_array_equal(x.astype(float), expected.astype(float), kind)


@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_no_update_is_lost_between_threads(dtype):
    A, T, cubes = array(dtype), scalar(dtype), 1_000_003
    native = Native(f"""simd.func @k(%x: {A}) cube_dim [1] {{
      %at = simd.constant 0 : i64
      %one = simd.constant 1 : {T}
      %old = simd.atomic add %x[%at] (%one : {T}) : {A} -> {T}
      simd.return
    }}""")
    x = np.zeros(1, dtype)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: native.launch("k", x, count=(cubes, 1, 1)), range(4)))
    assert x[0] == np.array(4 * cubes).astype(dtype)
