"""The forms that give ids, and those that look them up."""

import functools
import math
import operator
from dataclasses import replace

import numpy as np

from sparkops import ops
from sparkops.ops import limits
from sparkops.ops.arrays.buffers import nulls, wrap
from sparkops.ops.cross import TOO_MANY
from sparkops.ops.fold import NoFold
from sparkops.ops.label_encode import UNSEEN
from sparkops.ops.types import element
from sparkops.serving.onnx.columns import Column, Flattened, Lists, as_cells, marks
from sparkops.serving.onnx.forms.context import A_VALUE, Context, as_constant, refuse_decimals
from sparkops.serving.onnx.forms.hashing import text_of, with_lengths, xxhash64
from sparkops.serving.onnx.forms.searching import ABSENT, places_among, places_by_text
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, Tensor, either, unless, where

_MOST_IN_TABLE = 2**16
"""So many combinations of ids are hashed beforehand."""


def hash_bucket(op: ops.HashBucket, context: Context, x: Flattened) -> Flattened:
    return Flattened(xxhash64(text_of(x.values, context.source)) % op.num_buckets, x.null)


def _crossed(context: Context, parts: list[Flattened], count: int, first: int = 0) -> Flattened:
    types, null = [element(source.type) for source in context.sources], either(*(part.null for part in parts))
    sizes = [part.ids or 0 for part in parts]
    if all(part.values.dtype == INT for part in parts) and 0 < math.prod(sizes) <= _MOST_IN_TABLE:
        table = ops.Cross(count).apply(*map(wrap, np.indices(sizes).reshape(len(sizes), -1)))
        places = parts[0].values
        for part, size in zip(parts[1:], sizes[1:], strict=True):
            places = places * size + part.values
        return Flattened(context.graph.take(as_constant(table), where(null, 0, places)), null)
    texts = [text_of(part.values, types[at], at) for at, part in enumerate(parts, first)]
    return Flattened(xxhash64(with_lengths(texts)) % count, null)


def cross(op: ops.Cross, context: Context, *columns: Column) -> Flattened:
    parts = list(map(as_cells, columns))
    if not any(part.axes for part in parts):
        return _crossed(context, parts, op.num_buckets)
    null, rows = either(*(part.null_cells for part in parts)), [part.merged() for part in parts]
    sizes = where(null, 0.0, functools.reduce(operator.mul, (own.lengths.cast(DOUBLE) for own in rows)))
    context.refuse(sizes > limits.CROSS, TOO_MANY.format("too many"))
    product = Lists(sizes.cast(INT) + context.graph.checked, null)
    remaining, chosen = product.positions(), []
    for part, own in zip(parts[::-1], rows[::-1], strict=True):  # The last column changes fastest.
        lengths = product.spread(own.lengths)
        chosen.append(replace(part, axes=()).take(product.spread(own.starts) + remaining % lengths))
        remaining = remaining / lengths
    return replace(_crossed(context, chosen[::-1], op.num_buckets), axes=(product,))


def vocabulary(op: ops.Vocabulary, context: Context, x: Flattened) -> Flattened:
    places = places_by_text(op.labels, x.values, context.source)
    buckets = op.num_oov_buckets
    unseen = 1 if buckets == 1 else xxhash64(text_of(x.values, context.source)) % buckets + 1
    return Flattened(where(x.null, 0, where(places.equals(ABSENT), unseen, places + op.first_label_id)))


def label_encode(op: ops.LabelEncode, context: Context, x: Flattened) -> Flattened:
    refuse_decimals(context.source)
    sought = x.values.with_one_zero() if x.values.dtype == DOUBLE else x.values
    places = places_among(as_constant(op.labels_as(context.source)), sought)
    if op.handle_invalid != "error":
        return Flattened(places, either(x.null, places.equals(ABSENT)))
    context.refuse(unless(x.null, places.equals(ABSENT)), A_VALUE + UNSEEN)
    return Flattened(places, x.null)


def as_ids(x: Flattened, count: int) -> tuple[Tensor, Tensor]:
    """The values as ids below the count, or else 0, and which of them are such ids."""
    numbers = x.values
    is_id = unless(x.null, (numbers >= 0) & (numbers < count))
    ids = where(is_id, numbers, 0).cast(INT)
    return ids, is_id & ids.cast(DOUBLE).equals(numbers) if numbers.dtype == DOUBLE else is_id


def lookup(op: ops.Lookup, context: Context, x: Flattened) -> Flattened:
    ids, is_id = as_ids(x, len(op.table))
    context.refuse(unless(x.null, ~is_id), A_VALUE + op.complaint)
    table = op.table if len(op.table) else op.table.take([None])
    null = context.graph.take(nulls(table), ids) if table.null_count else None
    return Flattened(context.graph.take(as_constant(table), ids), either(x.null, null))


def table_index(op: ops.TableIndex, context: Context, ids: Flattened, folds: Flattened | None = None) -> Flattened:
    places = ids.values
    if folds:
        blocks = where(folds.null, 0, folds.values + 1)
        places = places + (ids.merged().spread(blocks) if ids.axes else blocks) * op.num_ids
    if op.num_classes == 1:
        return Flattened(places, None, ids.axes)
    by_class = places.with_axis(1) * op.num_classes + np.arange(op.num_classes)
    return Flattened(
        by_class.reshape(-1), None, (*ids.axes, Lists(context.graph.filled(op.num_classes, INT, places.length)))
    )


def fold(op: ops.Fold, context: Context, label: Flattened, *keys: Flattened) -> Flattened:
    folds = _crossed(context, list(keys), op.num_folds, 1)
    return Flattened(where(folds.null, 0, folds.values), label.missing)


def no_fold(op: NoFold, context: Context, label: Flattened | None = None) -> Flattened:
    graph = context.graph
    if label and op.absent_key:
        context.refuse(~marks(label.missing, label.values), op.complaint)
    return Flattened(graph.filled(0, INT, graph.rows), graph.filled(True, BOOL, graph.rows))
