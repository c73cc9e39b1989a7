"""Random Python functions, compared between Python itself and the kernel front end.

A long run: python tests/kernel_frontend/random_functions.py SEED COUNT
"""

import linecache
import random
import sys

import numpy as np

NAMES = ("a", "b", "c", "d")
UNITS = 6


class Writer:
    """Values are small whole numbers, so that they are equal in whatever type they are held."""

    def __init__(self, seed):
        self.random, self.helpers = random.Random(seed), []

    def choose(self, *makers):
        return self.random.choice(makers)()

    def name(self):
        return self.random.choice(NAMES)

    def number(self, depth=2):
        if depth == 0:
            return self.choose(self.name, self.name, lambda: str(self.random.randrange(5)))

        def part():
            return self.number(depth - 1)

        return self.choose(
            part,
            lambda: "i",
            lambda: f"x[int({part()}) % len(x)]",
            lambda: f"y[int({part()}) % len(y)]",
            lambda: f"(({part()} * {part()} {self.random.choice('+-')} {part()}) % 11)",
            lambda: f"({part()} if {self.test(depth - 1)} else {part()})",
            lambda: f"({part()} {self.random.choice(['and', 'or'])} {part()})",
            lambda: f"{self.random.choice(['min', 'max'])}({part()}, {part()})",
            lambda: f"pair[int({part()}) % 2]",
            lambda: (
                f"{self.random.choice(self.helpers)}(i, x, y, {part()})" if self.helpers else "1"
            ),
        )

    def test(self, depth=1):
        def part():
            return self.number(depth)

        return self.choose(
            part,
            lambda: f"{part()} {self.random.choice(['<', '==', '!=', '>='])} {part()}",
            lambda: f"{part()} <= {part()} < {part()}",
            lambda: f"(not {part()} or {part()} > 3)",
            lambda: f"({self.name()} := {part()}) > 2",
        )

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(depth, in_loop)
        if self.random.random() < 0.25:
            exits = ["break", "continue"] * 2 if in_loop else []
            lines.append(self.random.choice([*exits, f"return {self.number(1)}"]))
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop):
        simple = [
            lambda: [f"{self.name()} = {self.number()}"],
            lambda: [f"{(name := self.name())} += {self.number(1)}", f"{name} %= 13"],
            lambda: [f"{self.name()}, {self.name()} = {self.name()}, {self.name()}"],
            lambda: [f"pair = pair[1], {self.number(1)}"],
        ]
        if depth == 0:
            return self.choose(*simple)

        def compound(head, is_loop, before=()):
            lines = [*before, head, *self.block(depth - 1, in_loop or is_loop)]
            if self.random.random() < 0.4:
                lines += ["else:", *self.block(depth - 1, in_loop)]
            return lines

        fuel = f"fuel{depth}"
        return self.choose(
            *simple,
            lambda: compound(f"if {self.test()}:", False),
            lambda: compound(f"if {self.test()}:", False),
            lambda: compound(f"for {self.name()} in range(int({self.number(1)}) % 4):", True),
            lambda: compound(f"for {self.name()} in ({self.number(1)}, {self.name()}):", True),
            lambda: compound(
                f"while ({fuel} := {fuel} - 1) and {self.test()}:", True, [f"{fuel} = 4"]
            ),
        )

    def function(self, name, depth):
        lines = [f"def {name}(i, x, y, a):", "    b, c, d, pair = 1, i, 2.0, (0, a)"]
        for _ in range(3):
            lines += (f"    {line}" for line in self.statement(depth, False))
        lines.append("    return (a + 2 * b + 3 * c + 5 * d + 7 * pair[0]) % 97")
        self.helpers.append(name)
        return lines


def check(seed, modes=(True,)):
    from kernel_frontend.oracle import check_against_python

    writer = Writer(seed)
    lines = [*writer.function("helper", 1), *writer.function("main", 3)]
    lines += ["def entry(i, x, y, out):", "    out[i] = main(i, x, y, 3)"]
    text, file, scope = "\n".join(lines), f"<function {seed}>", {}
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), scope)
    x, y = np.random.default_rng(seed).integers(7, size=(2, 5))
    try:
        arguments = x.astype(np.int32), y.astype(np.float32), np.zeros(UNITS)
        check_against_python(scope["entry"], UNITS, *arguments, modes=modes)
    except Exception as error:
        error.add_note(f"Seed {seed}:\n{text}")
        raise


if __name__ == "__main__":
    sys.path.insert(0, f"{sys.path[0]}/..")
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        check(seed, modes=(True, False))
    print(f"{count} functions agree")
