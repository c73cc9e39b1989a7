"""Seeded graphs with every kind of node. Their arithmetic is exact, so all bits must agree."""

import random

import numpy as np

import cubelet as cb
from cubelet.dialects.graph import ELEMENTS, Access
from cubelet.frontends.graph.builder import Variable

INTEGERS = ["i32", "i32", "i64", "i8", "u16", "i4", "u2"]
WIDTH = 3
MEMBERS = 3


class Party:
    """The variables that `entry`, a consumer or the nodes beside those may use."""

    def __init__(self, reads, writes):
        self.reads, self.writes = set(reads), set(writes)


class Generator:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.g = g = cb.Graph()
        self.dtype = dtype = rng.choice([*INTEGERS, "f32", "f16"])
        self.is_float = dtype[0] == "f"
        self.blocks, self.indices, self.depth = 0, [], 0
        self.weights = {
            f"w.{n}": values(np.random.default_rng([seed, n]), dtype, WIDTH) for n in range(MEMBERS)
        }
        one = 1 if self.is_float else ELEMENTS[dtype].limits[1]

        g.dynamic("x", dtype, WIDTH)
        g.dynamic("rows", dtype, ("B", WIDTH))
        g.dynamic("p", "bool")
        g.dynamic("q", "u8")
        g.dynamic("n", "i32")
        g.constant("w", dtype, WIDTH, pattern="w.{i}")
        for name in "abc":
            g.volatile(name, dtype, WIDTH, init=rng.choice([None, one]))
        for name in "uv":
            g.volatile(name, dtype, (None, WIDTH))
        g.volatile("grid", dtype, (None, None, WIDTH))
        g.volatile("grown", dtype, (None, None))
        g.volatile("count", "i32")
        g.persistent("s", "i32")
        g.persistent("t", "i32", init=rng.randrange(2))
        g.persistent("P", dtype, WIDTH, init=rng.choice([None, one]))
        g.persistent(
            "L",
            dtype,
            WIDTH,
            table=["i"],
            init=rng.choice([None, one]),
            fixed=rng.choice([{}, {}, {"i": 5}]),
        )
        fixed = rng.choice([{}, {}, {"i": 4}, {"j": 6}])
        g.persistent("K", dtype, WIDTH, table=["i", "j"], init=rng.choice([None, one]), fixed=fixed)
        table = rng.choice([[], ["i"]])
        self.grown_prefix = len(table)
        g.persistent(
            "M",
            dtype,
            (1, 2),
            table=table,
            auto_dim=["r", "k"],
            init=one,
            fixed=rng.choice([{}, {"r": 4}]),
        )
        self.inputs = ["x", "rows", "p", "q", "n"]
        self.values = [*"abcuv", "grid", "grown", "count", "tmp"]
        self.state = [*"stPLKM"]
        everything = [*self.inputs, *self.values, *self.state]
        self.party = self.entry = Party(everything, [*self.values, *self.state, "x"])

        with g.block("entry"):
            g.assign("tmp", dtype, WIDTH)
            self.nodes(rng.randint(3, 7))
            if rng.random() < 0.4:
                if rng.random() < 0.25:
                    with g.loop("round", 0, 2):
                        self.handover()
                else:
                    self.handover()
                self.nodes(rng.randint(0, 3))

    def pick(self, names, among):
        """One of the names that the party may use. With none, the node is left out."""
        return self.rng.choice([name for name in names if name in among])

    def source(self, names=("x", "a", "b", "c", "tmp")):
        if "x" in names and self.rng.random() < 0.15:
            return subscripted("w", [self.index(MEMBERS)])
        return self.pick(names, self.party.reads)

    def target(self, names=("a", "b", "c", "tmp", "x")):
        return self.pick(names, self.party.writes)

    def index(self, limit=4):
        counters = [name for name in "st" if name in self.party.reads]
        return self.rng.choice([self.rng.randrange(limit), 0, *self.indices * 2, *counters])

    def slice(self):
        start = self.rng.choice([None, None, None, 0, self.index(2)])
        end = self.rng.choice([None, None, None, -1, 3, self.index()])
        return slice(None if isinstance(start, int) and isinstance(end, int) else start, end)

    def nodes(self, count):
        kinds = [self.arithmetic] * 3 + [self.read] * 4 + [self.write] * 4 + [self.count] * 2
        kinds += [self.on_rows] * 2 + [self.reset, self.transfer, self.fence, self.grow]
        kinds += [self.branch, self.loop] * (2 - self.depth)
        for _ in range(count):
            try:
                self.rng.choice(kinds)()
            except IndexError:
                continue

    def arithmetic(self):
        names = ["add", "sub", "max", "min"] + (
            [] if self.is_float else ["mul", "xor", "div", "rem"]
        )
        self.g.op(self.rng.choice(names), self.source(), self.source(), out=self.target())

    def on_rows(self):
        g, rows, choice = self.g, self.source(["rows", "u", "v"]), self.rng.randrange(5)
        if choice == 0:
            g.op("min_axis" if self.is_float else "sum_axis", rows, axes=0, out=self.target())
        elif choice == 1:
            g.op("add", rows, self.source(), out=self.target("uv"))
        elif choice == 2:
            g.op("concat", rows, self.source(["rows"]), axis=0, out=self.target("uv"))
        elif choice == 3:
            g.op("sub", rows, self.source(["rows", "u", "v"]), out=self.target("uv"))
        else:
            g.transfer(rows, self.target("uv"))

    def read(self):
        name = self.pick("PLLKKKs", self.party.reads)
        if name in "Ps":
            return self.g.cache_read(name, self.target() if name == "P" else self.target(["count"]))
        subscripts = [self.rng.choice([self.index, self.slice])() for _ in range(1 + (name == "K"))]
        rank = sum(isinstance(each, slice) for each in subscripts)
        out = self.target(*[[], ["uv"], [["grid"]]][rank])
        self.g.cache_read(subscripted(name, subscripts), out)

    def write(self):
        name = self.pick("PLLKK", self.party.writes)
        subscripts = [self.index() for _ in range("PLK".index(name))]
        self.g.cache_write(self.source(), subscripted(name, subscripts) if subscripts else name)

    def grow(self):
        g, out, prefix = self.g, self.target(["grown"]), [self.index(2)][: self.grown_prefix]
        axes = [self.rng.choice([self.index, self.index, self.slice])() for _ in range(2)]
        g.cache_read(subscripted(self.pick("M", self.party.reads), prefix + axes), out)
        if "M" in self.party.writes and not any(isinstance(each, slice) for each in axes):
            g.op("add", out, 1, out=out)
            g.cache_write(out, subscripted("M", prefix))

    def count(self):
        change = self.rng.choice([self.g.cache_increment] * 4 + [self.g.cache_decrement])
        change(self.target("st"), self.rng.choice([1, 1, 2]))

    def reset(self):
        name = self.target(self.state)
        rank = {"L": 1, "K": 2, "M": self.grown_prefix}.get(name, 0)
        prefix = [self.index() for _ in range(self.rng.randint(0, rank))]
        self.g.cache_reset(subscripted(name, prefix) if prefix else name)

    def transfer(self):
        self.g.transfer(self.source(), self.target())

    def fence(self):
        if self.rng.random() < 0.5:
            return self.g.barrier()
        operands = [(self.source(), self.target()) for _ in range(2)]
        self.g.transfer(*operands[0], label="first")
        self.g.dep("first", "second")
        self.g.transfer(*operands[1], label="second")

    def nested(self, count):
        self.depth += 1
        self.nodes(count)
        if self.rng.random() < 0.15:
            self.g.return_()
        self.depth -= 1

    def block(self):
        self.blocks += 1
        with self.g.block(name := f"block{self.blocks}"):
            self.nested(self.rng.randint(0, 3))
        return name

    def branch(self):
        if self.rng.random() < 0.2:
            return self.g.branch(self.block())
        self.g.branch(self.source(["p", "q", "count"]), self.block(), self.block())

    def loop(self):
        end = self.rng.choice([2, 3, "B", self.source(["n"]), self.source(["t"])])
        with self.g.loop(f"i{self.depth}", self.rng.choice([0, 0, 1]), end) as index:
            self.indices.append(index)
            self.nested(self.rng.randint(1, 3))
            self.indices.pop()

    def handover(self):
        """Each variable that is handed over has one writer, or none."""
        g, rng = self.g, self.rng
        yielded = [name for name in self.inputs + self.values if rng.random() < 0.6]
        count = rng.randint(1, 3)
        owners = {name: rng.randint(0, count) for name in yielded + self.state}
        private = self.entry.writes - owners.keys()
        for number in range(count):
            owned = {name for name, owner in owners.items() if owner == number} & self.entry.writes
            self.party = Party(self.entry.reads, owned | private)
            with g.block(f"consumer{number}"):
                g.await_(*yielded)
                self.nodes(rng.randint(1, 4))
                g.yield_(*yielded)
        taken = {name for name, owner in owners.items() if owner < count}
        self.party = Party(self.entry.reads - taken, self.entry.writes - taken - set(yielded))
        g.yield_(*yielded)
        self.nodes(rng.randint(0, 3))
        g.await_(*yielded)
        self.party = self.entry


def subscripted(name, subscripts):
    return Variable(Access(name))[tuple(subscripts)]


def values(rng, dtype, shape):
    element = ELEMENTS[dtype]
    least, greatest = (-4, 4) if element.dtype.is_float else element.limits
    return rng.integers(max(least, -9), min(greatest, 9), shape, endpoint=True).astype(
        element.dtype.numpy
    )


def inputs_of(rng, dtype):
    return {
        "x": values(rng, dtype, WIDTH),
        "rows": values(rng, dtype, (rng.choice([0, 1, 2, 2, 2]), WIDTH)),
        "p": bool(rng.integers(2)),
        "q": int(rng.integers(2)),
        "n": int(rng.integers(-1, 5)),
    }


def outcome(program, inputs):
    try:
        return program.step(**inputs)
    except cb.KernelError as error:
        return type(error), error.message if isinstance(error, IndexError) else None


def check(seed, steps=6):
    """Gives how many steps succeeded. A step that fails must fail alike, and change nothing."""
    generator, rng, successes = Generator(seed), np.random.default_rng(seed), 0
    programs = [generator.g.compile(generator.weights, interpret=each) for each in (True, False)]
    for step in range(steps):
        inputs, before = inputs_of(rng, generator.dtype), programs[0].state()
        expected, found = (outcome(program, inputs) for program in programs)
        np.testing.assert_equal(found, expected, f"the outputs of step {step}", strict=True)
        successes += isinstance(expected, dict)
        state = programs[0].state() if isinstance(expected, dict) else before
        np.testing.assert_equal(
            programs[1].state(), state, f"the state after step {step}", strict=True
        )
    return successes
