"""The forms that turn each number into another."""

import math

import numpy as np
import pyarrow as pa

from sparkops import ops
from sparkops.ops.bucketize import HOLDS_NAN
from sparkops.ops.cast import FLOAT32_MAX
from sparkops.ops.expression.numbers import EXACT_DIGITS
from sparkops.ops.quantile_rank import LEAST_TAIL, lower_probit, normal_knots
from sparkops.ops.types import is_number
from sparkops.serving.onnx.columns import Flattened
from sparkops.serving.onnx.forms.context import A_VALUE, Context, held_as, refuse_decimals, value_of
from sparkops.serving.onnx.forms.searching import count_at_or_below
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, TEXT, Mask, Tensor, either, unless, where
from sparkops.serving.onnx.layout import NotInOnnx

NO_TEXT = (
    "would be read from text, or written as text though it is no integer or boolean, which ONNX does otherwise. "
    "Convert it before the model."
)


def bucketize(op: ops.Bucketize, context: Context, x: Flattened) -> Flattened:
    refuse_decimals(context.source, EXACT_DIGITS)
    buckets = count_at_or_below(np.array(op.cuts(context.source), x.values.dtype), x.values)
    nan, null = unless(x.null, x.values.is_nan()) if x.values.dtype == DOUBLE else None, None
    for marked, handling in ((nan, op.handle_invalid), (x.null, op.handle_null)):
        if handling == "error":
            context.refuse(marked, HOLDS_NAN)
        elif handling == "keep":
            buckets = where(marked, op.extra_bucket, buckets)
        else:
            null = either(null, marked)
    return Flattened(buckets, null)


def as_float32(x: Tensor) -> Tensor:
    return x.cast(np.float32).cast(DOUBLE)


def truncated(x: Tensor) -> tuple[Tensor, Tensor]:
    """Doubles as int64, clamped, and where that changed them. NaN gives 0."""
    above, below = x >= 2.0**63, x < -(2.0**63)
    whole = where(above | below | x.is_nan(), 0.0, x).cast(INT)
    return where(above, 2**63 - 1, where(below, -(2**63), whole)), above | below


def cast_values(op: ops.Cast, x: Tensor, source: pa.DataType) -> tuple[Tensor, Mask]:
    """The results, and which of them are invalid."""
    if op.to == "string" and (pa.types.is_integer(source) or source == pa.bool_()):
        return where(x, "true", x.graph.tensor("false")) if x.dtype == BOOL else x.cast(TEXT), None
    if op.to == "string" or not (is_number(source) or source == pa.bool_()):
        raise NotInOnnx(NO_TEXT)
    if op.to not in ("float64", "bool"):
        refuse_decimals(source)
    unreadable, clamped = x.is_nan() if x.dtype == DOUBLE and "float" not in op.to else None, None
    if op.to == "bool":
        result = x if x.dtype == BOOL else ~x.equals(0)
    elif op.to == "float64":
        result = x.cast(DOUBLE)
    elif op.to == "float32":
        result = as_float32(x)
        if x.dtype == DOUBLE:
            clamped = abs(result).equals(math.inf) & (abs(x) < math.inf)
            result = where(clamped & (x > 0), FLOAT32_MAX, where(clamped, -FLOAT32_MAX, result))
    else:
        (wide, clamped), (least, most) = truncated(x) if x.dtype == DOUBLE else (x.cast(INT), None), op.range
        result = where(wide < least, least, where(wide > most, most, wide))
        clamped = either(clamped, ~result.equals(wide))
    return result, unreadable if op.handle_invalid == "saturate" else either(unreadable, clamped)


def cast(op: ops.Cast, context: Context, x: Flattened) -> Flattened:
    result, invalid = cast_values(op, x.values, context.source)
    if op.handle_invalid != "error":
        return Flattened(result, either(x.null, invalid))
    context.refuse(None if invalid is None else unless(x.null, invalid), A_VALUE + op.complaint)
    return Flattened(result, x.null)


def impute(op: ops.Impute, context: Context, x: Flattened) -> Flattened:
    dtype = op.element_type(context.source)
    values = x.values.cast(held_as(dtype))
    return (
        Flattened(values, x.null) if op.value is None else Flattened(where(x.missing, value_of(op.fill(dtype)), values))
    )


def scale(op: ops.Scale, context: Context, x: Flattened) -> Flattened:
    return Flattened((x.doubles - op.center) / op.spread, x.null)


def clip(op: ops.Clip, context: Context, x: Flattened) -> Flattened:
    lower, upper = op.limits
    return Flattened(where(x.doubles < lower, lower, where(x.doubles > upper, upper, x.doubles)), x.null)


def quantile_rank(op: ops.QuantileRank, context: Context, cells: Flattened) -> Flattened:
    x, take, known, last = cells.doubles, context.graph.take, np.array(op.quantiles), len(op.quantiles) - 1
    above = count_at_or_below(known[:-1], x)
    low, first_alike = take(known, above - 1), take(np.searchsorted(known, known), above - 1)
    between = (above - 1).cast(DOUBLE) + (x - low) / (take(known, above) - low)
    places = where(x.equals(low), (first_alike + above - 1).cast(DOUBLE) / 2, between)
    ranks = where(x <= known[0], 0.0, where(x >= known[-1], 1.0, places / last))
    if not op.normal:
        return Flattened(ranks, cells.null)
    (tails, densities), tail = map(np.array, normal_knots()), where(ranks > 0.5, 1 - ranks, ranks)
    tail = where(tail < LEAST_TAIL, LEAST_TAIL, tail)
    knots = count_at_or_below(tails, tail) - 1
    lower = lower_probit(tail - take(tails, knots), knots.cast(DOUBLE), take(densities, knots))
    return Flattened(where(ranks > 0.5, -lower, lower), cells.null)
