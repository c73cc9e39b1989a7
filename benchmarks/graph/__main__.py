"""Times graphs against their peers, side by side.

pip install torch transformers onnx onnxruntime
python -m benchmarks.graph [scalar] [consumers] [matvec] [decoding]
"""

import argparse
import statistics
from functools import cache, partial, reduce
from timeit import Timer

import numpy as np

import cubelet as cb
from benchmarks.graph import decoders
from benchmarks.kernels import machine
from benchmarks.workers import Worker
from cubelet.dialects.graph import ELEMENTS

ROUNDS = 3
MATRIX_BYTES = 1 << 28


def best_times(functions, number):
    """The least time of each function's call, over rounds that take them in turn."""
    rounds = [[Timer(each).timeit(number) / number for each in functions] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0)


def report(name, ours, peer, theirs, unit):
    scale = {"us": 1e6, "ms": 1e3}[unit]
    times = f"{ours * scale:.2f} {unit}; {peer} {theirs * scale:.2f} {unit}"
    print(f"{name}: {times}; {theirs / ours:.2f}x", flush=True)


def scalar():
    """Ten nodes of arithmetic on two f32 scalars."""
    import onnxruntime
    from onnx import TensorProto, helper

    steps = [
        *(("add", "x", "y"), ("mul", "t0", "x"), ("sub", "t1", "y"), ("abs", "t2")),
        *(("max", "t3", "x"), ("div", "t4", "y"), ("neg", "t5"), ("add", "t6", "t0")),
        *(("relu", "t7"), ("mul", "t8", "t1")),
    ]
    g = cb.Graph()
    g.dynamic("x", "f32")
    g.dynamic("y", "f32")
    g.volatile("t9", "f32")
    with g.block("entry"):
        for number, (name, *inputs) in enumerate(steps):
            g.op(name, *inputs, out=g.assign(f"t{number}", "f32") if number < 9 else "t9")
    program = g.compile()

    nodes = [
        helper.make_node(name.capitalize(), inputs, [f"t{number}"])
        for number, (name, *inputs) in enumerate(steps)
    ]
    x, y, out = (helper.make_tensor_value_info(n, TensorProto.FLOAT, []) for n in ("x", "y", "t9"))
    graph, opsets = helper.make_graph(nodes, "scalar", [x, y], [out]), [helper.make_opsetid("", 17)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {"x": np.array(1.5, np.float32), "y": np.array(-2.25, np.float32)}

    calls = [lambda: program.step(x=1.5, y=-2.25)["t9"], lambda: session.run(None, feed)[0]]
    assert calls[0]() == calls[1]()
    ours, theirs = best_times(calls, 10_000)
    report("a step of ten scalar nodes", ours, "ONNX Runtime", theirs, "us")


def consumers():
    """Two consumers, each a recurrence that one thread must run, and the same as branches."""

    def build(as_consumers):
        g = cb.Graph()
        g.constant("w", "f32", (64, 64), init=0.01)
        states = [g.volatile(name, "f32", 64, init=1.0) for name in ("a", "b")]
        for state in states:
            with g.block(f"advance_{state.name}"), g.loop("i", 0, 2000):
                g.op("tanh", g.op("dot", "w", state), out=state)
        with g.block("entry"):
            if as_consumers:
                g.yield_(*states)
                g.await_(*states)
            else:
                g.branch("advance_a")
                g.branch("advance_b")
        return g.compile()

    together, in_turn = build(True), build(False)
    assert np.array_equal(together.step()["b"], in_turn.step()["b"])
    ours, theirs = best_times([together.step, in_turn.step], 50)
    report("two consumers", ours, "as two branches", theirs, "ms")


@cache
def readers():
    """Calls that only read as many bytes, far beyond the caches, from a few arrays side by side."""
    words = np.ones(MATRIX_BYTES // 4, np.int32)
    greatest = cb.jit(lambda *parts: reduce(np.bitwise_or, parts).max())
    return [partial(greatest, *np.split(words, count)) for count in (1, 4, 8)]


def matvec(width=8192):
    """A vector in f32 times a matrix of each dtype, both ways round."""
    for name in ("f32", "bf16", "i8", "i4"):
        element = ELEMENTS[name]
        block = np.random.default_rng(0).integers(-8, 8, (64, width)).astype(element.dtype.numpy)
        w = np.tile(block, (repeats := MATRIX_BYTES * 8 // element.bits // block.size, 1))
        w.flags.writeable = False
        for form, axis in (("w @ x", 1), ("x @ w", 0)):
            g, x = cb.Graph(), np.ones(w.shape[axis], np.float32)
            with g.block("entry"):
                wide = g.op("cast", g.constant("w", name, w.shape), to="f32")
                factors = g.dynamic("x", "f32", len(x)), wide
                g.op("dot", *factors[:: -1 if axis else 1], out=g.volatile("y", "f32", None))
            step, sums = partial(g.compile({"w": w}).step, x=x), block.astype(float).sum(axis)
            assert np.array_equal(step()["y"], np.tile(sums, repeats) if axis else sums * repeats)
            seconds, *reading = best_times([step, *readers()], 4)
            rate = (
                f"{MATRIX_BYTES / seconds / 1e9:.1f} GB/s, {w.size / seconds / 1e9:.1f} G weights/s"
            )
            report(f"{form} in {name} ({rate})", seconds, "only reading", min(reading), "ms")


def decoding():
    """The mean time of 64 greedy tokens of distilgpt2, with a cache, after a short prompt."""
    workers = {name: Worker() for name in decoders.SYSTEMS}
    try:
        sizes = {name: worker.call(decoders.load, name) for name, worker in workers.items()}
        rounds = [
            {name: x.call(decoders.decode) for name, x in workers.items()} for _ in range(ROUNDS)
        ]
    finally:
        for worker in workers.values():
            worker.close()
    assert all(each["f32"][1] == each["transformers"][1] for each in rounds)
    times = {name: statistics.median(each[name][0] for each in rounds) for name in workers}
    time_of_byte = min(best_times(readers(), 8)) / MATRIX_BYTES
    for name in ("f32", "int8"):
        title = f"a token with {name} weights"
        report(title, times[name], "transformers in f32", times["transformers"], "ms")
        report(title, times[name], "only reading them", sizes[name] * time_of_byte, "ms")


def main():
    benchmarks = {each.__name__: each for each in (scalar, consumers, matvec, decoding)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(benchmarks)}")
    names = parser.parse_args().names or benchmarks
    if unknown := set(names) - benchmarks.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    print(machine.describe())
    for name in names:
        benchmarks[name]()


if __name__ == "__main__":
    main()
