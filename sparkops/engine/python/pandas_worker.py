"""The executor's half of getting columns through pandas unharmed. `pandas_sql.py` is the driver's.

On the way in, pandas turns an integer column with a null into floats, and cannot tell NaN from null. So integers and
floats travel beside *marks* of the same shape, which say where the nulls and NaNs are, and an integer null travels as
0. A cell that needs no marks has null in their place. A nested array travels as its flat elements and the lengths at
each depth, -1 for null. That makes fewer objects, and Spark 3.5 crashes the worker on a batch of nested arrays that are
all null or empty.

On the way out, pandas only wraps the Arrow arrays, so nothing is lost. Both ways, a Vector travels as its four fields.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkops.engine.workarounds import FinishedFrame
from sparkops.ops.arrays.buffers import missing, nulls, raw, single, wrap
from sparkops.ops.arrays.nested import Axis, merged, pack, unpack
from sparkops.ops.arrays.vectors import from_fields
from sparkops.ops.types import VECTOR, element, is_vector, nest, rank

NULL_MARK, NAN_MARK = 1, 2


def is_marked(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(element(dtype)) or pa.types.is_floating(element(dtype)))


def wire_types(dtype: pa.DataType) -> list[pa.DataType]:
    """On the way out."""
    return [field.type for field in VECTOR] if is_vector(dtype) else [dtype]


def _from_series(series: Any, dtype: pa.DataType) -> pa.Array:
    values = single(pa.array(series, dtype if not rank(dtype) or not is_marked(dtype) else None, from_pandas=True))
    return pa.nulls(len(values), dtype) if values.null_count == len(values) else values.cast(dtype)


def decode(wire: Iterator[Any], dtype: pa.DataType) -> pa.Array:
    """One column, from the next pandas Series on the wire."""
    if is_vector(dtype):
        fields = [decode(wire, field.type) for field in VECTOR]
        return from_fields(fields, nulls(fields[0]))
    if rank(dtype) > 1:
        lengths = [unpack(_from_series(next(wire), pa.list_(pa.int32()))) for _ in range(rank(dtype) - 1)]
        inner = [Axis.of_lengths(np.maximum(raw(each), 0), raw(each) < 0) for _, each in lengths]
        return pack([*lengths[0][0], *inner], unpack(decode(wire, pa.list_(element(dtype))))[1])
    cells = _from_series(next(wire), dtype)
    if not is_marked(dtype):
        return cells
    marks = _from_series(next(wire), nest(pa.int8(), rank(dtype)))
    axes, values = unpack(cells)
    null, numbers = missing(values), raw(values)
    if marks.null_count < len(marks):
        flat_marks = np.zeros(len(values), np.int8)
        flat_marks[merged(axes, len(cells)).spread(~nulls(marks))] = raw(unpack(marks.drop_null())[1])
        null = (null | (flat_marks == NULL_MARK)) & (flat_marks != NAN_MARK)
        if pa.types.is_floating(values.type):
            numbers = np.where(flat_marks == NAN_MARK, numbers.dtype.type("nan"), numbers)
    return pack(axes, wrap(numbers, null))


def encode(columns: Sequence[pa.Array]) -> pd.DataFrame:
    parts = [part for cells in columns for part in (cells.flatten() if is_vector(cells.type) else [cells])]
    return FinishedFrame({f"c{at}": pd.arrays.ArrowExtensionArray(part) for at, part in enumerate(parts)})
