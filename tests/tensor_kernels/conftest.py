import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from cubelet.core import dims, dtypes
from cubelet.core.weights import prepare_weights
from cubelet.dialects import ssa
from cubelet.dialects.expr import GroupOp
from cubelet.dialects.ssa.parameters import parameters_attr
from cubelet.dialects.verify import verify
from cubelet.interpreter import interpret
from cubelet.lowering import pipeline
from cubelet.runtime.loading import load_module


class Program:
    """An `ssa` function, which `body` builds from a builder, the parameters and the weights.

    A parameter is an example array, or a pair of one and its shape with names for symbols.
    """

    def __init__(self, body, *parameters, weights=(), updates=(), **options):
        self.examples = [p[0] if isinstance(p, tuple) else p for p in parameters]
        self.weights = {f"w{i}": weight for i, weight in enumerate(weights)}
        self.options, declared, hints = pipeline.Options(**options), [], {}
        for i, (given, x) in enumerate(zip(parameters, self.examples, strict=True)):
            shape = given[1] if isinstance(given, tuple) else x.shape
            hints |= {n: size for n, size in zip(shape, x.shape, strict=True) if isinstance(n, str)}
            extents = tuple(dims.symbol(n) if isinstance(n, str) else n for n in shape)
            layout = "dense" if x.flags.c_contiguous else "strided"
            spec = ssa.TensorSpec(dtypes.from_numpy(x.dtype), extents)
            declared.append(ssa.Parameter(f"x{i}", spec, layout))
        build = ssa.Builder.for_function("main", declared)
        build.function.hints_attr = parameters_attr(hints)
        loaded = [
            build.weight(name, ssa.TensorSpec(dtypes.from_numpy(w.dtype), w.shape))
            for name, w in self.weights.items()
        ]
        values = body(build, *build.block.args, *loaded)
        values = list(values) if isinstance(values, tuple | list) else [values]
        count = len(values) - len(updates)
        build.ret(values[:count], dict(zip(updates, values[count:], strict=True)))
        verify(module := ModuleOp([build.function]))
        self.module, self.loaded = module, None

    def planned(self):
        """The module just before its groups become kernels."""
        module = self.module.clone()
        for step in pipeline.passes_to(module, "kernel", self.options):
            if step.name == "expr-to-kernel":
                return module
            step.apply(None, module)
            verify(module)

    def groups(self):
        """Those that become kernels."""
        groups = (op for op in self.planned().walk() if isinstance(op, GroupOp))
        return [op for op in groups if not op.ahead and not op.is_scalar]

    def temporaries(self):
        """The shapes of what lies in memory between two kernels."""
        results = (x for group in self.groups() for x in group.results)
        return [ssa.spec_of(x).shape for x in results if isinstance(x.first_use.operation, GroupOp)]

    def __call__(self, *arguments):
        if self.loaded is None:
            self.loaded = load_module(self.planned(), "main", cpu=self.options.cpu)
            self.packed = prepare_weights(self.loaded.entry.weights, self.weights)
        return self.loaded(*(arguments or self.examples), *self.packed)

    def interpret(self, *arguments, module=None):
        module = module or self.module
        function = next(op for op in module.ops if isinstance(op, ssa.FuncOp))
        weights = [self.weights[name] for name in function.weights]
        return interpret(module).call("main", [*(arguments or self.examples), *weights])

    def check(self, *arguments, tolerance=1e-5):
        """Compare the results, and the arguments afterwards, with the interpreter's."""
        arguments = arguments or self.examples
        copies = [x.copy() for x in arguments]
        expected, got = self.interpret(*copies), self(*arguments)
        got = () if got is None else got if isinstance(got, tuple) else (got,)
        for mine, wanted in zip((*got, *arguments), (*expected, *copies), strict=True):
            assert (mine.dtype, mine.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(mine, wanted)
            else:
                wanted = wanted.astype(np.float64)
                span = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                np.testing.assert_allclose(mine.astype(np.float64), wanted, 0, tolerance * span)
        return self


@pytest.fixture
def program():
    return Program


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape, dtype=np.float32: rng.standard_normal(shape).astype(dtype)
