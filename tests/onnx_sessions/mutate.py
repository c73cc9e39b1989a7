"""Damages small models at random. Each mutant must run, or get a `cubelet.Error`.

cd tests && python -m onnx_sessions.mutate --seed 0 --count 5000 [--compile]
"""

import argparse
import random
import sys
import traceback
from collections import Counter
from functools import cache

import numpy as np
from onnx import ModelProto
from onnx_sessions.samples import encoder, model_of, noise

import cubelet as cb
from cubelet.onnx import Session

_NUMBERS = (-(1 << 31), -2, -1, 0, 1, 2, 3, 5, 7, 9, 16, 100, (1 << 31) - 1)
_VISION = """g (float[n, 2, 6, 6] x) => (float[n, 3] y, int64[n, 1] best) {
    a = Conv <pads = [1, 1, 1, 1], strides = [1, 1], group = 1> (x, filter)
    b = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a)
    c = Flatten <axis = 1> (b)
    y = Gemm <transB = 1, alpha = 0.5> (c, w)
    best = ArgMax <axis = 1> (y)
}"""
# The loop has two limits, so that one mutation cannot make it endless.
_CONTROL = """g (float[n, 4] x, bool c) => (float[n, 4] y) {
    count = Constant <value = int64 {3}> ()
    y = Loop (count, c, x) <body = step (int64 i, bool go, float[n, 4] v) => (again, w) {
        limit = Constant <value = int64 {5}> ()
        again = Less(i, limit)
        w = If (go) <
            then_branch = yes () => (p) { p = Relu(v) },
            else_branch = no () => (q) { q = Neg(v) }
        >
    }>
}"""


@cache
def _samples():
    vision = model_of(_VISION, filter=noise(2, 2, 3, 3), w=noise(3, 18))
    samples = [
        (encoder(layers=1, width=4)[0], {"ids": np.array([[1, 2, 3]])}),
        (vision, {"x": noise(1, 2, 6, 6)}),
        (model_of(_CONTROL), {"x": noise(2, 4), "c": np.array(True)}),
    ]
    return [(model.SerializeToString(), feeds) for model, feeds in samples]


def _fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from _fields(inner)


def _mutate_field(data, rng):
    fields = list(_fields(model := ModelProto.FromString(data)))
    message, field = rng.choice(fields)
    value = getattr(message, field.name)
    if field.is_repeated and (field.message_type or rng.random() < 0.4):
        value.append(rng.choice(value)) if rng.random() < 0.5 else value.remove(rng.choice(value))
    elif field.message_type or field.enum_type or (not field.is_repeated and rng.random() < 0.2):
        message.ClearField(field.name)
    else:
        alike = [
            getattr(m, f.name) for m, f in fields if f.type == field.type and not f.is_repeated
        ]
        new = rng.choice(alike if field.type in (field.TYPE_STRING, field.TYPE_BYTES) else _NUMBERS)
        if field.is_repeated:
            value[rng.randrange(len(value))] = new
        else:
            setattr(message, field.name, new)
    return model.SerializeToString()


def _mutate_byte(data, rng):
    at = rng.randrange(len(data))
    new = rng.choice([data[at] ^ 1 << rng.randrange(8), rng.randrange(256)])
    return data[:at] + bytes([new]) + data[at + 1 :]


def outcome(seed, interpret=True):
    data, feeds = (rng := random.Random(seed)).choice(_samples())
    mutant = rng.choice([_mutate_field, _mutate_byte])(data, rng)
    try:
        Session(mutant, interpret=interpret).run(None, feeds)
    except (cb.Error, MemoryError):
        return "refused"
    return "ran"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--compile", action="store_true", help="compile instead of interpreting")
    options, counts = parser.parse_args(), Counter()
    for seed in range(options.seed, options.seed + options.count):
        try:
            counts[outcome(seed, not options.compile)] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            print(f"seed {seed}: {place.filename}:{place.lineno}: {error!r}", flush=True)
            counts["crashed"] += 1
    print(dict(counts))
    return int("crashed" in counts)


if __name__ == "__main__":
    sys.exit(main())
