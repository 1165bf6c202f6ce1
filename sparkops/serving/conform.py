"""Reading a caller's values as the type that training saw, or saying why that cannot be done."""

import re

import numpy as np
import pyarrow as pa

from sparkops.ops import Cast
from sparkops.ops.arrays.buffers import doubles, first_where, missing, nulls, raw, wrap
from sparkops.ops.arrays.nested import Axis, open_axis, pack, unpack
from sparkops.ops.arrays.text import to_text
from sparkops.ops.arrays.vectors import Vectors, from_fields
from sparkops.ops.errors import ColumnError, shown
from sparkops.ops.fixed_width import FixedWidth
from sparkops.ops.types import VECTOR, Spec, element, is_number, is_vector, mistyped, to_ddl
from sparkops.serving.times import to_dates, to_timestamps


class _OtherType(Exception):
    """At any depth. The message names the whole column's types."""


def conform(values: pa.Array, spec: Spec, *, numbers_as_text: bool, zone: str | None = None) -> pa.Array:
    """`numbers_as_text` is for a column that was text only until the model's own Cast.

    `zone` is that of times with none.
    """
    try:
        result = _convert(values, spec.type, numbers_as_text, zone)
    except _OtherType:
        raise mistyped(f"is {re.sub('large_|_view', '', to_ddl(values.type))}", spec.type) from None
    if is_vector(spec.type):
        _check_vectors(result, spec.size)
    return FixedWidth(spec.width).apply(result) if spec.width else result


def _convert(values: pa.Array, wanted: pa.DataType, numbers_as_text: bool, zone: str | None = None) -> pa.Array:
    have = values.type
    if have == wanted:
        return values
    if str(have) in ("large_string", "string_view"):
        return _convert(values.cast(pa.string()), wanted, numbers_as_text, zone)
    if pa.types.is_dictionary(have):
        return _convert(values.dictionary_decode(), wanted, numbers_as_text, zone)
    if values.null_count == len(values) or (pa.types.is_floating(have) and _only_gaps(values, wanted)):
        return pa.nulls(len(values), wanted)
    if pa.types.is_large_list(have) or pa.types.is_fixed_size_list(have):
        return _convert(values.cast(pa.list_(have.value_type)), wanted, numbers_as_text, zone)
    if pa.types.is_list(have) and (pa.types.is_list(wanted) or is_vector(wanted)):
        axis, items = open_axis(values)
        if pa.types.is_list(wanted):
            return axis.around(_convert(items, wanted.value_type, numbers_as_text, zone))
        return _dense_vectors(axis, _convert(items, pa.float64(), False))
    if is_vector(wanted) and pa.types.is_struct(have) and {f.name for f in have} == {f.name for f in VECTOR}:
        return from_fields([_convert(values.field(field.name), field.type, False) for field in VECTOR], nulls(values))
    if wanted == pa.string() and numbers_as_text and (is_number(have) or have == pa.bool_()):
        return to_text(_without_nan(values))
    if is_number(wanted) and (is_number(have) or (have == pa.string() and pa.types.is_decimal(wanted))):
        return _number(values, wanted)
    if pa.types.is_timestamp(wanted) and (have == pa.string() or pa.types.is_timestamp(have)):
        return to_timestamps(values, wanted, zone)
    if wanted == pa.date32() and (have == pa.string() or pa.types.is_date(have) or pa.types.is_timestamp(have)):
        return to_dates(values)
    raise _OtherType


def _only_gaps(values: pa.Array, wanted: pa.DataType) -> bool:
    """pandas makes a column of gaps float, whatever it stands for."""
    return not pa.types.is_floating(wanted) and values.type != pa.float16() and bool(missing(values).all())


def _without_nan(values: pa.Array) -> pa.Array:
    """Where training had no NaN, it is pandas' mark for a gap."""
    return wrap(raw(values), missing(values)) if values.type in (pa.float32(), pa.float64()) else values


def nan_as_null(cells: pa.Array) -> pa.Array:
    """A Vector can hold no null, so it keeps its NaN."""
    if is_vector(cells.type) or not pa.types.is_floating(element(cells.type)):
        return cells
    axes, values = unpack(cells)
    return pack(axes, _without_nan(values)) if missing(values).sum() > values.null_count else cells


def _require_all_digits(values: pa.Array) -> None:
    """One gap makes pandas turn a column of integers into floats, which rounds the long ones."""
    with np.errstate(invalid="ignore"):
        rounded = (np.abs(raw(values)) >= 2.0 ** (np.finfo(raw(values).dtype).nmant + 1)) & ~nulls(values)
    if rounded.any():
        raise ColumnError(
            f"holds {shown(first_where(values, rounded))}, a float that may have lost digits of the integer that "
            "the model was trained on. Pass integers: an Arrow table, or pandas' Int64, holds them beside nulls."
        )


def _number(values: pa.Array, wanted: pa.DataType) -> pa.Array:
    if values.type == pa.float16():
        values = wrap(values.to_numpy(zero_copy_only=False).astype(np.float32), nulls(values))
    elif pa.types.is_unsigned_integer(values.type):
        values = values.cast(pa.decimal128(20, 0))
    if not pa.types.is_floating(wanted):
        values = _without_nan(values)
    if pa.types.is_decimal(wanted):
        try:
            return (values if pa.types.is_decimal(values.type) else to_text(values)).cast(wanted)
        except pa.ArrowInvalid as error:
            raise mistyped(f"holds a number that does not fit ({str(error)[:200]})", wanted) from None
    if pa.types.is_decimal256(values.type):  # Arrow's guess for Python Decimals of very different sizes.
        values = values.cast(pa.string()).cast(pa.float64())
    result = Cast(to_ddl(wanted), "null").on_values(values)
    changed = nulls(result) & ~nulls(values)
    if pa.types.is_integer(wanted) and not pa.types.is_integer(values.type):
        changed |= (doubles(values) != doubles(result)) & ~nulls(values)
    if changed.any():
        raise mistyped(f"holds {shown(first_where(values, changed))}", wanted)
    if pa.types.is_integer(wanted) and pa.types.is_floating(values.type):
        _require_all_digits(values)
    return result


def _dense_vectors(rows: Axis, values: pa.Array) -> pa.Array:
    if values.null_count:
        raise mistyped("holds a null element", VECTOR)
    return Vectors(rows, rows.lengths, rows.positions(), raw(values)).to_cells(sparse=False)


def _check_vectors(cells: pa.Array, size: int | None) -> None:
    kind, sizes, indices, values = cells.flatten()
    sparse = (raw(kind) == 0) & ~nulls(cells)
    uneven = sparse & (nulls(sizes) | (open_axis(indices)[0].lengths != open_axis(values)[0].lengths))
    if uneven.any() or indices.flatten().null_count or values.flatten().null_count:
        raise ColumnError("holds a malformed Vector. A sparse one needs a size, and one index for each value.")
    vectors = Vectors.read(cells)
    ascending = (np.diff(vectors.indices, prepend=-1) > 0) | (vectors.rows.positions() == 0)
    if not (ascending & (vectors.indices >= 0) & (vectors.indices < vectors.rows.spread(vectors.sizes))).all():
        raise ColumnError("holds a malformed Vector. Its indices must ascend, and lie below its size.")
    if size and (other := (vectors.sizes != size) & ~vectors.rows.null).any():
        raise ColumnError(
            f"holds a Vector of size {vectors.sizes[other][0]}, but the model was trained on size {size}."
        )
