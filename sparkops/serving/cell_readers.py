"""`conform` for the cells that requests usually hold, without Arrow, which takes fifty times as long for one.

A reader raises one of `UNUSUAL` for any other cell. `conform` then reads that, or words the error.
"""

import datetime
import decimal
import itertools
import operator
import zoneinfo
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.cells import dense_vector, sparse_vector, to_float32
from sparkops.ops.types import Spec, is_vector
from sparkops.serving.objects import is_gap, stored_vector

Reader = Callable[[Any], Any]
UNUSUAL = (TypeError, ValueError, LookupError, ArithmeticError)
_EXACT = 2**53
_NUMPY = frozenset({np.bool_, np.str_, np.float64, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16})


def _other(cell: Any, read: Reader) -> Any:
    """A NumPy scalar, or a gap."""
    if type(cell) in _NUMPY or (type(cell) is np.float32 and not abs(cell) >= 2**24):
        return read(cell.item())
    if is_gap(cell, keep_nan=False):
        return None
    raise TypeError


def _integers(dtype: pa.DataType) -> Reader:
    least, most = -(1 << dtype.bit_width - 1), (1 << dtype.bit_width - 1) - 1

    def read(cell: Any) -> Any:
        if (type(cell) is int and least <= cell <= most) or cell is None:
            return cell
        return (
            read(int(cell)) if type(cell) is float and abs(cell) < _EXACT and cell.is_integer() else _other(cell, read)
        )

    return read


def _floats(dtype: pa.DataType, nan_is_null: bool) -> Reader:
    rounded: Reader = to_float32 if dtype == pa.float32() else float

    def read(cell: Any) -> Any:
        if type(cell) is float or (type(cell) is int and -_EXACT <= cell <= _EXACT):
            return None if nan_is_null and cell != cell else rounded(cell)
        if type(cell) is np.float32 or type(cell) is np.float64:
            return read(float(cell))
        return None if cell is None else _other(cell, read)

    return read


def _texts(width: int, numbers_as_text: bool) -> Reader:
    def read(cell: Any) -> Any:
        if type(cell) is str:
            cell.isascii() or cell.encode()  # It raises for half a surrogate pair.
            return cell.ljust(width) if width else cell
        if type(cell) is np.str_:
            return read(str(cell))
        if numbers_as_text and type(cell) in (int, float) and abs(cell) < _EXACT:
            return read(repr(cell))
        if numbers_as_text and isinstance(cell, np.float32):  # Its text is shorter than its double's.
            raise TypeError
        return None if cell is None else _other(cell, read)

    return read


def _booleans(cell: Any) -> Any:
    return cell if type(cell) is bool else _other(cell, _booleans)


def _dates(cell: Any) -> Any:
    if type(cell) is str and str(day := datetime.date.fromisoformat(cell)) == cell:
        return day
    return cell if type(cell) is datetime.date else _other(cell, _dates)


def _timestamps(dtype: pa.DataType, zone: str | None) -> Reader:
    assumed = zoneinfo.ZoneInfo(zone) if zone and dtype.tz else None

    def read(cell: Any) -> Any:
        time = cell
        if type(cell) is str:  # Only as Python writes it: Arrow's ISO differs in rare forms.
            time = datetime.datetime.fromisoformat(cell)
            time = time if time.isoformat() == cell.replace(" ", "T").replace("Z", "+00:00") else cell
        if assumed and type(time) is datetime.datetime and not time.tzinfo:
            return time.replace(tzinfo=assumed, fold=0).astimezone(datetime.UTC)
        is_usual = type(time) is datetime.datetime and bool(dtype.tz) == bool(time.tzinfo)
        return time if is_usual else _other(cell, read)

    return read


def _decimals(dtype: pa.DataType) -> Reader:
    unit = decimal.Decimal(1).scaleb(-dtype.scale)
    exactly = decimal.Context(dtype.precision, traps=[decimal.Inexact, decimal.InvalidOperation])

    def read(cell: Any) -> Any:
        is_plain = type(cell) is str and cell.isascii() and cell.removeprefix("-").replace(".", "", 1).isdigit()
        if is_plain or (type(cell) in (decimal.Decimal, int, float) and cell == cell):
            return exactly.plus(exactly.quantize(decimal.Decimal(str(cell)), unit))
        return _other(cell, read)

    return read


def _arrays(read_item: Reader) -> Reader:
    def read(cell: Any) -> Any:
        if type(cell) is np.ndarray and cell.ndim:  # Other types keep what is particular to their scalars.
            cell = cell.tolist() if cell.dtype.type in _NUMPY else list(cell)
        return list(map(read_item, cell)) if type(cell) in (list, tuple) else _other(cell, read)

    return read


def _vectors(size: int | None) -> Reader:
    numbers, integers = _arrays(_floats(pa.float64(), False)), _arrays(_integers(pa.int32()))

    def read(cell: Any) -> Any:
        cell = stored_vector(cell) if hasattr(cell, "toArray") else cell
        if (values := numbers(cell["values"] if type(cell) is dict else cell)) is None and type(cell) is not dict:
            return None
        vector = dense_vector(values)
        if type(cell) is dict and cell != vector:
            (length,), indices = integers([cell["size"]]), integers(cell["indices"])
            ascend = all(itertools.starmap(operator.lt, itertools.pairwise([-1, *indices, length])))
            vector = sparse_vector(length, indices, values)
            if cell != vector or len(indices) != len(values) or not ascend:
                raise ValueError
        if None in values or (size and size != (len(values) if vector["type"] else vector["size"])):
            raise ValueError
        return vector

    return read


def reader_for(spec: Spec, *, numbers_as_text: bool, nan_is_null: bool, zone: str | None = None) -> Reader:
    dtype = spec.type
    if pa.types.is_list(dtype):
        item = Spec(dtype.value_type, width=spec.width)
        return _arrays(reader_for(item, numbers_as_text=False, nan_is_null=nan_is_null, zone=zone))
    if is_vector(dtype):
        return _vectors(spec.size)
    if pa.types.is_floating(dtype):
        return _floats(dtype, nan_is_null)
    if dtype == pa.string():
        return _texts(spec.width or 0, numbers_as_text)
    if dtype in (pa.bool_(), pa.date32()):
        return _booleans if dtype == pa.bool_() else _dates
    if pa.types.is_timestamp(dtype):
        return _timestamps(dtype, zone)
    return _integers(dtype) if pa.types.is_integer(dtype) else _decimals(dtype)
