"""The forms that reduce, choose from and rearrange arrays."""

import math
from dataclasses import replace

from sparkops import ops
from sparkops.ops.expression.numbers import EXACT_DIGITS
from sparkops.serving.onnx.columns import Column, Flattened, Lists, as_cells, marks, one_after_another
from sparkops.serving.onnx.forms.context import Context, refuse_decimals, value_of
from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, Tensor, unless, where


def any_reduce(op: ops.AnyReduce, context: Context, column: Column) -> Flattened:
    cells, reduced, graph = as_cells(column), op.reduced(context.sources[0].type), context.graph
    true = unless(cells.missing, cells.values if cells.values.dtype == BOOL else ~cells.values.equals(0))
    if not reduced:
        return replace(cells, values=true)
    # From the first reduced axis inwards, follow each list to the place in the result that it feeds.
    first = min(reduced)
    kept, null, count = list(cells.axes[:first]), cells.axes[first].null, cells.axes[first].lengths.length
    place = graph.range(count)
    for depth, axis in enumerate(cells.axes[first:], first):
        if depth not in reduced:
            kept.append(Lists(graph.filled(0, INT, count).put(place, axis.lengths, "max"), null))
            place = axis.spread(kept[-1].starts.take(place)) + axis.positions()
        else:
            if op.keep_dims:
                kept.append(Lists(where(null, 0, graph.filled(1, INT, count)), null))
                place = kept[-1].starts.take(place)
            place = axis.spread(place)
        if len(kept) > first:
            null, count = None, kept[-1].total
    return Flattened(graph.filled(0, INT, count).put(place, true.cast(INT), "add") > 0, null, tuple(kept))


def _extremes(rows: Lists, values: Tensor, skipped: Tensor, reduction: str) -> Tensor:
    least, most = (-math.inf, math.inf) if values.dtype == DOUBLE else (-(2**63), 2**63 - 1)
    neutral = most if reduction == "min" else least
    return rows.reduce(where(skipped, neutral, values), reduction, neutral)


def _sums(rows: Lists, cells: Flattened) -> Tensor:
    return rows.reduce(where(cells.missing, 0.0, cells.doubles), "add", 0.0)


def reduce(op: ops.Reduce, context: Context, column: Column) -> Flattened:
    cells = as_cells(column)
    rows, skipped = cells.merged(), marks(cells.missing, cells.values)
    counts = rows.count(~skipped)
    if op.statistic in ("count", "sum"):
        return Flattened(counts if op.statistic == "count" else _sums(rows, cells), rows.null)
    if op.statistic == "mean":
        return Flattened(_sums(rows, cells) / counts.cast(DOUBLE), counts.equals(0))
    return Flattened(_extremes(rows, cells.doubles, skipped, op.statistic).with_one_zero(), counts.equals(0))


def best_index(op: ops.BestIndex, context: Context, column: Column) -> Flattened:
    cells = as_cells(column)
    rows, slices, skipped = cells.axes[0], cells.slices.merged(), marks(cells.missing, cells.values)
    counts = slices.count(~skipped)
    if op.selection_criteria == "MAXIMUM_AVERAGE":
        scores = _sums(slices, cells) / counts.cast(DOUBLE)
        unscored = scores.is_nan()
    else:
        refuse_decimals(context.source, EXACT_DIGITS)
        numbers = cells.values.cast(INT) if cells.values.dtype == BOOL else cells.values
        scores = _extremes(slices, numbers, skipped, "min" if op.selection_criteria == "MAXIMUM_MINIMUM" else "max")
        unscored = counts.equals(0)
    loses = unscored | ~scores.equals(rows.spread(_extremes(rows, scores, unscored, "max")))
    return Flattened(_extremes(rows, rows.positions(), loses, "min"), rows.count(~unscored).equals(0))


def pick(op: ops.Op, context: Context, column: Column, index: Flattened) -> Flattened:
    cells = as_cells(column)
    return cells.slices.take(cells.axes[0].starts + where(index.null, 0, index.values), index.null)


def choose_maximum(op: ops.ChooseMaximum, context: Context, column: Column) -> Flattened:
    return pick(op, context, column, best_index(op, context, column))


def stack(op: ops.Stack, context: Context, *columns: Column) -> Flattened:
    graph, width = context.graph, len(columns)
    row_by_row = graph.range(graph.rows * width).reshape(width, graph.rows).transposed().reshape(-1)
    slices = one_after_another(list(map(as_cells, columns))).take(row_by_row)
    return replace(slices, axes=(Lists(graph.filled(width, INT, graph.rows)), *slices.axes))


def pad(op: ops.Pad, context: Context, column: Column) -> Flattened:
    cells, graph = as_cells(column), context.graph
    rows, places = cells.axes[0], graph.range(graph.shape_of([op.length]))
    kept = where(rows.lengths > op.length, op.length, rows.lengths)
    first = rows.starts + (rows.lengths - kept) if op.truncating == "pre" else rows.starts
    places = places - (op.length - kept).with_axis(1) if op.padding == "pre" else places
    is_filled = ((places < 0) | (places >= kept.with_axis(1))).reshape(-1)
    taken = cells.slices.take(where(is_filled, -1, (first.with_axis(1) + places).reshape(-1)))
    values = where(is_filled, value_of(op.fill(context.source)), taken.values)
    null = None if taken.null is None else taken.null & ~is_filled
    return Flattened(values, null, (Lists(graph.filled(op.length, INT, graph.rows)),))
