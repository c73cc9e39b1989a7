"""One pass that simplifies quaternions, and one that turns them into arithmetic."""

from functools import partial, reduce

from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import dce

from cubelet.extend import CompileError, Patterns, arithmetic_ahead_of, source_of
from cubelet_quat.dialect import ConjOp, MakeOp, MulOp, PartsOp, RotateOp

SIMPLIFY = Patterns()


@SIMPLIFY.rule(MakeOp)
def make_from_own_parts(op, builder):
    """make(parts(q)) -> q"""
    source = op.parts[0].owner
    if isinstance(source, PartsOp) and tuple(source.parts) == tuple(op.parts):
        return [source.source]


@SIMPLIFY.rule(ConjOp)
def conjugate_twice(op, builder):
    """conj(conj(q)) -> q"""
    if isinstance(inner := op.source.owner, ConjOp):
        return [inner.source]


class SimplifyPass(ModulePass):
    """Removes pairs of ops that undo each other."""

    name = "quat-simplify"

    def apply(self, ctx, op):
        SIMPLIFY.apply(op)
        dce(op)


LOWER = Patterns()


def parts_of(quaternion, user):
    """Rules run in program order and give `quat.make` ops, so each operand is one by now."""
    if not isinstance(quaternion.owner, MakeOp):
        raise CompileError("a quaternion cannot cross a call, a branch or a loop", source_of(user))
    return tuple(quaternion.owner.parts)


def cross(compute, a, b):
    return [
        compute("sub", compute("mul", a[i], b[j]), compute("mul", a[j], b[i]))
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]


@LOWER.rule(PartsOp)
def lower_parts(op, builder):
    return parts_of(op.source, op)


@LOWER.rule(ConjOp)
def lower_conj(op, builder):
    compute, (w, *v) = arithmetic_ahead_of(op).compute, parts_of(op.source, op)
    return [builder.value(MakeOp, [w, *(compute("neg", x) for x in v)], op.result.type)]


@LOWER.rule(MulOp)
def lower_mul(op, builder):
    """(s, a)(t, b) = (s t - a . b, s b + t a + a x b)"""
    compute = arithmetic_ahead_of(op).compute
    add, mul = partial(compute, "add"), partial(compute, "mul")
    (s, *a), (t, *b) = parts_of(op.left, op), parts_of(op.right, op)
    w = compute("sub", mul(s, t), reduce(add, map(mul, a, b)))
    v = [add(add(mul(s, b[i]), mul(t, a[i])), c) for i, c in enumerate(cross(compute, a, b))]
    return [builder.value(MakeOp, [w, *v], op.result.type)]


@LOWER.rule(RotateOp)
def lower_rotate(op, builder):
    """v + w t + u x t, where t = 2 u x v: half the work of two products."""
    compute = arithmetic_ahead_of(op).compute
    add, mul = partial(compute, "add"), partial(compute, "mul")
    (w, *u), v = parts_of(op.rotation, op), op.vector
    t = [add(c, c) for c in cross(compute, u, v)]
    return [add(add(v[i], mul(w, t[i])), c) for i, c in enumerate(cross(compute, u, t))]


class LowerPass(ModulePass):
    """Turns quaternions into the arithmetic of the level that they stand in."""

    name = "quat-lower"

    def apply(self, ctx, op):
        LOWER.apply(op)
        dce(op)
