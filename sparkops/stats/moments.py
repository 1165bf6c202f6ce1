"""Count, mean, variance and extremes: of all a column's elements, or of each position in its cells."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import doubles, missing
from sparkops.ops.arrays.elements import Elements
from sparkops.ops.arrays.nested import open_axis
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.types import is_vector
from sparkops.stats.base import OfNumbers, State, Statistic, arrays

_SCHEMA = pa.schema({"values": pa.int64()} | dict.fromkeys(("sum", "squares", "min", "max"), pa.float64()))


class Moments(NamedTuple):
    values: int = 0
    """How many there are."""
    sum: float = 0.0
    squares: float = 0.0
    """About the mean, which keeps the variance of large, close values."""
    min: float = math.inf
    max: float = -math.inf

    @classmethod
    def of_repeats(cls, value: float, count: int) -> "Moments":
        return cls(count, value * count, 0.0, value, value)

    @classmethod
    def rows_of(cls, state: State) -> list["Moments"]:
        return list(map(cls, *(state[name].to_pylist() for name in _SCHEMA.names)))

    @property
    def state(self) -> State:
        return _state(*([each] for each in self))

    @property
    def mean(self) -> float:
        return self.min if self.min == self.max else self.sum / self.values

    @property
    def variance(self) -> float:
        """Of a sample. Rounding never gives a constant column a spread."""
        return 0.0 if self.min == self.max else self.squares / (self.values - 1)


def _state(*fields: Any) -> State:
    return pa.table(list(fields), schema=_SCHEMA)


def pooled(states: State, positions: int = 1) -> State:
    """Merge states that each have a row for each position."""
    counts, sums, squares, least, most = (each.reshape(-1, positions) for each in arrays(states.select(_SCHEMA.names)))
    with np.errstate(all="ignore"):
        count, total = counts.sum(axis=0), sums.sum(axis=0)
        means = np.where(least == most, least, sums / counts)
        # From the fullest state's mean, which is near the overall one and is exact for a constant column.
        apart = np.where(counts, means - means[counts.argmax(axis=0), np.arange(positions)], 0)
        apart -= (counts * apart).sum(axis=0) / np.maximum(count, 1)
        squares = (squares + counts * apart * apart).sum(axis=0)
    return _state(count, total, squares, least.min(axis=0), most.max(axis=0))


class MomentsOf(OfNumbers):
    def of(self, *columns: Elements) -> State:
        (elements,) = columns
        values, moments = doubles(elements.values), Moments()
        if len(values):
            with np.errstate(over="ignore", invalid="ignore"):
                total = values.sum()
                apart = values - total / len(values)
                moments = Moments(len(values), total, np.square(apart, out=apart).sum(), values.min(), values.max())
        return self.with_repeats(moments.state, 0.0, elements.zeros)

    def of_repeats(self, value: float, count: int) -> State:
        return Moments.of_repeats(value, count).state

    def merge(self, states: State) -> State:
        return pooled(states)

    def result(self, finished: pa.Table) -> Moments | None:
        (moments,) = Moments.rows_of(finished)
        return moments if moments.values else None


class ByPosition(NamedTuple):
    lengths: list[int]
    """Those that the cells have, at most two."""
    moments: list[Moments]
    """Meaningful only if there is one length, and it is within the limit for a dense Vector."""


def _only_length(lengths: list[int]) -> int | None:
    return lengths[0] if len(lengths) == 1 and 0 < lengths[0] <= limits.DENSE_VECTOR else None


def _with_lengths(lengths: list[int], moments: State | None) -> State:
    """Where the positions have no moments, a row stands for each length."""
    moments = _state(*(np.full(len(lengths), each) for each in Moments())) if moments is None else moments
    return moments.append_column("length", pa.array(np.resize(lengths, len(moments)), pa.int64()))


class MomentsByPosition(Statistic):
    """Of Vectors, or of equally long arrays."""

    def of(self, *columns: Elements) -> State:
        cells = columns[0].cells
        if is_vector(cells.type):
            vectors = Vectors.read(cells)
            rows, sizes, places, values = vectors.rows, vectors.sizes, vectors.indices, vectors.values
            known = ~np.isnan(values)
        else:
            rows, items = open_axis(cells)
            sizes, places, values, known = rows.lengths, rows.positions(), doubles(items), ~missing(items)
        lengths = np.unique(sizes[~rows.null])[:2].tolist()
        if not (size := _only_length(lengths)):
            return _with_lengths(lengths, None)
        zeros = np.count_nonzero(~rows.null) - np.bincount(places, minlength=size)
        places, values = places[known], values[known]
        count, total = np.bincount(places, minlength=size) + zeros, np.bincount(places, values, size)
        least, most = np.where(zeros, 0.0, np.inf), np.where(zeros, 0.0, -np.inf)
        np.minimum.at(least, places, values)
        np.maximum.at(most, places, values)
        with np.errstate(all="ignore"):
            mean = total / np.maximum(count, 1)
            squares = np.bincount(places, np.square(values - mean[places]), size) + zeros * np.square(mean)
        return _with_lengths(lengths, _state(count, total, squares, least, most))

    def merge(self, states: State) -> State:
        size = _only_length(lengths := _lengths(states))
        return _with_lengths(lengths, pooled(states, size) if size else None)

    def result(self, finished: pa.Table) -> ByPosition | None:
        return ByPosition(lengths, Moments.rows_of(finished)) if any(lengths := _lengths(finished)) else None


def _lengths(state: State) -> list[int]:
    return sorted(state["length"].unique().to_pylist())[:2]
