"""Counts over values with their low bits dropped: the same for any partitioning and any order of merging.

Each value has an int64 key that sorts as it does. Within each zone of keys, the fewest low bits are dropped that
leave no more cells than the zone's budget, and a cell remembers its least and greatest key. When a cell is too
coarse for the question, it becomes a zone of its own in another scan.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, doubles, raw
from sparkops.ops.arrays.elements import Elements
from sparkops.stats.base import OfNumbers, State, arrays

_CELLS = 2**16
_LEAST_CELLS_IN_ZONE = 512


class KeyCells(NamedTuple):
    """The columns of a state."""

    low: Flat
    high: Flat
    counts: Flat

    @property
    def starts(self) -> Flat:
        """The rank of each cell's least value, from 0."""
        return np.cumsum(self.counts) - self.counts


class TooCoarse(NamedTuple):
    places: Iterable[int]


def _flip_negatives(bits: Flat) -> Flat:
    """Between a float's bits and its key, in either direction."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


@dataclass(frozen=True)
class Ranked(OfNumbers):
    """A statistic that is read off the histogram."""

    integers: bool
    edges: tuple[int, ...] = field(default=(), kw_only=True)
    """The keys at which zones begin."""

    @abstractmethod
    def pick(self, cells: KeyCells) -> Flat | TooCoarse:
        """The keys that the answer is made of, or the cells that hide them."""

    @abstractmethod
    def answer(self, values: list[Any]) -> Any:
        """From the values of the keys that were picked."""

    def _keys(self, values: pa.Array) -> Flat:
        return raw(values) if self.integers else _flip_negatives((doubles(values) + 0.0).view(np.int64))

    def of(self, *columns: Elements) -> State:
        (elements,) = columns
        keys, counts = np.unique(self._keys(elements.values), return_counts=True)
        keys = keys.astype(np.int64)
        return self.with_repeats(self._coarsened(KeyCells(keys, keys, counts)), 0, elements.zeros)

    def of_repeats(self, value: float, count: int) -> State:
        key = self._keys(pa.array([value]))
        return pa.table([key, key, [count]], list(KeyCells._fields))

    def merge(self, states: State) -> State:
        low, high, counts = arrays(states)
        order = np.argsort(low, kind="stable")
        return self._coarsened(KeyCells(low[order], high[order], counts[order]))

    def _coarsened(self, cells: KeyCells) -> State:
        if not len(cells.low):
            return pa.table(cells._asdict())
        budget = max(4 * _CELLS // len(self.edges), _LEAST_CELLS_IN_ZONE) if self.edges else _CELLS
        inside = (cells.low ^ cells.high).view(np.uint64)
        between = (cells.low[1:] ^ cells.low[:-1]).view(np.uint64)
        begins = np.ones(len(cells.low), np.bool_)
        bounds = np.unique([0, *np.searchsorted(cells.low, np.array(self.edges, np.int64)), len(begins)])
        for first, end in zip(bounds[:-1], bounds[1:], strict=True):
            gaps = between[first : end - 1]
            dropped = int(inside[first:end].max())  # A partial state has already dropped these bits.
            if len(gaps) >= budget:
                dropped |= int(np.partition(gaps, -budget)[-budget])
            begins[first + 1 : end] = gaps > np.uint64((1 << dropped.bit_length()) - 1)
        at = np.flatnonzero(begins)
        columns = [cells.low[at], np.maximum.reduceat(cells.high, at), np.add.reduceat(cells.counts, at)]
        return pa.table(columns, list(KeyCells._fields))

    def finish(self, state: State) -> pa.Table:
        """The keys that were picked, or the edges of the zones for another scan."""
        cells = KeyCells(*arrays(state))
        picked = self.pick(cells) if len(state) else cells.low
        if not isinstance(picked, TooCoarse):
            return pa.table({"key": picked})
        return pa.table({"edge": [edge for at in picked.places for edge in (cells.low[at], cells.high[at])]})

    def result(self, finished: pa.Table) -> Any:
        (keys,) = arrays(finished)
        if "edge" in finished.column_names:
            return replace(self, edges=tuple(sorted({*self.edges, *keys.tolist()})))
        values = keys if self.integers else _flip_negatives(keys).view(np.float64)
        return self.answer(values.tolist()) if len(keys) else None
