"""Finding a value among sorted cuts by arithmetic and a table, where a binary search would mispredict.

A value's cell is the leading bits of the float `value + offset`. A large offset makes the cells equally wide, and a
small one makes them grow with the distance from the first cut, which suits skewed data. A table says how many cuts lie
in earlier cells, and one comparison does the rest. The cells only decide the speed: a value that passes a second cut in
its cell is searched for.
"""

from typing import NamedTuple

import numpy as np

from sparkops.ops.arrays.buffers import Flat

_TOLERATED_CROWDING = 0.02
_MOST_CELLS = 2**16
_BLOCK = 16_384  # Keeps every temporary in the CPU's cache.


def distinct_cuts(cuts: Flat) -> tuple[Flat, Flat | None]:
    """Also, where cuts repeat, the number of cuts by the number of distinct ones."""
    distinct, repeats = np.unique(cuts, return_counts=True)
    return distinct, None if len(distinct) == len(cuts) else np.append(0, repeats.cumsum()).astype(np.int32)


class Cells(NamedTuple):
    offset: float
    shift: int
    first: int
    size: int

    @classmethod
    def over(cls, least: float, most: float, offset: float, size: int) -> "Cells":
        low, high = (np.array([least, most]) + offset).view(np.int64).tolist()
        shift = ((high - low) // size).bit_length() or 1
        return cls(offset, shift, low >> shift, (high >> shift) - (low >> shift) + 1)

    def of(self, values: Flat) -> Flat:
        """Never decreasing once it is clipped to the cells."""
        cells = (values + self.offset).view(np.int64)
        cells >>= self.shift
        cells -= self.first
        return cells


def cells_for(cuts: Flat) -> Cells:
    """The fewest that keep nearly all the distinct `cuts` apart."""

    def crowding(cells: Cells) -> int:
        return int(np.count_nonzero(np.diff(cells.of(finite)) == 0))

    finite = np.clip(cuts.astype(np.float64), -1e300, 1e300)
    least, most = finite[[0, -1]].tolist()
    offsets = [(most - least) * 2.0**-power - least for power in (0, 5, 10, 20, 40)]
    limit = max(_MOST_CELLS, 4 * len(cuts))
    for density in (32, 256):
        size = min(density * len(cuts), limit)
        best = min((Cells.over(least, most, offset, size) for offset in offsets), key=crowding)
        if crowding(best) <= _TOLERATED_CROWDING * len(cuts):
            break
    return best


class Grid:
    """Counts the cuts at or below a value. `cuts` are sorted int64 or float64, with at least one."""

    def __init__(self, cuts: Flat) -> None:
        self.cuts, self.counts = distinct_cuts(cuts)
        self.cells = cells_for(self.cuts)
        with np.errstate(over="ignore"):
            cells = self.cells.of(self.cuts).clip(0, self.cells.size - 1)
        self.earlier = np.searchsorted(cells, np.arange(self.cells.size)).astype(np.min_scalar_type(len(cuts) + 1))
        """For each cell, the number of distinct cuts in earlier cells."""
        # The largest int64 reaches the end marker of `_next`, so integers always get the second look.
        self._look_again = bool((cells[1:] == cells[:-1]).any()) or cuts.dtype.kind == "i"
        self._next = np.append(self.cuts, np.nan if cuts.dtype.kind == "f" else np.iinfo(np.int64).max)
        self._next_by_cell = self._next[self.earlier]

    def count(self, values: Flat) -> Flat:
        """The result for NaN is arbitrary."""
        result = np.empty(len(values), np.int32)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(values), _BLOCK):
                block = values[start : start + _BLOCK].astype(self.cuts.dtype, copy=False)
                cells = self.cells.of(block)
                found = self.earlier.take(cells, mode="clip")
                found += (block >= self._next_by_cell.take(cells, mode="clip")).view(np.uint8)
                if self._look_again:
                    short = np.flatnonzero(block >= self._next.take(found, mode="clip"))
                    found[short] = np.searchsorted(self.cuts, block[short], side="right")
                result[start : start + _BLOCK] = found if self.counts is None else self.counts.take(found, mode="clip")
        return result
