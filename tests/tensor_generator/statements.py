"""Random statements. Many are not valid for their operands; NumPy weeds those out."""

import numpy as np

from tensor_generator.judging import Statement

DTYPES = ["bool", *(np.dtype(code).name for code in "bBhHiIqQefd")]
OPERATORS = [*"+-*/%<>&|^+-*+", "//", "<=", ">=", "==", "!=", "<<", ">>"]
UNARY = ["negative", "abs", "sign", "floor", "ceil", "trunc", "rint", "sqrt", "square", "invert"]
UNARY += ["isnan", "isinf", "isfinite", "signbit", "logical_not"]
MATH = ["exp", "expm1", "log", "log1p", "log2", "sin", "cos", "tanh", "arctan", "arcsinh", "cbrt"]


class Writer:
    """Writes statements on the variables that a judge has found exact."""

    def __init__(self, random, judge):
        self.random, self.judge = random, judge
        self.used = []

    def statement(self, target):
        self.used = []
        name = self.random.choices(list(KINDS), list(KINDS.values()))[0]
        text, rule = getattr(self, name)()
        writes = name in ("assign", "update")
        return Statement(None if writes else target, text, rule, tuple(self.used))

    def choose(self, *choices):
        return self.random.choice(choices)

    def variable(self, accepts=lambda x: isinstance(x, np.ndarray | np.generic)):
        values, inexact = self.judge.values, self.judge.tolerances
        names = [name for name, x in values.items() if name not in inexact and accepts(x)]
        # Later variables are likelier, which makes chains to fuse.
        self.used.append(name := self.random.choices(names, range(1, len(names) + 1))[0])
        return name, values[name]

    def array(self):
        return self.variable(lambda x: isinstance(x, np.ndarray) and x.ndim)

    def operand(self):
        if self.random.random() < 0.3:
            return self.choose("0", "1", "2", "3", "-1", "0.5", "-0.0", "2.25", "k", "alpha")
        return self.variable()[0]

    def axis(self, x):
        return self.random.randrange(-x.ndim, x.ndim)

    def axes(self, x):
        some = tuple(axis for axis in range(x.ndim) if self.random.random() < 0.5)
        return f"axis={self.choose(None, some, self.axis(x), self.axis(x), -1)}"

    def keep(self):
        return f"keepdims={self.choose(True, False)}"

    def part(self):
        start, stop = (self.choose("", "", "", 1, 2, -1, -2, "k", 9) for _ in range(2))
        step = self.choose("", "", "", "", 2, -1, -2, 3)
        return self.choose(*[f"{start}:{stop}:{step}"] * 4, ":", ":", "0", "-1", "k", "None")

    def indices(self, name, axis):
        source, _ = self.variable(lambda x: getattr(x, "dtype", np.dtype(float)).kind in "iu")
        return f"{source}.astype(int) % max({name}.shape[{axis}], 1) - {self.choose(0, 1)}"

    def key(self, name, x, is_advanced=False):
        parts = [self.part() for _ in range(self.random.randint(1, x.ndim))]
        if is_advanced and self.random.random() < 0.4:
            return f"{self.variable()[0]} > {self.choose(0, 1)}"
        for axis in self.random.sample(range(len(parts)), min(len(parts), self.choose(1, 1, 2))):
            parts[axis] = self.indices(name, axis) if is_advanced else parts[axis]
        return ", ".join(["...", *parts] if self.random.random() < 0.2 else parts)

    def unary(self):
        return f"np.{self.choose(*UNARY)}({self.variable()[0]})", "exact"

    def binary(self):
        operands = self.random.sample([self.variable()[0], f"({self.operand()})"], 2)
        return f" {self.choose(*OPERATORS)} ".join(operands), "exact"

    def choice(self):
        (x, _), y, z = self.variable(), self.operand(), self.operand()
        extreme = f"np.{self.choose('maximum', 'minimum', 'fmax')}({x}, {y})"
        picked = f"np.where({x} > {y}, {x}, {z})"
        # NumPy does not define which of two zeros is the greater.
        return self.choose(f"{extreme} + False", f"np.clip({x}, 1, 3)", picked, picked), "exact"

    def math(self):
        (x, _), function = self.variable(), self.choose(*MATH)
        return self.choose(*[f"np.{function}({x})"] * 4, f"{x} ** {self.choose(2, 3)}"), "math"

    def cast(self):
        return f"{self.variable()[0]}.astype(np.{self.choose(*DTYPES)})", "cast"

    def view(self):
        name, x = self.array()
        return f"{name}[{self.key(name, x)}]", "exact"

    def gather(self):
        name, x = self.array()
        return f"{name}[{self.key(name, x, is_advanced=True)}]", "exact"

    def rearrange(self):
        name, x = self.array()
        axis, order = self.axis(x), self.random.sample(range(x.ndim), x.ndim)
        text = self.choose(
            f"{name}.T",
            f"{name}.transpose({order})",
            f"{name}.copy()",
            f"{name}.flatten()",
            f"{name}.reshape({self.choose('-1', '-1, 2', '2, -1', '-1, 1, 3')}).copy()",
            f"{name}.reshape(-1, {name}.shape[-1]).copy()",
            f"{name}.copy().reshape({name}.shape[::-1])",
            f"np.flip({name}, {axis})",
            f"np.broadcast_to({name}, (2, *{name}.shape))",
            f"np.roll({name}, {self.choose(1, -2, 'k')}, {axis})",
            f"np.repeat({name}, 2, {axis})",
            f"np.tile({name}, 2)",
            f"np.pad({name}, ({self.choose(0, 1, 2)}, 1), {self.choose('constant', 'edge')!r})",
            f"np.diagonal({name}, {self.choose(0, 1, -1)})",
            f"np.triu({name})",
            f"np.lib.stride_tricks.sliding_window_view({name}, 2, {axis})",
        )
        return text, "exact"

    def join(self):
        name, x = self.array()
        parts = [name, *(self.array()[0] for _ in range(self.choose(1, 1, 2)))]
        return (
            f"np.{self.choose('concatenate', 'stack')}([{', '.join(parts)}], {self.axis(x)})",
            "exact",
        )

    def create(self):
        name, _ = self.array()
        dtype = f"dtype=np.{self.choose(*DTYPES[1:])}"
        texts = f"np.zeros({name}.shape, {dtype})", f"np.arange({name}.shape[-1] % 100, {dtype})"
        return self.choose(*texts, f"np.ones_like({name})", "np.array([2, 0, 1])"), "exact"

    def select(self):
        name, x = self.array()
        axis = self.axis(x)
        text = self.choose(
            *[f"{name}.{self.choose('max', 'min')}({self.axes(x)}, {self.keep()}) + False"] * 3,
            f"{name}.{self.choose('any', 'all')}({self.axes(x)})",
            f"{name}.{self.choose('argmax', 'argmin')}({self.choose(axis, None)}, {self.keep()})",
            f"np.sort({name}, {axis}) + False",
            f"np.argsort({name}, {axis}, kind='stable')",
            f"np.maximum.accumulate({name}, {axis}) + False",
        )
        return text, "exact"

    def total(self):
        name, x = self.array()
        total = f"{name}.sum({self.axes(x)}, {self.keep()})"
        return self.choose(
            total, total, total, f"{name}.cumsum({self.axis(x)})"
        ) + " + False", "sum"

    def product(self):
        (x, _), (y, _) = self.array(), self.array()
        text = self.choose(
            f"{x} @ {y}",
            f"{x} @ {y}.swapaxes(-1, -2)",
            f"{x}.swapaxes(-1, -2) @ {y}",
            f"np.einsum('...i,...i->...', {x}, {y})",
            f"np.convolve({x}, {y}, {self.choose('full', 'same', 'valid')!r})",
        )
        return f"({text}) + False", "sum"

    def statistic(self):
        name, x = self.array()
        axes, kept = self.axes(x), f"axis={self.axis(x)}, keepdims=True"
        powers = f"np.exp({name} * 1.0 - {name}.max({kept}))"
        texts = f"{name}.mean({axes})", f"{name}.var({axes})", f"{name} - {name}.mean({kept})"
        return self.choose(*texts, f"(lambda e: e / e.sum({kept}))({powers})"), "statistic"

    def control(self):
        (x, value), (y, _) = self.variable(), self.variable()
        if self.random.random() < 0.5:
            branches = f"lambda: {x} + {x}, lambda: {x} * {x}"
            return f"cb.cond(({y} > 1).any(), {branches})", "exact"
        step = self.choose(
            "s[1] + s[1]", f"s[1] * {x}", *[f"np.flip(s[1]) + {x}"] * bool(value.ndim)
        )
        loop = f"cb.while_loop(lambda s: s[0] < k, lambda s: (s[0] + 1, {step}), (0, {x} + {x}))"
        return f"{loop}[1]", "exact"

    def assign(self):
        name, x = self.array()
        is_advanced = self.random.random() < 0.3
        kinds = "biuf" if x.dtype.kind in "bf" else "biu"
        source, y = self.variable(lambda y: getattr(y, "dtype", np.dtype("S")).kind in kinds)
        # NumPy does not define what an overlapping source gives with an index array.
        if y.ndim:
            source += (
                ".copy()" if is_advanced else self.choose(".copy()", f"[{self.part()}] + False")
            )
        key = self.key(name, x, is_advanced)
        return f"{name}[{key}] = {self.choose(source, source, '1', 'k')}", "exact"

    def update(self):
        name, x = self.array()
        target = f"{name}[{self.choose('...', self.key(name, x))}]"
        source = self.choose(self.operand(), self.operand(), f"{name}[{self.key(name, x)}]")
        text = f"{target} {self.choose('+', '-', '*')}= {source}"
        return self.choose(text, text, text, f"np.add({name}, {source}, out={name})"), "exact"


KINDS = {
    **{"unary": 3, "binary": 9, "choice": 3, "math": 1, "cast": 2, "view": 5, "gather": 2},
    **{"rearrange": 5, "join": 2, "create": 1, "select": 3, "total": 3, "product": 4},
    **{"statistic": 1, "control": 0.5, "assign": 4, "update": 4},
}
