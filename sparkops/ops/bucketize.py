"""Bucketize."""

import bisect
import decimal
import itertools
import math
import numbers
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, missing, nulls, raw, wrap
from sparkops.ops.arrays.grid import Grid
from sparkops.ops.base import ElementWise, RowFunction
from sparkops.ops.errors import ColumnError, one_of, shown
from sparkops.ops.types import require_numbers

FOR_NAN, FOR_NULL = ("error", "null", "keep"), ("null", "keep")
HOLDS_NAN = 'holds NaN. Set handleInvalid to "null" or "keep".'


def check_boundary_count(given: Any, least: int = 1) -> None:
    """Only a fit on no values may give none."""
    if isinstance(given, Sized) and not isinstance(given, str) and not least <= len(given) <= limits.BOUNDARIES:
        raise ValueError(f"boundaries must hold from 1 to {limits.BOUNDARIES:,} numbers, not {len(given):,}.")


def checked_boundaries(given: Any, least: int = 1) -> tuple[int | float, ...]:
    if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
        raise ValueError(f"boundaries must be a list of numbers, not {shown(given)}.")
    given = given if isinstance(given, Sized) else list(itertools.islice(given, limits.BOUNDARIES + 1))
    check_boundary_count(given, least)
    boundaries: list[int | float] = []
    for each in given.tolist() if isinstance(given, np.ndarray) else given:
        if type(each) is not float:
            if isinstance(each, bool) or not isinstance(each, numbers.Real | decimal.Decimal):
                raise ValueError(f"boundaries must be numbers, not {shown(each)}.")
            exact = isinstance(each, numbers.Integral) or (
                isinstance(each, decimal.Decimal) and each.is_finite() and each == each.to_integral_value()
            )
            each = int(each) if exact else float(each)  # type: ignore[arg-type]
        if not abs(each) <= 1.7976931348623157e308:
            raise ValueError(f"boundaries must be finite, not {shown(each)}. The outer buckets are already open.")
        if boundaries and each < boundaries[-1]:
            raise ValueError(f"boundaries must not decrease, but {each} follows {boundaries[-1]}. Sort them.")
        boundaries.append(each)
    return tuple(boundaries)


@dataclass(frozen=True)
class Bucketize(ElementWise):
    """The number of boundaries at or below each element."""

    boundaries: Sequence[int | float]
    handle_invalid: str = "error"
    handle_null: str = "null"

    def __post_init__(self) -> None:
        self._store(
            boundaries=checked_boundaries(self.boundaries, least=0),
            handle_invalid=one_of("handleInvalid", self.handle_invalid, FOR_NAN),
            handle_null=one_of("handleNull", self.handle_null, FOR_NULL),
        )

    @property
    def extra_bucket(self) -> int:
        return len(self.boundaries) + 1

    @property
    def ids(self) -> int:
        return self.extra_bucket + ("keep" in (self.handle_invalid, self.handle_null))

    def element_type(self, source: pa.DataType) -> pa.DataType:
        require_numbers(source)
        return pa.int32()

    def cuts(self, source: pa.DataType) -> list[Any]:
        """For each boundary that a value of this type can reach, the least value that reaches it."""
        if source == pa.float32():
            with np.errstate(over="ignore"):
                return list(np.array(self.boundaries, np.float64).astype(np.float32).tolist())
        if source == pa.float64():
            return [float(b) if float(b) >= b else math.nextafter(b, math.inf) for b in self.boundaries]
        if pa.types.is_integer(source):
            return [max(math.ceil(b), -(2**63)) for b in self.boundaries if b <= 2**63 - 1]
        with decimal.localcontext(decimal.Context(prec=400)):
            most = 10**source.precision - 1
            units = (math.ceil(decimal.Decimal(repr(b)).scaleb(source.scale)) for b in self.boundaries)
            return [decimal.Decimal(max(unit, -most)).scaleb(-source.scale) for unit in units if unit <= most]

    @cached_property
    def _grids(self) -> dict[pa.DataType, Grid | None]:
        return {}

    def _count(self, values: pa.Array) -> Flat:
        if pa.types.is_decimal(values.type):
            cuts = _sortable(pa.array(self.cuts(values.type), values.type))
            return np.searchsorted(cuts, _sortable(values), side="right").astype(np.int32)
        if values.type not in self._grids:
            cuts = np.array(self.cuts(values.type))
            self._grids[values.type] = Grid(cuts) if len(cuts) else None
        grid = self._grids[values.type]
        return grid.count(raw(values)) if grid else np.zeros(len(values), np.int32)

    def for_null(self, source: pa.DataType) -> int | None:
        """Without building the kernel's table."""
        return self.extra_bucket if self.handle_null == "keep" else None

    def on_values(self, values: pa.Array) -> pa.Array:
        buckets = self._count(values)
        absent = missing(values)
        if not absent.any():
            return wrap(buckets)
        null = nulls(values)
        nan = absent ^ null
        if self.handle_invalid == "error" and nan.any():
            raise ColumnError(HOLDS_NAN)
        for where, handling in ((nan, self.handle_invalid), (null, self.handle_null)):
            if handling == "keep":
                buckets[where] = self.extra_bucket
                absent = absent ^ where
        return wrap(buckets, absent)

    def on_value(self, source: pa.DataType) -> RowFunction:
        cuts = self.cuts(source)

        def bucket(x: Any) -> int | None:
            if x is not None and x == x:
                return bisect.bisect_right(cuts, x)
            handling = self.handle_null if x is None else self.handle_invalid
            if handling == "error":
                raise ColumnError(HOLDS_NAN)
            return self.extra_bucket if handling == "keep" else None

        return bucket


def _sortable(decimals: pa.Array) -> Flat:
    """Decimals as bytes that sort as they do, since NumPy has no integer as wide."""
    halves = np.frombuffer(decimals.buffers()[1] or b"", "<u8", 2 * len(decimals), 16 * decimals.offset).reshape(-1, 2)
    return (halves[:, ::-1] ^ np.array([2**63, 0], np.uint64)).astype(">u8", order="C").view("S16").ravel()
