"""Weights from mappings and files, whole and damaged."""

import json
import mmap
import random
import struct

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import cubelet as cb

WEIGHTS = {
    "matrix": np.arange(6, dtype=np.float32).reshape(2, 3),
    "half": np.array([1.5, -2], ml_dtypes.bfloat16),
    "nibbles": np.array([-8, 7, 3], np.int8),
    "layer.0.gain": np.array(3, np.int64),
    "layer.1.gain": np.array(5, np.int64),
}
EXPECTED = {"m": WEIGHTS["matrix"], "half": WEIGHTS["half"], "n": WEIGHTS["nibbles"]}
EXPECTED["gain"] = np.int64(15)
FORMATS = ["safetensors", "npz", "compressed.npz", "oinf"]


def graph():
    g = cb.Graph()
    g.volatile("m", "f32", ("R", "C"), ref="matrix")
    g.volatile("half", "bf16", "R")
    nibbles, gains = (
        g.constant("nibbles", "i4", "C"),
        g.constant("g", "i64", pattern="layer.{l}.gain"),
    )
    n, gain = g.volatile("n", "i4", "C"), g.volatile("gain", "i64", init=1)
    with g.block("entry"):
        g.transfer(nibbles, n)
        with g.loop("l", 0, "R") as layer:
            g.op("mul", gain, gains[layer], out=gain)
    return g


def padded(data):
    return data + bytes(-len(data) % 8)


def text(name):
    return padded(struct.pack("<I", len(name)) + name.encode())


def oinf(sizes=(), metadata=(), tensors=(), version=1):
    """Entries are (name, number); (name, type, bytes); and (name, type, shape, bytes or None)."""

    def parts(start):
        tables, data = (
            [b"".join(text(name) + struct.pack("<Q", n) for name, n in sizes), b"", b""],
            b"",
        )
        for name, tag, value in metadata:
            tables[1] += text(name) + struct.pack("<IIQQ", tag, 0, len(value), start + len(data))
            data += padded(value)
        for name, tag, shape, value in tensors:
            place = (0, 0) if value is None else (len(value), start + len(data))
            fields = tag, len(shape), value is not None, *shape, *place
            tables[2] += text(name) + struct.pack(f"<III{len(shape)}QQQ", *fields)
            data += padded(value or b"")
        return [*map(padded, tables), data]

    offsets = 72 + np.cumsum([0, *map(len, parts(0))])
    counts = len(sizes), len(metadata), len(tensors)
    header = struct.pack("<5s6I5Q", b"OINF", version, 0, *counts, 0, *offsets)
    return padded(header) + b"".join(parts(offsets[3]))


OINF = oinf(
    [("R", 2)],
    [("mode", 14, text("ceil")), ("layer.0.gain", 4, struct.pack("<q", 3))],
    [
        ("matrix", 10, (2, 3), WEIGHTS["matrix"].tobytes()),
        ("half", 16, (2,), WEIGHTS["half"].tobytes()),
        ("nibbles", 18, (3,), bytes([0x78, 0x03])),
        ("layer.1.gain", 4, (), struct.pack("<q", 5)),
        ("ternary", 24, (4,), b"\0"),
        ("gain", 4, (), None),
    ],
)


def write(folder, kind):
    path = folder / f"poids d'été.{kind}"
    if kind == "safetensors":
        save_file(WEIGHTS, path)
    elif kind == "oinf":
        path.write_bytes(OINF)
    else:
        save = np.savez if kind == "npz" else np.savez_compressed
        save(path, **WEIGHTS | {"matrix": np.asfortranarray(WEIGHTS["matrix"])})
    return path


@pytest.mark.parametrize("kind", ["mapping", *FORMATS])
def test_every_format_gives_the_same_weights(tmp_path, kind, interpret):
    weights = WEIGHTS if kind == "mapping" else write(tmp_path, kind)
    program = graph().compile(weights, interpret=interpret)
    assert program.sizes == {"R": 2, "C": 3}
    np.testing.assert_equal(program.step(), EXPECTED, strict=True)


@pytest.mark.parametrize("kind", ["safetensors", "oinf"])
def test_compiled_code_reads_the_mapped_file(tmp_path, kind):
    for array in graph().compile(write(tmp_path, kind))._code.compiled(is_traced=False).weights:
        while isinstance(array, np.ndarray) and array.base is not None:
            array = array.base
        is_packed_here = kind == "safetensors" and isinstance(array, np.ndarray) and array.size == 2
        assert is_packed_here or isinstance(array.obj, mmap.mmap)


def test_neither_the_given_arrays_nor_the_results_reach_the_weights(interpret):
    weights = {name: array.copy() for name, array in WEIGHTS.items()}
    program = graph().compile(weights, interpret=interpret)
    weights["matrix"][:] = program.step()["m"][:] = -1
    np.testing.assert_equal(program.step(), EXPECTED, strict=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"matrix": None, "matrics": 0}, "no 'matrix'; did you mean 'matrics'"),
        ({"nibbles": None}, "the weights have no 'nibbles'"),
        ({"layer.1.gain": None}, "the weights have no 'layer.1.gain'"),
        ({"layer.0.gain": None, "layer.1.gain": None}, "the weights have no 'layer.{l}.gain'"),
        ({"matrix": np.ones((2, 3))}, "'matrix' must hold float32, not float64"),
        ({"matrix": np.ones(6, np.float32)}, r"'matrix' must have the shape .*, not \[6\]"),
        ({"nibbles": np.int8([1, 2])}, r"'nibbles' must have the shape \[3\], not \[2\]"),
        ({"nibbles": np.int8([1, 2, 8])}, "holds i4, so its values lie in -8 to 7"),
    ],
)
def test_names_dtypes_and_shapes_are_checked(changes, message):
    weights = {name: x for name, x in (WEIGHTS | changes).items() if x is not None}
    with pytest.raises(cb.CompileError, match=message) as caught:
        graph().compile(weights)
    assert caught.value.location.file == __file__


def test_a_subscript_that_varies_chooses_a_member(interpret):
    g = cb.Graph()
    turn, y = g.persistent("turn", "i32"), g.volatile("y", "i4", 3)
    family = g.constant("w", "i4", 3, pattern="{j}/{i}", indices=("i", "j"))
    with g.block("entry"):
        g.transfer(family[turn, 7], y)
        g.cache_increment(turn, 2)
    program = g.compile({"7/0": [1, 2, 3], "7/2": [-4, -5, -6]}, interpret=interpret)
    assert [program.step()["y"].tolist() for _ in range(2)] == [[1, 2, 3], [-4, -5, -6]]
    with pytest.raises(IndexError, match=r"'w' has no member \[4, 7\]"):
        program.step()


def test_an_attribute_can_name_metadata(tmp_path):
    g = cb.Graph()
    with g.block("entry"):
        mode, y = cb.Graph().dynamic("mode", "bool"), g.volatile("y", "i8")
        g.op("cast", g.dynamic("x", "f32"), to="i8", rounding_mode=mode, out=y)
    assert g.compile(write(tmp_path, "oinf"), interpret=True).step(x=1.25) == {"y": 2}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_that_is_cut_anywhere_is_refused(tmp_path, kind):
    data, g = (path := write(tmp_path, kind)).read_bytes(), graph()
    for length in range(0, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(cb.Error, match=r"cannot read the weights in .*poids d'été"):
            g.compile(path)


def safetensors(**entries):
    header = json.dumps(
        {
            name: dict(zip(("dtype", "shape", "data_offsets"), x, strict=True))
            for name, x in entries.items()
        }
    )
    return struct.pack("<Q", len(header)) + header.encode() + bytes(8)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (safetensors(a=("F32", [3], [0, 8])), "'a' has 8 bytes, but its type needs 12"),
        (safetensors(a=("F32", [-2], [0, 8])), "'a' has no valid shape and offsets"),
        (safetensors(a=("F32", [2], [0, 8]), b=("F32", [1], [4, 8])), "its tensors overlap"),
        (b"version https://git-lfs.github.com/spec/v1\n", "it is not in the safetensors format"),
        (oinf(version=2), "it has version 2 of the format, but only 1 can be read"),
        (oinf([("R", 1), ("R", 2)]), "it has 'R' twice"),
        (oinf(tensors=[("a", 26, (), b"\0")]), "'a' has the unknown type 26"),
        (oinf(tensors=[("a", 18, (5,), b"\0\0")]), "'a' has 2 bytes, but its type needs 3"),
        (oinf(tensors=[("matrix", 24, (2, 3), b"\0\0")]), "'matrix' must hold f32, not t2"),
        (oinf(tensors=[("matrix", 10, (2, 3), None)]), "the weight 'matrix' has no data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_inconsistent_file_is_refused(tmp_path, data, message):
    (path := tmp_path / "weights").write_bytes(data)
    with pytest.raises(cb.Error, match=message):
        graph().compile(path)


def test_a_changed_byte_in_an_npz_file_is_noticed(tmp_path):
    data, half = (path := write(tmp_path, "npz")).read_bytes(), WEIGHTS["half"].tobytes()
    path.write_bytes(data.replace(half, half[::-1]))
    with pytest.raises(cb.Error, match="half"):
        graph().compile(path)


@pytest.mark.parametrize(("kind", "count"), [("oinf", 1000), ("safetensors", 200), ("npz", 200)])
def test_a_mutated_file_loads_or_is_refused(tmp_path, kind, count):
    original, g, rng, loaded = write(tmp_path, kind).read_bytes(), graph(), random.Random(0), 0
    for number in range(count):
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            place, width = rng.randrange(len(data)), rng.choice([1, 1, 4, 8])
            value = rng.choice(
                [0, 1, -1, rng.randrange(32), rng.getrandbits(64), 1 << 8 * width - 1]
            )
            data[place : place + width] = (value % 256**width).to_bytes(width, "little")
        (path := tmp_path / f"{number}.{kind}").write_bytes(data[: len(original)])
        try:
            assert g.compile(path, interpret=True).step().keys() == EXPECTED.keys()
            loaded += 1
        except cb.Error as error:
            assert "weight" in error.message or "size" in error.message
    assert 0 < loaded < count
