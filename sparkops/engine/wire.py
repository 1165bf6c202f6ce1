"""The executor's half of getting columns through pandas unharmed. `engine/pandas_sql.py` is the driver's.

pandas turns an integer column with a null into floats, and cannot tell NaN from null. So integers and floats travel
beside *marks* of the same shape, which say where the nulls and NaNs are, and an integer null travels as 0. A cell that
needs no marks has null in their place. A Vector travels as its four fields.

On the way in, a nested array travels as its flat elements and the lengths at each depth, -1 for null. That makes
fewer objects, and Spark 3.5 crashes the worker on a batch of nested arrays that are all null or empty.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.buffers import missing, nulls, raw, single, wrap
from sparkops.ops.nested import Axis, merged, pack, unpack
from sparkops.ops.types import VECTOR, element, is_vector, nest, rank

NULL_MARK, NAN_MARK = 1, 2


def is_marked(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(element(dtype)) or pa.types.is_floating(element(dtype)))


def wire_types(dtype: pa.DataType) -> list[pa.DataType]:
    """On the way out."""
    if is_vector(dtype):
        return [part for field in VECTOR for part in wire_types(field.type)]
    return [dtype, nest(pa.int8(), rank(dtype))] if is_marked(dtype) else [dtype]


def _from_series(series: Any, dtype: pa.DataType) -> pa.Array:
    values = single(pa.array(series, dtype if not rank(dtype) or not is_marked(dtype) else None, from_pandas=True))
    return pa.nulls(len(values), dtype) if values.null_count == len(values) else values.cast(dtype)


def decode(wire: Iterator[Any], dtype: pa.DataType) -> pa.Array:
    """One column, from the next pandas Series on the wire."""
    if is_vector(dtype):
        kind, *rest = (decode(wire, field.type) for field in VECTOR)
        return pa.StructArray.from_arrays([kind.fill_null(0), *rest], fields=list(VECTOR), mask=wrap(nulls(kind)))
    if rank(dtype) > 1:
        lengths = [unpack(_from_series(next(wire), pa.list_(pa.int32()))) for _ in range(rank(dtype) - 1)]
        inner = [Axis.of_lengths(np.maximum(raw(each), 0), raw(each) < 0) for _, each in lengths]
        return pack([*lengths[0][0], *inner], unpack(decode(wire, pa.list_(element(dtype))))[1])
    cells = _from_series(next(wire), dtype)
    if not is_marked(dtype):
        return cells
    marks = _from_series(next(wire), wire_types(dtype)[1])
    axes, values = unpack(cells)
    null, numbers = missing(values), raw(values)
    if marks.null_count < len(marks):
        flat_marks = np.zeros(len(values), np.int8)
        flat_marks[merged(axes, len(cells)).spread(~nulls(marks))] = raw(unpack(marks.drop_null())[1])
        null = (null | (flat_marks == NULL_MARK)) & (flat_marks != NAN_MARK)
        if pa.types.is_floating(values.type):
            numbers = np.where(flat_marks == NAN_MARK, numbers.dtype.type("nan"), numbers)
    return pack(axes, wrap(numbers, null))


def encode(cells: pa.Array) -> list[Any]:
    """One column as pandas Series."""
    if is_vector(cells.type):
        return [series for field in cells.flatten() for series in encode(field)]
    if not is_marked(cells.type):
        return [_to_series(cells)]
    axes, values = unpack(cells)
    absent = missing(values)
    marks = pack(axes, wrap(absent * np.int8(NAN_MARK) - nulls(values) * np.int8(NAN_MARK - NULL_MARK)))
    marks = marks.take(wrap(np.arange(len(cells)), ~merged(axes, len(cells)).any(absent)))
    return [_to_series(pack(axes, values.fill_null(0))), _to_series(marks)]


def _to_series(cells: pa.Array) -> Any:
    import pandas as pd

    return cells.to_pandas() if rank(cells.type) else pd.Series(pd.arrays.ArrowExtensionArray(cells))
