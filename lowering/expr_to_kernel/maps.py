"""Stages that compute each element on its own."""

from collections.abc import Sequence
from functools import partial

from xdsl.ir import SSAValue

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.dialects.expr import node_of
from cubelet.dialects.ssa import spec_of
from cubelet.lowering.expr_to_kernel.emitter import Span
from cubelet.lowering.expr_to_kernel.frame import UNCACHED_BYTES, Frame
from cubelet.lowering.expr_to_kernel.stages import Stage, Store
from cubelet.passes.expr.terms import Term, Terms, stride_of, walk

_MAX_PIECES = 8


def emit_map(frame: Frame, stage: Stage, terms: Terms) -> None:
    *outer, last = frame.kept_spans(stage)
    with frame.emit.nest(outer, None, stage.roots):
        _emit_run(frame, last, stage.vector, stage.stores, terms, _MAX_PIECES)


def _emit_run(
    frame: Frame, span: Span, vector: str | None, stores: Sequence[Store], terms: Terms, pieces: int
) -> None:
    """The innermost loop, cut where a pad or a join changes sides, so that no piece has to ask."""
    emit, roots = frame.emit, [store.value for store in stores]
    choice = next((term for term in walk(roots) if _edges(term, span.name)), None)
    if choice is None or pieces < 2:
        if span.name == vector:
            _emit_vectors(frame, span, stores)
        else:
            with emit.nest([span], vector, roots):
                frame.store_all(stores)
        return
    edges = _edges(choice, span.name)
    low, high = span.start, span.stop
    for place, stride in edges.items():
        at_zero = dims.substitute(place, {span.name: 0})
        if stride > 0:
            low = dims.maximum(low, -at_zero)
        else:
            high = dims.minimum(high, at_zero + 1)
    low = dims.minimum(low, span.stop)
    high = dims.maximum(high, low)
    rest = tuple(place for place in choice.places if place not in edges)
    inside = (
        terms.make("choose", choice.dtype, None, choice.operands, rest)
        if rest
        else choice.operands[0]
    )
    parts = [
        (span.start, low, choice.operands[1]),
        (low, high, inside),
        (high, span.stop, choice.operands[1]),
    ]
    parts = [part for part in parts if part[0] != part[1]]
    for start, stop, chosen in parts:
        rewrite = terms.rewriter({}, {choice: chosen}.get)
        simpler = [Store(target, rewrite(value)) for target, value in stores]
        # A short edge costs less one element at a time than as a masked vector.
        along = None if dims.at_most(stop - start, 4) and not frame.overwrites else vector
        with emit.scope():
            _emit_run(
                frame, Span(span.name, start, stop), along, simpler, terms, pieces // len(parts)
            )


def _emit_vectors(frame: Frame, span: Span, stores: Sequence[Store]) -> None:
    emit, name = frame.emit, span.name
    streamed = [store.target for store in stores if _is_streamed(frame, store.target, name)]
    shift = (
        dims.substitute(streamed[0].places[0], {name: span.start}) % emit.lanes if streamed else 0
    )

    def body(is_in_step: SSAValue) -> None:
        frame.prefetch(name)
        values = [emit.term(store.value) for store in stores]
        for (target, _), value in zip(stores, values, strict=True):
            if target not in streamed or target.places != streamed[0].places:
                emit.store(target, value)
                continue
            size = emit.dim(spec_of(target.data).size * target.dtype.size)
            is_large = emit.compute("ge", size, emit.constant(UNCACHED_BYTES))
            emit.either(
                emit.compute("and", is_in_step, is_large),
                partial(emit.store, target, value, streaming=True),
                partial(emit.store, target, value),
            )

    emit.hoist(store.value for store in stores)
    frame.sweep(span, body, shift)


def _is_streamed(frame: Frame, target: Term, axis: str) -> bool:
    """Whether the tensor may be so large that it is better written past the caches."""
    node = node_of(target.data)
    is_whole = frame.emit.lanes * target.dtype.size >= 64 and stride_of(target.places[0], axis) == 1
    return (
        is_whole
        and not frame.overwrites
        and node is not None
        and node.metadata["place"] == "memory"
        and frame.may_be_uncached(target)
    )


def _edges(term: Term, axis: str) -> dict[Dim, int]:
    """The conditions of a choice that rise or fall by 1 along an axis."""
    if term.kind != "choose" or term.needs:
        return {}
    strides = {place: stride_of(place, axis) for place in term.places}
    return {
        place: stride
        for place, stride in strides.items()
        if isinstance(stride, int) and abs(stride) == 1
    }
