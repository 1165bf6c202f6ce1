"""Imputer."""

import decimal
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import doubles, nulls, wrap
from sparkops.ops.base import ElementWise, FromSparkML, RowFunction
from sparkops.ops.cast import Cast
from sparkops.ops.errors import ColumnError, shown
from sparkops.ops.expression.numbers import EXACT_DIGITS
from sparkops.ops.stock.common import require_number
from sparkops.ops.types import Spec, to_ddl

_EXACT_IN_FLOAT = 2**24


def _cast(x: float, dtype: pa.DataType) -> Any:
    """As Spark casts a double."""
    if pa.types.is_floating(dtype):
        return pa.scalar(x, dtype).as_py()
    try:
        if pa.types.is_decimal(dtype):
            context = decimal.Context(dtype.precision, decimal.ROUND_HALF_UP)
            return context.plus(context.quantize(decimal.Decimal(repr(x)), decimal.Decimal(1).scaleb(-dtype.scale)))
        return pa.scalar(int(x) - (x == 2**63), dtype).as_py()
    except (ArithmeticError, ValueError):
        raise ColumnError(f"holds {to_ddl(dtype)}, which cannot be {shown(x)}. Cast it to double.") from None


@dataclass(frozen=True)
class Imputer(FromSparkML, ElementWise):
    """Replace null and `missing_value` with `value`. Each result is cast from a double to the column's own type."""

    restates = True

    value: float
    missing_value: float | None = None
    """None stands for NaN."""

    def __post_init__(self) -> None:
        self._store(value=float(self.value))
        self._store(missing_value=None if self.missing_value is None else float(self.missing_value))

    def assumed_input(self) -> Spec:
        if not (self.value.is_integer() and abs(self.value) <= _EXACT_IN_FLOAT):
            raise ColumnError(f"is filled with {shown(self.value)}, which Spark rounds to the column's type.")
        return super().assumed_input()

    def fill(self, source: pa.DataType) -> Any:
        return _cast(self.value, source)

    def element_type(self, source: pa.DataType) -> pa.DataType:
        require_number(source)
        self.fill(source)
        return source

    def on_values(self, values: pa.Array) -> pa.Array:
        x, null = doubles(values), nulls(values)
        is_gap = null | (np.isnan(x) if self.missing_value is None else x == self.missing_value)
        if values.type == pa.int64():
            values = Cast("int64", "saturate").on_values(wrap(x, null))
        elif pa.types.is_decimal(values.type):
            is_long = ~is_gap & (np.abs(x) >= 10.0 ** (EXACT_DIGITS - values.type.scale))
            distinct, places = np.unique(x[is_long], return_inverse=True)
            rounded = pa.array([_cast(each, values.type) for each in distinct.tolist()], values.type)
            values = pc.replace_with_mask(values, wrap(is_long), rounded.take(wrap(places)))
        return pc.if_else(wrap(is_gap), pa.scalar(self.fill(values.type), values.type), values)

    def on_value(self, source: pa.DataType) -> RowFunction:
        fill, gap = self.fill(source), self.missing_value
        exact = math.inf if pa.types.is_floating(source) else 10.0 ** (EXACT_DIGITS - getattr(source, "scale", 0))

        def impute(given: Any) -> Any:
            if given is None or (x := float(given)) == gap or (gap is None and x != x):
                return fill
            return _cast(x, source) if abs(x) >= exact else given

        return impute
