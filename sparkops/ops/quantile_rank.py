"""QuantileRank."""

import bisect
import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, doubles, nulls, wrap
from sparkops.ops.base import ElementWise, RowFunction
from sparkops.ops.errors import checked_bool
from sparkops.ops.types import require_numbers

LEAST_TAIL = 1e-7
"""Where the probit stops, at about 5.2 deviations, as scikit-learn's does."""
KNOTS_IN_DEVIATION = 128


@functools.cache
def normal_knots() -> tuple[list[float], list[float]]:
    """The normal's tail and density at evenly spaced points up to 0, without the last digits, which vary by platform.

    The probit is a series about the nearest of them. That takes no logarithm, so Java's has the same bits.
    """
    points = (np.arange(-6 * KNOTS_IN_DEVIATION, 1) / KNOTS_IN_DEVIATION).tolist()
    tails = [float(f"{math.erfc(-z / math.sqrt(2)) / 2:.11e}") for z in points]
    return tails, [float(f"{statistics.NormalDist().pdf(z):.11e}") for z in points]


def lower_probit(beyond_knot: Any, knot: Any, density: Any) -> Any:
    z, d = knot / KNOTS_IN_DEVIATION - 6, beyond_knot / density
    return z + d * (1 + d * (z / 2 + d * ((1 + 2 * z * z) / 6 + d * z * (7 + 6 * z * z) / 24)))


def _probits(ranks: Flat) -> Flat:
    (tails, densities), tail = map(np.array, normal_knots()), np.maximum(np.minimum(ranks, 1 - ranks), LEAST_TAIL)
    knots = np.searchsorted(tails, tail, side="right") - 1
    lower = lower_probit(tail - tails[knots], knots, densities[knots])
    return np.where(ranks > 0.5, -lower, lower)


@dataclass(frozen=True)
class QuantileRank(ElementWise):
    """Each element's rank from 0 to 1, on the line through evenly spaced `quantiles`, or with `normal` its probit.

    A value that several quantiles have gets the middle of their ranks, unless it is the least or the greatest.
    """

    restates = True

    quantiles: Sequence[float]
    normal: bool = False

    def __post_init__(self) -> None:
        values = np.array(self.quantiles, np.float64)
        with np.errstate(all="ignore"):
            if values.ndim != 1 or not len(values) or not np.isfinite(np.ptp(values)) or (np.diff(values) < 0).any():
                raise ValueError("quantiles must be finite numbers in order, and at least one.")
        self._store(quantiles=tuple(values.tolist()), normal=checked_bool("normal", self.normal))

    def element_type(self, source: pa.DataType) -> pa.DataType:
        require_numbers(source)
        return pa.float64()

    def on_values(self, values: pa.Array) -> pa.Array:
        x, known, last = doubles(values), np.array(self.quantiles), len(self.quantiles) - 1
        above = np.searchsorted(known, x, side="right").clip(None, last)
        low, first_alike = known[above - 1], np.searchsorted(known, known)[above - 1]
        with np.errstate(all="ignore"):
            places = np.where(x == low, (first_alike + above - 1) / 2, above - 1 + (x - low) / (known[above] - low))
            ranks = np.where(x <= known[0], 0.0, np.where(x >= known[-1], 1.0, places / last))
            return wrap(_probits(ranks) if self.normal else ranks, nulls(values))

    def on_value(self, source: pa.DataType) -> RowFunction:
        known, last, (tails, densities) = self.quantiles, len(self.quantiles) - 1, normal_knots()

        def rank_of(x: Any) -> Any:
            if x is None or (x := float(x)) != x:
                return x
            if not known[0] < x < known[-1]:
                return float(x > known[0])
            low = known[(above := bisect.bisect_right(known, x)) - 1]
            if x == low:
                return (bisect.bisect_left(known, x) + above - 1) / 2 / last
            return (above - 1 + (x - low) / (known[above] - low)) / last

        def probit_of(x: Any) -> Any:
            if (rank := rank_of(x)) is None or rank != rank:
                return rank
            knot = bisect.bisect_right(tails, tail := max(min(rank, 1 - rank), LEAST_TAIL)) - 1
            lower = lower_probit(tail - tails[knot], knot, densities[knot])
            return -lower if rank > 0.5 else lower

        return probit_of if self.normal else rank_of
