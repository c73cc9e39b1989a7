"""Each way of running a load, store, gather or scatter, against NumPy's indexing."""

import numpy as np
import pytest
from llvm.native import (
    Native,
    array,
    fenced,
    for_each_cpu,
    lowered,
    on_each_cpu,
    random,
    scalar,
    vector,
)

from cubelet.core.target import find_target
from cubelet.lowering.llvm import emitter, machine

SHAPES = [
    (np.float32, 32),
    (np.int32, 13),
    (np.float64, 16),
    (np.uint8, 64),
    (np.float16, 7),
    (np.bool_, 24),
    (np.int64, 1),
    (np.uint16, 130),
]
on_each_shape = pytest.mark.parametrize(("dtype", "width"), SHAPES)


def kernel(name, dtype, width, body, index=np.int32):
    """A kernel of x, y, a mask and indices, which are loaded as %m and %j."""
    types = {
        "A": array(dtype),
        "S": f"!variable.array<{width}x{scalar(dtype)}, shared>",
        "V": vector(width, dtype),
        "M": vector(width, bool),
        "J": vector(width, index),
    }
    return f"""
    simd.func @{name}(%x: {array(dtype)}, %y: {array(dtype)}, %mask: {array(bool)},
                      %indices: {array(index)}) cube_dim [1] {{
      %zero = simd.constant 0 : i64
      %two = simd.constant 2 : i64
      %m = simd.load %mask[%zero] : {array(bool)} -> {types["M"]}
      %j = simd.load %indices[%zero] : {array(index)} -> {types["J"]}
      {body.format(**types)}
      simd.return
    }}"""


MASKED_COPY = """
    %v = simd.load %x[%zero] : {A} -> {V} if %m : {M}
    simd.store %y[%zero], %v : {A}, {V} if %m : {M}"""
GATHER = """
    %v = simd.gather %x[%two + %j] : {A}, {J} -> {V}
    simd.store %y[%zero], %v : {A}, {V}"""
SCATTER = """
    %v = simd.load %x[%zero] : {A} -> {V}
    simd.scatter %y[%two + %j], %v : {A}, {J}, {V}"""
MASKED_GATHER = GATHER.replace("-> {V}", "-> {V} if %m : {M}")
MASKED_SCATTER = SCATTER + " if %m : {M}"
PERMUTE = """
    %v = simd.load %x[%zero] : {A} -> {V}
    %w = simd.permute %v[%j] : {V}, {J} -> {V}
    simd.store %y[%zero], %w : {A}, {V}"""


def masks_of(rng, width):
    lanes = np.arange(width)
    return [lanes >= 0, lanes < 0, lanes < width // 2, lanes % 2 == 1, rng.random(width) < 0.5]


def up_to_last_active(values, mask):
    return fenced(values[: max(np.flatnonzero(mask), default=-1) + 1])


def check_masked_copy(native, name, rng, dtype, mask):
    width = len(mask)
    x, y = (up_to_last_active(random(rng, dtype, width), mask) for _ in range(2))
    expected = np.where(mask[: len(x)], x, y)
    native.launch(name, x, y, mask, np.zeros(width, np.int32))
    np.testing.assert_array_equal(y, expected)


@for_each_cpu
@on_each_shape
def test_inactive_lanes_touch_no_memory(cpu, dtype, width):
    rng = np.random.default_rng(width)
    masks = masks_of(rng, width)
    text = kernel("dynamic", dtype, width, MASKED_COPY)
    for number, mask in enumerate(masks):
        constant = f"%c = simd.constant {str(mask.tolist()).lower()} : {{M}}"
        text += kernel(
            f"constant{number}", dtype, width, constant + MASKED_COPY.replace("%m", "%c")
        )
    native = Native(text, cpu)
    for number, mask in enumerate(masks):
        check_masked_copy(native, "dynamic", rng, dtype, mask)
        check_masked_copy(native, f"constant{number}", rng, dtype, mask)


@on_each_cpu
def test_the_widest_vectors(cpu):
    rng = np.random.default_rng(0)
    native = Native(kernel("k", np.uint8, 4096, MASKED_COPY), cpu)
    for mask in masks_of(rng, 4096):
        check_masked_copy(native, "k", rng, np.uint8, mask)


@for_each_cpu
@on_each_shape
def test_gather_and_scatter(cpu, dtype, width):
    rng, index = np.random.default_rng(width), np.int64 if width in (13, 16, 7) else np.int32
    bodies = {"g": GATHER, "s": SCATTER, "mg": MASKED_GATHER, "ms": MASKED_SCATTER}
    native = Native("".join(kernel(k, dtype, width, v, index) for k, v in bodies.items()), cpu)
    for mask in masks_of(rng, width):
        x, indices = random(rng, dtype, width + 2), rng.integers(-2, width, width).astype(index)
        indices[~mask] = np.iinfo(index).min // 16
        for prefix in ["m", ""] if mask.all() else ["m"]:
            y = np.zeros(width + 2, dtype)
            native.launch(prefix + "g", x, y, mask, indices)
            np.testing.assert_array_equal(y[:width][mask], x[indices[mask] + 2])

            expected = y.copy()
            for lane in np.flatnonzero(mask):  # Of the lanes with one index, the highest wins.
                expected[indices[lane] + 2] = x[lane]
            native.launch(prefix + "s", x, y, mask, indices)
            np.testing.assert_array_equal(y, expected)


@on_each_cpu
@pytest.mark.parametrize(("dtype", "width"), [*SHAPES, (np.float32, 8), (np.float64, 5)])
def test_permute(cpu, dtype, width):
    rng = np.random.default_rng(width)
    x, y = random(rng, dtype, width), np.zeros(width, dtype)
    lanes = rng.integers(0, width, width).astype(np.int32)
    lanes[1::5] = -(1 << 30)
    Native(kernel("k", dtype, width, PERMUTE), cpu).launch("k", x, y, lanes >= 0, lanes)
    np.testing.assert_array_equal(y[lanes >= 0], x[lanes[lanes >= 0]])


@on_each_cpu
def test_a_nearby_store_leaves_the_next_shared_array_alone(cpu):
    body = """
        %a = variable.shared_memory : {S}
        %b = variable.shared_memory : {S}
        %v = simd.load %x[%zero] : {A} -> {V}
        simd.store %a[%zero], %v : {S}, {V}
        simd.store %b[%zero], %v : {S}, {V}
        %twice = simd.compute add %v, %v : {V}
        simd.store %a[%two] nearby, %twice : {S}, {V} if %m : {M}
        %p = simd.load %a[%zero] : {S} -> {V}
        %q = simd.load %b[%zero] : {S} -> {V}
        %r = simd.compute sub %p, %q : {V}
        simd.store %y[%zero], %r : {A}, {V}"""
    x, y, mask = np.arange(16, dtype=np.int32), np.zeros(16, np.int32), np.arange(16) % 7 == 0
    mask[14] = False
    Native(kernel("k", np.int32, 16, body), cpu).launch("k", x, y, mask, x)
    expected = x.copy()
    expected[2:][mask[:14]] = 2 * x[mask]
    np.testing.assert_array_equal(y, expected - x)


def test_any_nonzero_byte_is_true():
    body = MASKED_COPY.replace(" if %m : {M}", "")
    x, y = np.array([0, 1, 2, 128], np.uint8), np.zeros(4, np.uint8)
    Native(kernel("k", bool, 4, body)).launch("k", x, y, x, np.zeros(4, np.int32))
    assert y.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("cpu", ["x86-64-v4", "neoverse-n1"])
@pytest.mark.parametrize(("dtype", "width"), SHAPES[:6])
def test_other_cpus_need_no_run_time_library(cpu, dtype, width):
    bodies = [MASKED_COPY, MASKED_GATHER, MASKED_SCATTER, PERMUTE]
    text = "".join(kernel(f"k{n}", dtype, width, body) for n, body in enumerate(bodies))
    target = find_target(cpu)
    assembly = machine.compile_assembly(
        emitter.emit_module(lowered(text, cpu), target).text, target
    )
    called = {
        line.split()[1] for line in assembly.splitlines() if line.split()[:1] in (["callq"], ["bl"])
    }
    assert all(name.startswith("copy_lanes.") for name in called)
    assert ("zmm" if cpu == "x86-64-v4" else ".16b") in assembly or width < 32
