"""What is known about a watched column, and the points that it makes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sparkops.fit.moments import Moments
from sparkops.ops.arrays.buffers import doubles
from sparkops.ops.arrays.elements import Elements
from sparkops.ops.types import Spec
from sparkops.plan.schema import Path
from sparkops.tensorboard.points import Histogram, systemml_tag

AGGREGATES = ("sum", "mean", "var", "sd", "min", "max", "count", "nulls")


@dataclass(frozen=True)
class Totals:
    moments: Moments = field(default_factory=Moments)
    nulls: int = 0
    bins: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.moments + other.moments, self.nulls + other.nulls, self.bins + other.bins)

    def aggregates(self) -> dict[str, float]:
        """Only those that exist: no values have no mean, and one value has no variance."""
        moments = self.moments
        known: dict[str, float] = {"count": moments.count, "nulls": self.nulls}
        if moments.count:
            known |= {"sum": moments.sum, "mean": moments.mean, "min": moments.min, "max": moments.max}
        if moments.count > 1:
            variance = moments.variance if math.isfinite(moments.max - moments.min) else math.nan
            known |= {"var": variance, "sd": math.sqrt(variance)}
        return known

    def matches(self, other: "Totals") -> bool:
        """Whether these could be `other`'s values, added in another order. Histograms are not compared."""
        ours, theirs = self.moments, other.moments
        if (ours.count, self.nulls) != (theirs.count, other.nulls):
            return False
        if not ours.count:
            return True
        rounding = 1e-12 * max((abs(x) for x in (ours.min, ours.max) if math.isfinite(x)), default=0)
        places = [(each.min, each.max, each.mean) for each in (ours, theirs)]
        spreads = [math.sqrt(each.squares / each.count) for each in (ours, theirs)]
        return np.allclose(places[0], places[1], rtol=0, atol=rounding, equal_nan=True) and np.allclose(
            spreads[0], spreads[1], rtol=1e-6, atol=rounding, equal_nan=True
        )


@dataclass(frozen=True)
class Reading:
    """One pass over a frame, or over a part of it."""

    rows: int
    totals: Sequence[Totals]
    """For each watched column."""

    def matches(self, other: "Reading") -> bool:
        return self.rows == other.rows and all(map(Totals.matches, self.totals, other.totals))


@dataclass(frozen=True)
class Watched:
    name: str
    path: Path
    spec: Spec
    aggregates: Sequence[str]
    var_type: str

    @property
    def bin_width(self) -> int:
        return Histogram.width_for(self.spec.ids or 0)

    def totals(self, cells: pa.Array) -> Totals:
        elements, bins = Elements(cells), Counter[int]()
        if self.spec.ids:
            ids = doubles(elements.values)
            counts = np.bincount(ids[(ids >= 0) & (ids < self.spec.ids)].astype(np.int64) // self.bin_width)
            bins = Counter(dict(enumerate(counts.tolist())))
        return Totals(Moments.of(elements), elements.nulls, +bins)

    def values(self, totals: Totals) -> dict[str, float | Histogram | None]:
        """By tag, with None where finite numbers overflowed float64."""
        known, finite = totals.aggregates(), math.isfinite(totals.moments.min) and math.isfinite(totals.moments.max)
        values: dict[str, float | Histogram | None] = {
            name: None if finite and not math.isfinite(known[name]) else known[name]
            for name in self.aggregates
            if name in known
        }
        if self.spec.ids and totals.bins:
            bins = range(math.ceil(self.spec.ids / self.bin_width))
            values["occupancy"] = Histogram([totals.bins[at] for at in bins], self.bin_width)
        return {systemml_tag(self.name, self.var_type, name): value for name, value in values.items()}
