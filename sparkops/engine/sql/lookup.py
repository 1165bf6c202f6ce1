"""Tables with which one lookup gives a bucket exactly, since lookups are what Bucketize costs in SQL.

The range of the cuts is split into segments, and each segment into cells whose width is a power of two. With
`unit(x) = floor(x / width)`, the bucket of x is `unit(x - table[unit(x) - first]) + base`: an entry is its cell's cut,
less one width for each bucket. For floats that is exact while there are fewer buckets than cells between the cut and
zero, so `base` is the bucket nearest to zero. Every entry is checked, and a cell that fails has none.
"""

from typing import Any, NamedTuple

import numpy as np

from sparkops.ops.arrays.buffers import Flat

# Costs, in cells. A segment adds a branch that mispredicts, and a gap within one cell sends its values the slow way.
_SEGMENT, _ALL_GAPS_CROWDED, _LEAST_FOR_A_CROWDED_GAP = 1000, 15_000, 100
_MOST_SEGMENTS = 6
_MOST_WIDEST_CELLS = 2**14


class Segment(NamedTuple):
    """Serves from the cut at `start` up to the one at `end`."""

    start: int
    end: int
    exponent: int
    first: int
    base: int
    table: list[Any]
    unsure: Flat
    """The cuts that a value in a cell with no entry must be compared with, by index."""


def before(values: Flat) -> Flat:
    """The next lower values."""
    with np.errstate(all="ignore"):
        return np.nextafter(values, -np.inf) if values.dtype.kind == "f" else values - 1


def _unit(values: Flat, exponent: Any) -> Flat:
    return np.floor(values * 2.0**-exponent) if values.dtype.kind == "f" else values >> exponent


def segments(cuts: Flat, buckets: Flat) -> list[Segment]:
    """None at all if the arithmetic could overflow. `cuts` are distinct, and `buckets` has one more than they."""
    if cuts.dtype.kind == "f":
        limits, fits = (-1022, 1022), np.isfinite(cuts).all()
    else:
        limits = 0, 61 - int(buckets[-1]).bit_length()
        fits = cuts[0] > -(2**62) and cuts[-1] < 2**62 and (cuts[-1] - cuts[0]) >> limits[1] < _MOST_WIDEST_CELLS
    with np.errstate(all="ignore"):
        return (
            [_segment(cuts, buckets.astype(np.int64), *span) for span in _cheapest_spans(cuts, limits)] if fits else []
        )


def _cheapest_spans(cuts: Flat, limits: tuple[int, int]) -> list[tuple[int, int, int]]:
    """Each segment's start, end and exponent, by dynamic programming over the gaps between cuts."""
    exponents = np.unique((np.floor(np.log2(np.diff(cuts))) + [[0], [1]]).clip(*limits)).astype(np.int64)
    cells = np.fmin(np.diff(_unit(cuts, exponents[:, None])), 1e9)
    crowded = max(_ALL_GAPS_CROWDED / len(cuts), _LEAST_FOR_A_CROWDED_GAP)
    so_far = np.pad(np.where(cells, cells, crowded).cumsum(axis=1), ((0, 0), (1, 0)))

    # For each number of segments, the least cost up to each cut, and the exponent of the last segment.
    costs = [np.append(0, np.full(len(cuts) - 1, np.inf))]
    lasts: list[Flat] = []
    while len(lasts) < _MOST_SEGMENTS:
        by_exponent = so_far + np.minimum.accumulate(costs[-1] - so_far, axis=1)
        if by_exponent[:, -1].min() + _SEGMENT > costs[-1][-1]:
            break
        costs.append(by_exponent.min(axis=0))
        lasts.append(by_exponent.argmin(axis=0))

    spans, end = [], len(cuts) - 1
    for cost, last in zip(costs[-2::-1], lasts[::-1], strict=True):
        if end:
            start = int((cost - so_far[last[end]])[:end].argmin())
            spans.append((start, end, int(exponents[last[end]])))
            end = start
    return spans[::-1]


def _segment(cuts: Flat, buckets: Flat, start: int, end: int, exponent: int) -> Segment:
    def reached(values: Flat) -> Flat:
        return np.searchsorted(cuts, values, side="right")

    floats = cuts.dtype.kind == "f"
    width = 2.0**exponent if floats else 1 << exponent
    ends = np.append(cuts[start], before(cuts[end]))
    first, last = map(int, _unit(ends, exponent))
    edges = np.arange(first, last + 2) * width
    # Dividing the tiniest negative values by a width above 1 gives zero.
    least = np.where(edges[:-1] == 0, -5e-324 * int(width) * (width > 1), edges[:-1]) if floats else edges[:-1]
    least, most = least.clip(*ends), np.maximum(before(edges[1:]), least).clip(*ends)
    cut = np.maximum(cuts[reached(most) - 1], least)
    base = int(buckets[reached(ends[0] * 0).clip(start + 1, end)]) if floats else 0
    table = np.where(cut > least, cut, edges[:-1]) - (buckets[reached(most)] - base) * width

    # The formula never decreases, so these four values prove a cell.
    tried = np.stack([least, np.maximum(before(cut), least), cut, most])
    right = (_unit(tried - table, exponent) + base == buckets[reached(tried)]).all(axis=0)
    wrong = ~right | (reached(most) - reached(least) > 1)
    unsure = [np.arange(low, high + 1) for low, high in reached(np.stack([least, most])[:, wrong]).T]
    entries = np.ma.masked_array(table, wrong).tolist()
    return Segment(start, end, exponent, first, base, entries, np.concatenate([np.zeros(0, np.intp), *unsure]))
