"""The forms that make and scale Vectors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparkops import ops
from sparkops.ops.arrays.vectors import require_densifiable
from sparkops.ops.assemble import FILLS, HOLDS_NULL, HOLDS_NULL_ARRAY, HOLDS_NULL_VECTOR
from sparkops.serving.onnx.columns import Column, Entries, Flattened
from sparkops.serving.onnx.forms.context import A_VALUE, Context
from sparkops.serving.onnx.forms.labels import as_ids
from sparkops.serving.onnx.graph import DOUBLE, either, joined, unless, where
from sparkops.serving.onnx.layout import NotInOnnx

RAGGED = "holds arrays of any length, so the Vectors would make no matrix. Pad it first."


def one_hot(op: ops.OneHot, context: Context, x: Flattened) -> Entries:
    graph, size = context.graph, op.size or 0
    (ids, is_id), rows = as_ids(x, size), x.merged()
    invalid = unless(x.null, ~is_id)
    if op.handle_invalid == "error":
        context.refuse(invalid, A_VALUE + op.complaint)
    null = None if op.handle_invalid == "error" else rows.count(invalid) > 0 if x.axes else invalid
    if not x.axes:
        return Entries(is_id.cast(DOUBLE).with_axis(0), ids.with_axis(0), size, null, (range(size),))
    require_densifiable(size)
    hot = graph.filled(0.0, DOUBLE, graph.rows * size).put(ids * graph.rows + rows.owners(), is_id.cast(DOUBLE), "max")
    return Entries(hot.reshape(size, graph.rows), None, size, null, (range(size),))


def _of_numbers(op: ops.Assemble, context: Context, cells: Flattened, at: int) -> Entries:
    """Of scalars or arrays, with their null elements handled. A null array stays null."""
    values, holed = cells.doubles, None
    if op.handle_null == "error":
        context.refuse(cells.null, HOLDS_NULL, at)
    elif op.handle_null in FILLS:
        values = where(cells.null, FILLS[op.handle_null], values)
    elif cells.null is not None:
        holed = cells.merged().count(cells.null) > 0 if cells.axes else cells.null
    if not cells.axes:
        return Entries(values.with_axis(0), None, 1, holed)
    if not (size := context.sources[at].size):
        raise NotInOnnx(RAGGED, at)
    (rows,) = cells.axes
    other = unless(rows.null, ~rows.lengths.equals(size))
    context.refuse(other, f"holds an array whose length is not {size}. Pad it first.", at)
    places = where(either(rows.null, other), -1, rows.starts + np.arange(size)[:, None])
    return Entries(Flattened(values).take(places).values, None, size, either(rows.null, holed))


def _part(op: ops.Assemble, context: Context, column: Column, at: int) -> Entries:
    part = column if isinstance(column, Entries) else _of_numbers(op, context, column, at)
    if op.handle_null == "null" or part.null is None:
        return part
    if op.handle_null == "error":
        context.refuse(part.null, HOLDS_NULL, at)
    elif part is not column or op.sizes[at] is None:
        context.refuse(part.null, HOLDS_NULL_VECTOR if part is column else HOLDS_NULL_ARRAY, at)
    elif op.handle_null == "zero":
        part = replace(part, values=where(part.null, 0.0, part.values))
    else:
        part = Entries(where(part.null, np.nan, part.dense().values), None, part.size)
    return replace(part, null=None)


def side_by_side(parts: Sequence[Entries], *, drops_zeros: bool) -> Entries:
    """A sparse Vector has no -0.0."""
    null, sizes = either(*(part.null for part in parts)), [part.size for part in parts]
    size, indices, flags = None, None, list[range]()
    if None in sizes:
        parts = [part.dense() for part in parts]
    else:
        *starts, size = np.cumsum([0, *sizes]).tolist()
        placed = list(zip(parts, starts, strict=True))
        flags = [range(start + own.start, start + own.stop) for part, start in placed for own in part.flags]
        if any(part.indices is not None for part in parts):
            indices = joined([part.every_index() + start for part, start in placed])
    is_hot = [part.flags == (range(part.size or 0),) for part in parts]
    values = [
        own.values.with_one_zero() if drops_zeros and not hot else own.values
        for own, hot in zip(parts, is_hot, strict=True)
    ]
    return Entries(joined(values), indices, size, null, tuple(flags))


def assemble(op: ops.Assemble, context: Context, *columns: Column) -> Entries:
    parts = [_part(op, context, column, at) for at, column in enumerate(columns)]
    return side_by_side(parts, drops_zeros=not context.result.is_dense)


def scale_elements(op: ops.ScaleElements, context: Context, column: Column) -> Column:
    (centers, spreads), other_length = op.arrays, op.other_length.format("another number of")
    if not len(spreads):
        return column if isinstance(column, Entries) else replace(column, values=column.doubles)
    if isinstance(column, Entries):
        x = context.sized(column.dense() if centers.any() else column, len(spreads), other_length)
        return replace(x, values=(x.values - x.at_each(centers)) / x.at_each(spreads), flags=())
    (rows,), take = column.axes, context.graph.take
    context.refuse(unless(rows.null, ~rows.lengths.equals(len(spreads))), other_length)
    places = rows.positions() % len(spreads)
    return replace(column, values=(column.doubles - take(centers, places)) / take(spreads, places))
