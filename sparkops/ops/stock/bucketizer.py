"""Bucketizer."""

import bisect
import decimal
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import doubles, nulls, wrap
from sparkops.ops.base import ElementWise, FromSparkML, RowFunction
from sparkops.ops.bucketize import checked_boundaries
from sparkops.ops.errors import ColumnError, one_of, shown
from sparkops.ops.stock.common import FOR_INVALID, require_number, way_out
from sparkops.ops.types import Spec


def _as_java_writes(x: float) -> str:
    if not math.isfinite(x) or x == 0 or 1e-3 <= abs(x) < 1e7:
        return shown(x)
    digits, _, exponent = f"{decimal.Decimal(repr(x)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


@dataclass(frozen=True)
class Bucketizer(FromSparkML, ElementWise):
    """The number of boundaries at or below a value, as a double. A value beyond `lower` or `upper` is an error."""

    is_fitted = False

    boundaries: Sequence[float]
    lower: float | None = None
    upper: float | None = None
    handle_invalid: str = "error"

    def __post_init__(self) -> None:
        self._store(boundaries=tuple(map(float, checked_boundaries(self.boundaries))))
        self._store(handle_invalid=one_of("handleInvalid", self.handle_invalid, FOR_INVALID))
        if not all(low < high for low, high in itertools.pairwise(self.splits)):
            raise ValueError("lower, the boundaries and upper must increase.")

    @cached_property
    def splits(self) -> list[float]:
        lower, upper = -math.inf if self.lower is None else self.lower, math.inf if self.upper is None else self.upper
        return [float(lower), *self.boundaries, float(upper)]

    @cached_property
    def for_negative_zero(self) -> float:
        """What -0.0 counts as. To Java's search it is below a split of 0.0."""
        return -math.ulp(0) if "0.0" in map(repr, self.splits[:-1]) else 0.0

    @property
    def ids(self) -> int:
        """As in Spark's metadata, which does not count the bucket for NaN."""
        return len(self.boundaries) + 1

    def id_names(self) -> list[str]:
        return list(map(", ".join, itertools.pairwise(map(_as_java_writes, self.splits))))

    def assumed_input(self) -> Spec:
        """A quantile of floats is one of them, and the double with that float's digits may lie below it."""
        with np.errstate(over="ignore"):
            floats = [(x, np.float32(x)) for x in self.boundaries if not x.is_integer()]
        if odd := [x for x, narrow in floats if float(narrow) == x != float(str(narrow))]:
            raise ColumnError(f"has the split {odd[0]}, so it may hold floats, to which requests must be rounded.")
        return super().assumed_input()

    def element_type(self, source: pa.DataType) -> pa.DataType:
        require_number(source)
        return pa.float64()

    @property
    def beyond_splits(self) -> str:
        return f", beyond its splits from {self.splits[0]} to {self.splits[-1]}. Make the outer splits infinite."

    def on_values(self, values: pa.Array) -> pa.Array:
        given, null = doubles(values), nulls(values)
        x = np.where((given == 0) & np.signbit(given), self.for_negative_zero, given)
        is_nan = np.isnan(x)
        invalid = ~null & ((x < self.splits[0]) | (x > self.splits[-1]) | (is_nan & (self.handle_invalid != "keep")))
        if (invalid := invalid | null if self.handle_invalid == "skip" else invalid).any():
            raise self._refusal(None if null[at := invalid.argmax()] else float(given[at]))
        return wrap(np.where(is_nan, float(self.ids), np.searchsorted(self.boundaries, x, side="right")), null)

    def on_value(self, source: pa.DataType) -> RowFunction:
        boundaries, lower, upper = self.boundaries, self.splits[0], self.splits[-1]

        def bucket(given: Any) -> float | None:
            if given is None:
                if self.handle_invalid == "skip":
                    raise self._refusal(None)
                return None
            x = float(given) or (self.for_negative_zero if math.copysign(1, given) < 0 else 0.0)
            if lower <= x <= upper:
                return float(bisect.bisect_right(boundaries, x))
            if x == x or self.handle_invalid != "keep":
                raise self._refusal(float(given))
            return float(self.ids)

        return bucket

    def _refusal(self, x: float | None) -> ColumnError:
        if x is None or x != x:
            return ColumnError(f"holds {'null' if x is None else 'NaN'}. {way_out(self.handle_invalid)}")
        return ColumnError(f"holds {shown(x)}{self.beyond_splits}")
