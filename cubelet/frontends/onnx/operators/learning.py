"""Classical machine learning, on numbers, and the optimizers of training."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from cubelet.core import dims
from cubelet.core.dims import Dim
from cubelet.core.dtypes import BOOL, F32, F64, I64
from cubelet.dialects.ssa import composites
from cubelet.frontends.onnx.loops import Round, iterate
from cubelet.frontends.onnx.registry import choose, operator
from cubelet.frontends.onnx.tensor import Tensor, arange, compute, constant, full

_ML, _TRAINING = "ai.onnx.ml", "ai.onnx.preview.training"

Ints = tuple[int, ...]


@operator("Binarizer", domain=_ML)
def binarizer(x: Tensor, *, threshold: float) -> Tensor:
    return ((x if x.dtype.is_float else x.cast(F64)) > threshold).cast(x.dtype)


@operator("ArrayFeatureExtractor", domain=_ML)
def feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    return (x if x.rank > 1 else x[None]).take(indices.flatten(), -1)


@operator("TreeEnsemble", domain=_ML)
def tree_ensemble(
    x: Tensor,
    *,
    tree_roots: Ints,
    n_targets: int,
    aggregate_function: int,
    post_transform: int,
    leaf_weights: Tensor,
    leaf_targetids: Ints,
    nodes_featureids: Ints,
    nodes_modes: Tensor,
    nodes_splits: Tensor,
    nodes_missing_value_tracks_true: Ints = (),
    membership_values: Tensor | None = None,
    nodes_hitrates: Tensor | None = None,
    **children: Ints,
) -> Tensor:
    """All samples go down all trees at once. Leaf i is numbered -1 - i."""
    b, modes, rows = x.b, nodes_modes.require("the modes"), arange(x.b, x.shape[0])[:, None]
    if post_transform not in (0, 1, 2):
        raise b.error(f"the post_transform {post_transform} is not supported")
    if_true, if_false = (
        np.where(
            children[f"nodes_{side}leafs"],
            ~(ids := np.array(children[f"nodes_{side}nodeids"])),
            ids,
        )
        for side in ("true", "false")
    )
    members = _member_table(modes, membership_values)

    def descend(depth: Dim, carried: list[Tensor]) -> Round:
        node = (place := carried[0]).max(0)
        value, split = x.gather(rows, node.look_up(nodes_featureids)), nodes_splits.take(node)

        def compare(mode: int) -> Tensor:
            if mode != 6:
                return value.map(("le", "lt", "ge", "gt", "eq", "ne")[mode], split)
            return node.look_up(members).cast(x.dtype).eq(value[..., None]).reduce("or", [-1])

        tests = (node.look_up(modes).eq(int(mode)) & compare(mode) for mode in np.unique(modes))
        holds = reduce(Tensor.__or__, tests)
        if nodes_missing_value_tracks_true:
            holds |= value.map("is_nan") & node.look_up(nodes_missing_value_tracks_true).cast(BOOL)
        place = (place < 0).where(place, holds.where(node.look_up(if_true), node.look_up(if_false)))
        return Round([place], goes_on=(place >= 0).reduce("or", (0, 1)))

    roots = constant(b, tree_roots).broadcast_to((x.shape[0], len(tree_roots)))
    (place,), _ = iterate(b, [roots], descend, len(modes))
    (place < 0).check("a tree has a cycle")
    targets, weights = [rows, (~place).look_up(leaf_targetids)], leaf_weights.take(~place).widen()
    kind = ("add", "add", "min", "max")[aggregate_function]
    scores = full(b, (x.shape[0], n_targets), 0, weights.dtype)
    scores = scores if kind == "add" else scores.scatter(targets, weights, "set")
    scores = scores.scatter(targets, weights, kind)
    scores = scores / len(tree_roots) if aggregate_function == 0 else scores
    if post_transform:
        scores = scores.via(composites.softmax if post_transform == 1 else composites.sigmoid)
    return scores.cast(x.dtype)


def _member_table(modes: Any, listed: Tensor | None) -> Any:
    """For each node a row with the members of its set, which NaN fills up."""
    values = np.zeros(0) if listed is None else listed.require("the members")
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    table = np.full((len(modes), max(map(len, sets))), np.nan)
    for node, members in zip(np.flatnonzero(modes == 6), sets, strict=False):
        table[node, : len(members)] = members
    return table


@operator("TfIdfVectorizer")
def tf_idf(
    x: Tensor,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints,
    weights: tuple[float, ...] = (),
) -> Tensor:
    b, tokens = x.b, (x if x.rank > 1 else x[None]).cast(I64)
    totals = full(b, (max(ngram_indexes) + 1, tokens.shape[0]), 0, F32)
    first = 0
    for length, listed in enumerate(np.split(np.array(pool_int64s), ngram_counts[1:]), 1):
        grams = listed.reshape(-1, length)
        own = slice(first, first := first + len(grams))
        if not len(grams) or not min_gram_length <= length <= max_gram_length:
            continue
        counts = full(b, (len(grams), 1), 0, F32)
        for step in range(1, (max_skip_count if length > 1 else 0) + 2):
            count = dims.maximum(tokens.shape[1] - (length - 1) * step, 0)
            places = (tokens.run(1, i * step, count) for i in range(length))
            matches = (y.eq(constant(b, grams[:, i, None, None])) for i, y in enumerate(places))
            counts += reduce(Tensor.__and__, matches).cast(F32).reduce("add", [2])
        scores = choose("mode", mode, TF=counts, IDF=counts.min(1), TFIDF=counts)
        if weights and mode != "TF":
            scores *= constant(b, np.array(weights[own], np.float32))[:, None]
        totals = totals.scatter([constant(b, ngram_indexes[own])], scores, "add")
    return totals.permute(1, 0) if x.rank > 1 else totals[:, 0]


# Optimizers. Their inputs are all the tensors, then all the gradients, then each kind of state.


def _optimize(
    inputs: tuple[Tensor, ...], states: int, decay: float, step: Callable[..., tuple[Tensor, ...]]
) -> tuple[Tensor, ...]:
    rate, time, *rest = inputs
    count, results = len(rest) // (2 + states), list[tuple[Tensor, ...]]()
    for x, gradient, *state in (rest[i::count] for i in range(count)):
        results.append(
            step(rate.cast(x.dtype), time.cast(x.dtype), x, x * decay + gradient, *state)
        )
    return tuple(y for kind in zip(*results, strict=True) for y in kind)


@operator("Adagrad", domain=_TRAINING)
def adagrad(
    *inputs: Tensor, norm_coefficient: float, decay_factor: float, epsilon: float
) -> tuple[Tensor, ...]:
    def step(rate: Tensor, time: Tensor, x: Tensor, g: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        h += g * g
        return x - rate / (time * decay_factor + 1) * g / (h.map("sqrt") + epsilon), h

    return _optimize(inputs, 1, norm_coefficient, step)


@operator("Momentum", domain=_TRAINING)
def momentum(
    *inputs: Tensor, norm_coefficient: float, alpha: float, beta: float, mode: str
) -> tuple[Tensor, ...]:
    def step(rate: Tensor, time: Tensor, x: Tensor, g: Tensor, v: Tensor) -> tuple[Tensor, ...]:
        v = v * alpha + (time > 0).where(g * beta, g)
        return x - rate * choose("mode", mode, standard=v, nesterov=g + v * alpha), v

    return _optimize(inputs, 1, norm_coefficient, step)


@operator("Adam", domain=_TRAINING)
def adam(
    *inputs: Tensor,
    norm_coefficient: float,
    norm_coefficient_post: float,
    alpha: float,
    beta: float,
    epsilon: float,
) -> tuple[Tensor, ...]:
    def step(
        rate: Tensor, time: Tensor, x: Tensor, g: Tensor, *state: Tensor
    ) -> tuple[Tensor, ...]:
        v, h = state[0] * alpha + g * (1 - alpha), state[1] * beta + g * g * (1 - beta)
        first, second = (1 - compute(x.b, "pow", base, time) for base in (alpha, beta))
        rate = (time > 0).where(rate * second.map("sqrt") / first, rate)
        return (x - rate * (v / (h.map("sqrt") + epsilon))) * (1 - norm_coefficient_post), v, h

    return _optimize(inputs, 2, norm_coefficient, step)
