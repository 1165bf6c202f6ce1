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


def _of_arrays(context: Context, cells: Flattened, position: int) -> Entries:
    """Whose elements are not null."""
    if not (size := context.sources[position].size):
        raise NotInOnnx(RAGGED, position)
    (rows,) = cells.axes
    other = unless(rows.null, ~rows.lengths.equals(size))
    context.refuse(other, f"holds an array whose length is not {size}. Pad it first.", position)
    places = where(either(rows.null, other), -1, rows.starts + np.arange(size)[:, None])
    return Entries(Flattened(cells.doubles).take(places).values, None, size, rows.null)


def _part(op: ops.Assemble, context: Context, column: Column, at: int) -> Entries:
    null, fill = column.null_cells, FILLS.get(op.handle_null)
    if isinstance(column, Flattened):
        if column.axes and op.handle_null == "null" and column.null is not None:
            null = either(null, column.merged().count(column.null) > 0)
        elif op.handle_null == "error":
            context.refuse(column.null, HOLDS_NULL, at)
        cells = column if fill is None else replace(column, values=where(column.null, fill, column.doubles))
        part = _of_arrays(context, cells, at) if cells.axes else Entries(cells.doubles.with_axis(0), None, 1)
        if not cells.axes:
            return replace(part, null=null if op.handle_null == "null" else None)
    else:
        part = column
    if op.handle_null == "null" or null is None:
        return replace(part, null=null)
    if fill is None or isinstance(column, Flattened) or op.sizes[at] is None:
        of_filled = HOLDS_NULL_ARRAY if isinstance(column, Flattened) else HOLDS_NULL_VECTOR
        context.refuse(null, HOLDS_NULL if fill is None else of_filled, at)
        return replace(part, null=None)
    part = part.dense() if fill else part
    return replace(part, values=where(null, fill, part.values), null=None, flags=() if fill else part.flags)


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
