"""Finding a value among sorted cuts by arithmetic and a table, where a binary search would mispredict.

A non-decreasing, piecewise linear map sends each value to a cell, and a table says how many cuts lie in earlier
cells. One comparison then settles a cell that holds a single cut. The map only decides the speed: a value that
passes a second cut in its cell is searched for.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparkops.ops.buffers import Flat

_MOST_PIECES = 16
_TOLERATED_CROWDING = 0.04
_MOST_FINE_CELLS = 2**15
_BLOCK = 16_384  # Keeps every temporary in the CPU's cache.


@dataclass(frozen=True)
class Piece:
    """Maps x to `min((x - start) * scale, last)`, truncated."""

    cuts: Flat
    scale: float
    last: int

    @classmethod
    def over(cls, cuts: Flat, density: int) -> "Piece":
        last = max(density * len(cuts), 32)
        span = float(cuts[-1] - cuts[0])
        return cls(cuts, min((last - 0.5) / span, 1e300) if span else 1.0, last)

    @property
    def start(self) -> float:
        return float(self.cuts[0])

    @cached_property
    def crowding(self) -> int:
        """How many cuts share a cell with an earlier one."""
        cells = ((self.cuts - self.start) * self.scale).astype(np.intp)
        return int(np.count_nonzero(cells[1:] == cells[:-1]))

    def halves(self, density: int) -> list["Piece"]:
        count = len(self.cuts)
        places = {int(np.diff(self.cuts).argmax()) + 1, *(count * sixteenth // 16 for sixteenth in (1, 4, 8, 12, 15))}
        options = [[Piece.over(self.cuts[:at], density), Piece.over(self.cuts[at:], density)] for at in places if at]
        return min(options, key=lambda pair: pair[0].crowding + pair[1].crowding)


def fit_pieces(cuts: Flat, density: int) -> list[Piece]:
    """Split the most crowded piece until few cuts are crowded. Each piece costs time, so it must earn its place."""
    pieces = [Piece.over(np.unique(np.clip(cuts.astype(np.float64), -1e300, 1e300)), density)]
    tries = [pieces]
    while len(pieces) < _MOST_PIECES and sum(p.crowding for p in pieces) > _TOLERATED_CROWDING * len(cuts):
        worst = max(range(len(pieces)), key=lambda at: pieces[at].crowding)
        pieces = [*pieces[:worst], *pieces[worst].halves(density), *pieces[worst + 1 :]]
        tries.append(pieces)
    return min(tries, key=lambda tried: sum(p.crowding for p in tried) / len(cuts) + 0.01 * len(tried))


def distinct_cuts(cuts: Flat) -> tuple[Flat, Flat | None]:
    """Also, where cuts repeat, the number of cuts by the number of distinct ones."""
    distinct, repeats = np.unique(cuts, return_counts=True)
    return distinct, None if len(distinct) == len(cuts) else np.append(0, repeats.cumsum()).astype(np.int32)


class Grid:
    """Counts the cuts at or below a value. `cuts` are sorted int64 or float64, with at least one."""

    def __init__(self, cuts: Flat) -> None:
        self.cuts, self.counts = distinct_cuts(cuts)
        self.pieces = fit_pieces(self.cuts, 32 if len(self.cuts) < 4096 else 4)
        if len(self.pieces) > 1:  # One fine piece is faster than choosing among several, if it is enough.
            fine = Piece.over(np.concatenate([piece.cuts for piece in self.pieces]), _MOST_FINE_CELLS // len(self.cuts))
            self.pieces = [fine] if fine.crowding <= _TOLERATED_CROWDING * len(self.cuts) else self.pieces
        self.first_cells = np.cumsum([0, *(piece.last + 1 for piece in self.pieces)])
        self._starts, self._scales, self._lasts = np.array([(p.start, p.scale, p.last) for p in self.pieces]).T.copy()
        with np.errstate(over="ignore"):
            cells = self._cells(self.cuts)
        narrow = np.min_scalar_type(len(cuts) + 1)
        self.earlier = np.searchsorted(cells, np.arange(self.first_cells[-1])).astype(narrow)
        """For each cell, the number of distinct cuts in earlier cells."""
        self._crowded = bool((cells[1:] == cells[:-1]).any())
        self._next = np.append(self.cuts, np.nan if cuts.dtype.kind == "f" else np.iinfo(np.int64).max)
        self._next_by_cell = self._next[self.earlier]

    def _cells(self, values: Flat) -> Flat:
        if len(self.pieces) == 1:
            place = values - self._starts[0]
            place *= self._scales[0]
            return place.clip(0, self._lasts[0], out=place).astype(np.intp)
        passed = np.zeros(len(values), np.uint8)
        for start in self._starts[1:]:
            passed += (values >= start).view(np.uint8)
        piece = passed.astype(np.intp)
        place = values - self._starts.take(piece, mode="clip")
        place *= self._scales.take(piece, mode="clip")
        np.minimum(place, self._lasts.take(piece, mode="clip"), out=place)
        cells = place.clip(0, np.inf, out=place).astype(np.intp)
        cells += self.first_cells.take(piece, mode="clip")
        return cells

    def count(self, values: Flat) -> Flat:
        """The result for NaN is arbitrary."""
        result = np.empty(len(values), np.int32)
        # The largest int64 reaches the end marker of `_next`, so integers always get the second look.
        look_again = self._crowded or self.cuts.dtype.kind == "i"
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(values), _BLOCK):
                block = values[start : start + _BLOCK].astype(self.cuts.dtype, copy=False)
                cells = self._cells(block)
                found = self.earlier.take(cells, mode="clip")
                found += (block >= self._next_by_cell.take(cells, mode="clip")).view(np.uint8)
                if look_again:
                    short = np.flatnonzero(block >= self._next.take(found, mode="clip"))
                    found[short] = np.searchsorted(self.cuts, block[short], side="right")
                result[start : start + _BLOCK] = found if self.counts is None else self.counts.take(found, mode="clip")
        return result
