"""Each of the 47 operations on a random dtype, with random attributes and values at the edges."""

import random

import numpy as np

import cubelet as cb
from cubelet.dialects.graph import ELEMENTS
from cubelet.dialects.graph.signatures import REQUIRED, ROUNDING_MODES, SIGNATURES

FLOATS = [0.0, -0.0, 0.5, -0.5, 1.0, 1.5, -2.5, 3.0, 100.25, -300.0, 5e4, 3e9, -1e19, 1e-7]
FLOATS += [np.inf, -np.inf, np.nan]
SUMS = {"matmul", "sum_axis", "mean_axis", "prod_axis"}
"""Their order is open, so their floats are chosen to make them exact."""


def values(rng, element, shape, is_exact=False):
    if element.dtype.is_float:
        choices = [0.0, 0.5, 1.0, -1.0, 2.0] if is_exact else FLOATS
    else:
        least, greatest = element.limits
        near = [least, least + 1, -3, -1, 0, 1, 2, 5, greatest // 2, greatest - 1, greatest]
        choices = [number for number in near if least <= number <= greatest]
    chosen = rng.choices(choices, k=int(np.prod(shape)))
    with np.errstate(over="ignore"):
        return (
            np.array(chosen, object)
            .astype(float if element.dtype.is_float else element.dtype.numpy)
            .astype(element.dtype.numpy)
            .reshape(shape)
        )


class Generator:
    def __init__(self, seed):
        self.rng, self.g, self.inputs = random.Random(seed), cb.Graph(), {}
        with self.g.block("entry"):
            for name in SIGNATURES:
                self.add(name)

    def operand(self, element, shape, is_exact=False):
        self.inputs[name := f"x{len(self.inputs)}"] = element, shape, is_exact
        return self.g.dynamic(name, element.name, shape)

    def attribute(self, name, element):
        rng = self.rng
        if name in ("acc", "to"):
            wider = [
                x for x in ELEMENTS.values() if x.kind == element.kind and x.bits > element.bits
            ]
            floats = [x for x in ELEMENTS.values() if x.dtype.is_float]
            integers = [x for x in ELEMENTS.values() if x.is_integer and not x.is_packed]
            targets = (wider if element.is_integer else integers * (name == "to")) + floats * (
                name == "to"
            )
            return (
                rng.choice(targets).name
                if targets and element.kind in ("int", "uint", "float")
                else None
            )
        choices = {
            "axes": [[0], [-1], [0, 1]],
            "axis": [0, -1],
            "bits": [0, 1, 3, 9, 70],
            "rounding_mode": ROUNDING_MODES,
            **dict.fromkeys(("keepdims", "select_first", "saturate"), (False, True)),
        }
        if name not in choices and rng.random() < 0.5:
            return self.operand(element, ())
        return rng.choice(choices.get(name) or [values(rng, element, ())[()].item()])

    def add(self, name):
        rng, signature = self.rng, SIGNATURES[name]
        element = rng.choice([x for x in ELEMENTS.values() if x.kind in signature.kinds])
        shapes = [(2, 19)] * signature.arity
        if name == "matmul":
            shapes[1] = rng.choice([(19, 1), (19, 3), (2, 19, 3)])
        elif signature.broadcasts:
            shapes[1] = rng.choice([(2, 19), (2, 1), (19,), ()])
        operands = [self.operand(element, shape, name in SUMS) for shape in shapes]
        chosen = [
            key for key, x in signature.defaults.items() if x is REQUIRED or rng.random() < 0.6
        ]
        options = {key: self.attribute(key, element) for key in chosen}
        result = options.get("acc") or options.get("to") or signature.result or element.name
        rank = max(map(len, shapes)) * (name != "is_finite")
        if name.endswith("_axis") and not options.get("keepdims"):
            rank -= len(options.get("axes", "1"))
        out = self.g.volatile(f"{name} of {element} with {options}", result, [None] * rank)
        self.g.op(name, *operands, out=out, **options)


def check(seed, steps=6):
    generator = Generator(seed)
    programs = [generator.g.compile(interpret=each) for each in (True, False)]
    for _ in range(steps):
        inputs = {name: values(generator.rng, *form) for name, form in generator.inputs.items()}
        expected, found = (program.step(**inputs) for program in programs)
        for name, wanted in expected.items():
            assert (found[name].dtype, found[name].shape) == (wanted.dtype, wanted.shape), name
            with np.errstate(invalid="ignore"):
                agrees = (found[name] == wanted) | (found[name] != found[name]) & (wanted != wanted)
            assert agrees.all(), f"{name}: {found[name][~agrees]}, not {wanted[~agrees]}"
    return steps
