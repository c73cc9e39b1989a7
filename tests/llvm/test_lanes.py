"""Masks in their held form, moves between lanes, tables and constants."""

import numpy as np
import pytest
from llvm.native import Native, array, for_each_cpu, on_each_cpu, random, scalar, vector

# Each lane counts the steps that 3n + 1 takes to reach 1, under a mask that shrinks.
COLLATZ = """
simd.func @k(%x: {A}, %y: {A}) cube_dim [1] {{
  %at = simd.constant 0 : i64
  %zero = simd.constant 0 : {V}
  %one = simd.constant 1 : {V}
  %three = simd.constant 3 : {V}
  %all = simd.constant true : {M}
  %start = simd.load %x[%at] : {A} -> {V}
  %end, %count, %none = scf.while (%n = %start, %steps = %zero, %alive = %all)
      : ({V}, {V}, {M}) -> ({V}, {V}, {M}) {{
    %done = simd.compute eq %n, %one : {V}
    %more = simd.compute not %done : {M}
    %active = simd.compute and %alive, %more : {M}
    %some = simd.mask_test any %active : {M}
    scf.condition(%some) %n, %steps, %active : {V}, {V}, {M}
  }} do {{
  ^body(%m: {V}, %s: {V}, %on: {M}):
    %bit = simd.compute and %m, %one : {V}
    %odd = simd.compute cast %bit : {V} to {M}
    %half = simd.compute shr %m, %one : {V}
    %triple = simd.compute mul %m, %three : {V}
    %up = simd.compute add %triple, %one : {V}
    %next = simd.compute where %odd, %up, %half : {V}
    %step = simd.compute cast %on : {M} to {V}
    %sum = simd.compute add %s, %step : {V}
    scf.yield %next, %sum, %on : {V}, {V}, {M}
  }}
  simd.store %y[%at], %count : {A}, {V}
  simd.return
}}"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


@for_each_cpu
@pytest.mark.parametrize(
    ("dtype", "width"), [(np.int32, 32), (np.int64, 19), (np.int16, 64), (np.int32, 3)]
)
def test_a_mask_carried_around_a_loop(cpu, dtype, width):
    text = COLLATZ.format(A=array(dtype), V=vector(width, dtype), M=vector(width, bool))
    x, y = np.arange(1, width + 1, dtype=dtype), np.zeros(width, dtype)
    Native(text, cpu).launch("k", x, y)
    assert y.tolist() == [collatz(n) for n in range(1, width + 1)]


@for_each_cpu
@pytest.mark.parametrize(("dtype", "width"), [(np.float32, 32), (np.uint8, 45), (np.float64, 7)])
def test_logic_and_tests_of_masks(cpu, dtype, width):
    A, B, V, M = array(dtype), array(bool), vector(width, dtype), vector(width, bool)
    logic = ["and", "or", "xor", "eq", "ne", "lt", "where %r0,"]
    stores = "".join(
        f"""%r{n} = simd.compute {name} %p, %q : {M}
        %at{n} = simd.constant {n * width} : i64
        simd.store %y[%at{n}], %r{n} : {B}, {M}
        """
        for n, name in enumerate(logic)
    )
    native = Native(
        f"""func.func @f(%x: {A}, %mask: {B}, %y: {B}) -> (i1, i1, i1, i1, ui64, i1) {{
          %at = simd.constant 0 : i64
          %limit = simd.constant 50 : {V}
          %v = simd.load %x[%at] : {A} -> {V}
          %p = simd.compute lt %v, %limit : {V}
          %q = simd.load %mask[%at] : {B} -> {M}
          {stores}
          %a = simd.mask_test any %p : {M}
          %b = simd.mask_test all %p : {M}
          %c = simd.mask_test any %r0 : {M}
          %d = simd.mask_test all %r1 : {M}
          %e = simd.mask_bits %r2 : {M}
          %lane = simd.constant {width - 1} : i64
          %f = simd.extract %r2[%lane] : {M} -> i1
          func.return %a, %b, %c, %d, %e, %f : i1, i1, i1, i1, ui64, i1
        }}""",
        cpu,
    )
    rng, last = np.random.default_rng(width), np.arange(width) == width - 1
    for p, q in [rng.random((2, width)) < 0.5, (last, last), (~last, ~last), (last | True, last)]:
        y = np.zeros((len(logic), width), bool)
        _, results = native.call("f", np.where(p, 3, 70).astype(dtype), q, y.reshape(-1))
        expected = [p & q, p | q, p ^ q, p == q, p != q, p < q, np.where(p & q, p, q)]
        np.testing.assert_array_equal(y, expected)
        bits = sum(1 << lane for lane in np.flatnonzero(p ^ q).tolist())
        tests = [p.any(), p.all(), (p & q).any(), (p | q).all(), bits, (p ^ q)[-1]]
        assert results[:6].tolist() == tests


@for_each_cpu
@pytest.mark.parametrize("dtype", [np.float32, np.bool_, np.uint8])
def test_splat_concat_and_shuffle(cpu, dtype):
    A, S = array(dtype), scalar(dtype)
    lanes = [17, 0, -1, 5, 6, 7, 8, 9, 10, 11, 12]
    text = f"""func.func @f(%x: {A}, %y: {A}, %s: {S}, %t: {S}) {{
      %at = simd.constant 0 : i64
      %a = simd.load %x[%at] : {A} -> {vector(5, dtype)}
      %b = simd.splat %s : {S} -> {vector(2, dtype)}
      %c = simd.load %x[%at] : {A} -> {vector(9, dtype)}
      %all = simd.concat %a, %t, %s, %b, %c
          : {vector(5, dtype)}, {S}, {S}, {vector(2, dtype)}, {vector(9, dtype)}
          -> {vector(18, dtype)}
      %picked = simd.shuffle %all {lanes} : {vector(18, dtype)}
      simd.store %y[%at], %picked : {A}, {vector(len(lanes), dtype)}
      func.return
    }}"""
    x, y = random(np.random.default_rng(1), dtype, 9), np.zeros(len(lanes), dtype)
    s, t = dtype(101), dtype(0)
    Native(text, cpu).call("f", x, y, s, t)
    expected = np.concatenate([x[:5], [t, s, s, s], x])[lanes]
    np.testing.assert_array_equal(np.delete(y, 2), np.delete(expected, 2))


@on_each_cpu
@pytest.mark.parametrize(
    ("dtype", "entries"), [(np.float32, 8), (np.float64, 21), (np.uint8, 256), (np.float32, 99)]
)
def test_lookup(cpu, dtype, entries):
    rng = np.random.default_rng(entries)
    table = np.frombuffer(rng.bytes(entries * dtype().itemsize), dtype)
    data = "".join(f"\\{byte:02X}" for byte in table.tobytes())
    A, J = array(dtype), array(np.int64)
    text = f"""func.func @f(%j: {J}, %y: {A}, %k: i32) {{
      %at = simd.constant 0 : i64
      %end = simd.constant 20 : i64
      %i = simd.load %j[%at] : {J} -> vector<20xi64>
      %v = simd.lookup "{data}"[%i] : vector<20xi64> -> {vector(20, dtype)}
      %s = simd.lookup "{data}"[%k] : i32 -> {scalar(dtype)}
      simd.store %y[%at], %v : {A}, {vector(20, dtype)}
      simd.store %y[%end], %s : {A}, {scalar(dtype)}
      func.return
    }}"""
    indices, y = rng.integers(0, entries, 21), np.zeros(21, dtype)
    Native(text, cpu).call("f", indices, y, np.int32(indices[20]))
    assert y.tobytes() == table[indices].tobytes()


def test_constants_keep_their_bits():
    bits = [0x80000000, 0x7F800001, 0xFFC00123, 0x00000001, 0x7F800000, 0x3DCCCCCD]
    A = array(np.float32)
    text = f"""func.func @f(%y: {A}) {{
      %at = simd.constant 0 : i64
      %v = simd.constant [{", ".join(f"0x{word:08X}" for word in bits)}] : vector<6xf32>
      simd.store %y[%at], %v : {A}, vector<6xf32>
      func.return
    }}"""
    y = np.zeros(6, np.uint32)
    Native(text).call("f", y)
    assert y.tolist() == bits
