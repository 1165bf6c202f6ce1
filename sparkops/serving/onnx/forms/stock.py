"""The forms of the ops that stand for Spark ML's feature stages."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparkops import ops
from sparkops.ops.arrays.buffers import raw
from sparkops.ops.expression.numbers import EXACT_DIGITS
from sparkops.ops.stock.common import HOLDS_NULL_VECTOR, OfVectors, way_out
from sparkops.serving.onnx.columns import Column, Entries, Flattened
from sparkops.serving.onnx.forms.context import A_VALUE, Context, refuse_decimals, value_of
from sparkops.serving.onnx.forms.numbers import truncated
from sparkops.serving.onnx.forms.searching import ABSENT, count_at_or_below, places_by_text
from sparkops.serving.onnx.forms.vectors import assemble
from sparkops.serving.onnx.graph import DOUBLE, INT, either, unless, where
from sparkops.serving.onnx.layout import NotInOnnx


def string_indexer(op: ops.StringIndexer, context: Context, x: Flattened) -> Flattened:
    places = places_by_text(op.index(context.source).labels, x.values, context.source)
    invalid = either(places.equals(ABSENT), x.missing if op.handle_invalid == "skip" else x.null)
    if op.handle_invalid != "keep":
        context.refuse(invalid, f"holds null or an unseen value{op.complaint}")
    return Flattened(where(invalid, len(op.labels), places).cast(DOUBLE))


def bucketizer(op: ops.Bucketizer, context: Context, cells: Flattened) -> Flattened:
    x, null, (lower, *_, upper) = cells.doubles, cells.null, op.splits
    if op.handle_invalid == "skip":
        context.refuse(null, f"holds null. {way_out('skip')}")
    if cells.values.dtype == DOUBLE and op.for_negative_zero:
        x = where(x.is_negative_zero(), op.for_negative_zero, x)
    if (lower, upper) != (-math.inf, math.inf):
        context.refuse(unless(null, (x < lower) | (x > upper)), A_VALUE + op.beyond_splits)
    buckets, nan = count_at_or_below(np.array(op.boundaries), x), x.is_nan() if cells.values.dtype == DOUBLE else None
    if op.handle_invalid == "keep":
        buckets = where(nan, op.ids, buckets)
    elif nan is not None:
        context.refuse(unless(null, nan), f"holds NaN. {way_out(op.handle_invalid)}")
    return Flattened(buckets.cast(DOUBLE), None if op.handle_invalid == "skip" else null)


def imputer(op: ops.Imputer, context: Context, x: Flattened) -> Flattened:
    refuse_decimals(context.source, EXACT_DIGITS)
    is_gap = x.missing if op.missing_value is None else either(x.null, x.doubles.equals(op.missing_value))
    values = truncated(x.doubles)[0] if context.source == pa.int64() else x.values
    return Flattened(where(is_gap, value_of(pa.scalar(op.fill(context.source), context.source)), values))


def one_hot_encoder(op: ops.OneHotEncoder, context: Context, cells: Flattened) -> Entries:
    x, graph = cells.doubles, context.graph
    is_known = (x >= 0) & (x < op.num_categories)
    if op.handle_invalid == "error":
        context.refuse(unless(cells.null, ~is_known), A_VALUE + op.complaint)
    if not op.size:
        return Entries(graph.filled(0.0, DOUBLE, 0, graph.rows), None, 0, cells.null)
    ids = where(is_known, x, op.num_categories).cast(INT).with_axis(0)
    is_hot = ids < op.size
    return Entries(is_hot.cast(DOUBLE), where(is_hot, ids, 0), op.size, cells.null, (range(op.size),))


def vector_assembler(op: ops.VectorAssembler, context: Context, *columns: Column) -> Entries:
    if op.handle_invalid == "keep":
        return assemble(op.joining, context, *columns)
    for at, column in enumerate(columns):
        invalid = column.missing if isinstance(column, Flattened) else column.null
        context.refuse(invalid, f"holds null or NaN. {way_out(op.handle_invalid)}", at)
    return assemble(op.joining, context, *(replace(column, null=None) for column in columns))


def fitted_vectors(op: OfVectors, context: Context, vectors: Entries) -> Entries:
    context.refuse(vectors.null, HOLDS_NULL_VECTOR)
    return context.sized(
        replace(vectors, null=None, flags=()), op.size, op.other_size.replace("size {}", "another size")
    )


def vector_scaler(op: ops.VectorScaler, context: Context, vectors: Entries) -> Entries:
    x, factors = fitted_vectors(op, context, vectors), raw(op.factors)
    if len(op.shifts):
        return Entries((x.dense().values - raw(op.shifts)[:, None]) * factors[:, None], None, op.size)
    if not np.isfinite(factors).all():
        raise NotInOnnx("held NaN in fitting, so its zeros depend on whether Spark stores them. Impute it first.")
    return replace(x, values=x.values * x.at_each(factors))


def min_max_scaler(op: ops.MinMaxScaler, context: Context, vectors: Entries) -> Entries:
    x, factors = fitted_vectors(op, context, vectors).dense().values, raw(op.factors)[:, None]
    scaled = (x - raw(op.shifts)[:, None]) * factors + op.lower
    return Entries(where(x.equals(x) & (factors == 0), op.constant, scaled), None, op.size)
