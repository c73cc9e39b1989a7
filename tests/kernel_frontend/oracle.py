"""Plain Python as the oracle: a kernel means what the same function means on NumPy's scalars."""

import copy

import numpy as np

import cubelet as cb


def launch_each(function, count, *arguments, **options):
    """Run `function(i, *arguments)` as a kernel, for i below `count`."""

    @cb.kernel(**options)
    def each(*arguments):
        if count > cb.ABSOLUTE_POS:
            function(cb.ABSOLUTE_POS, *arguments)

    each[-(-count // 8), 8](*arguments)


def check_against_python(function, count, *arguments, rtol=0.0, modes=(False, True)):
    """Compare all arrays after a loop in Python, a compiled launch and an interpreted one."""
    expected = copy.deepcopy(arguments)
    with np.errstate(all="ignore"):
        for i in range(count):
            function(i, *expected)
    for interpret in modes:
        found = copy.deepcopy(arguments)
        launch_each(function, count, *found, interpret=interpret)
        for ours, theirs in zip(found, expected, strict=True):
            if rtol and isinstance(ours, np.ndarray):
                np.testing.assert_allclose(ours, theirs, rtol=rtol)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=f"interpret={interpret}")


def types_of(function, *arguments, **options):
    """The types of the values that `function(*arguments)` returns in a kernel."""
    from cubelet.frontends.kernel.registry import implements

    seen = []

    def note(values): ...

    implements(note)(lambda emitter, values: seen.append([emitter.type_of(v) for v in values]))

    @cb.kernel(**options)
    def probe(*arguments):
        note(function(*arguments))

    probe.module_for((1, 1, 1), *arguments)
    return [str(type) for type in seen[-1]]
