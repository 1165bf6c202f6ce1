"""The forms of the linear and tree models. ONNX's own operators for those compute in float32."""

import math
import sys

import numpy as np

from sparkops import ops
from sparkops.ops.predictors.forest import Forest
from sparkops.ops.predictors.scores import Scoring
from sparkops.serving.onnx.columns import Column, Entries, Flattened
from sparkops.serving.onnx.forms.context import Context
from sparkops.serving.onnx.forms.labels import as_ids
from sparkops.serving.onnx.forms.searching import places_among
from sparkops.serving.onnx.forms.stock import fitted_vectors
from sparkops.serving.onnx.graph import DOUBLE, INT, Tensor, joined, where


def _as_result(op: Scoring, scores: Tensor) -> Column:
    """`scores` has the rows along its second axis."""
    if op.result == "number":
        return Flattened(scores.take(0))
    return (
        Entries(joined([-scores, scores]), None, 2) if op.result == "margin" else Entries(scores, None, op.num_scores)
    )


def linear(op: ops.Linear, context: Context, vectors: Entries) -> Column:
    x = fitted_vectors(op, context, vectors)
    weights = context.graph.tensor(x.at_each(op.matrix))
    values = where(weights.equals(0), 0.0, x.values) if op.is_sparse else x.values
    return _as_result(op, (values * weights).sum_in_order(1) + np.array(op.intercepts)[:, None])


def _used_features(forest: Forest, x: Entries) -> Tensor:
    """Flat: each row's value of the first, then of the next."""
    if x.indices is None:
        return x.values.take(forest.used).reshape(-1)
    graph = x.graph
    # One that no split reads has the place -1, which is a spare line at the end.
    places = places_among(forest.used, x.indices) * graph.rows + graph.range(graph.rows)
    return graph.filled(0.0, DOUBLE, graph.rows * (len(forest.used) + 1)).put(places.reshape(-1), x.values.reshape(-1))


def trees(op: ops.Trees, context: Context, vectors: Entries) -> Column:
    forest, graph = op.forest, context.graph
    values = _used_features(forest, fitted_vectors(op, context, vectors))
    ids, is_id = as_ids(Flattened(values), forest.num_categories)
    nodes = graph.filled(0, INT, graph.rows) + forest.roots[:, None]

    def at(table: np.ndarray | Tensor, places: Tensor) -> Tensor:
        """GatherElements is over twice as fast as Gather."""
        return graph.tensor(table).apply("GatherElements", places)

    rows, nodes = (nodes * 0 + graph.range(graph.rows)).reshape(-1), nodes.reshape(-1)
    for _ in range(forest.depth):
        places = at(forest.columns, nodes) * graph.rows + rows
        goes_first = at(values, places) <= at(forest.thresholds, nodes)
        if forest.num_categories:
            codes = at(where(is_id, ids, forest.num_categories), places)
            goes_first |= at(forest.members, at(forest.member_starts, nodes) + codes)
        nodes = at(forest.children, nodes + nodes + goes_first.cast(INT))
    leaves = at(forest.leaves, nodes)
    sums = [at(own, leaves).reshape(len(forest.roots), graph.rows).sum_in_order().with_axis(0) for own in op.by_leaf.T]
    return _as_result(op, (joined(sums) + 0.0) / op.divisor)


def probabilities(op: ops.Probabilities, context: Context, vectors: Entries) -> Entries:
    scores = fitted_vectors(op, context, vectors).dense().values
    if op.link == "logistic":
        first = 1 / ((scores.first(1) * -op.factor).apply("Exp") + 1)
        return Entries(joined([first, 1 - first]), None, 2)
    if op.link == "share":
        return Entries(scores / scores.sum_in_order(), None, op.size)
    least, is_infinite = -sys.float_info.max, scores.equals(math.inf)
    most = where(scores > least, scores, least).apply("ReduceMax", context.graph.tensor([0], INT))
    powers, is_first = (scores - most).apply("Exp"), is_infinite & is_infinite.cast(INT).running_sum().equals(1)
    return Entries(where(is_infinite.count() > 0, is_first.cast(DOUBLE), powers / powers.sum_in_order()), None, op.size)


def predicted_class(op: ops.PredictedClass, context: Context, vectors: Entries) -> Flattened:
    scores = fitted_vectors(op, context, vectors).dense().values
    if op.cutoff is not None:
        return Flattened((scores.take(1) > op.cutoff).cast(DOUBLE))
    scores = scores / np.array(op.thresholds)[:, None] if op.thresholds else scores
    best = where(scores.is_nan(), -math.inf, scores).apply("ArgMax", dtype=INT, axis=0, keepdims=0)
    return Flattened(where(None if op.thresholds else scores.take(0).is_nan(), 0, best).cast(DOUBLE))
