"""A statistic of a column whose gaps get its mean, taken in the same scan as the mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.elements import Elements
from sparkops.stats.base import OfNumbers, RowCount, State, Statistic, part, together
from sparkops.stats.moments import MomentsOf


@dataclass(frozen=True)
class MeanFilled(Statistic):
    """The gaps are only counted, and join `statistic` as one repeated value at the end. For scalars alone."""

    statistic: OfNumbers
    precision: type[np.floating[Any]]
    """Of the filled column."""
    fill: float | None = None
    """Kept for a further scan, which might round the mean differently."""

    @property
    def _parts(self) -> dict[str, Statistic]:
        return {"rows": RowCount(), "moments": MomentsOf(), "present": self.statistic}

    def of(self, *columns: Elements) -> State:
        return together(**{name: each.of(*columns) for name, each in self._parts.items()})

    def merge(self, states: State) -> State:
        return together(**{name: each.merge(part(states, name)) for name, each in self._parts.items()})

    def finish(self, state: State) -> pa.Table:
        rows, moments = RowCount().result(part(state, "rows")), MomentsOf().result(part(state, "moments"))
        if not moments or not np.isfinite(moments.mean):
            return pa.table({})  # Impute reports it.
        fill = float(self.precision(moments.mean)) if self.fill is None else self.fill
        filled = self.statistic.with_repeats(part(state, "present"), fill, rows - moments.values)
        return together(finished=self.statistic.finish(filled)).append_column("fill", [[fill]])

    def result(self, finished: pa.Table) -> Any:
        result = self.statistic.result(part(finished, "finished")) if len(finished) else None
        if isinstance(result, OfNumbers):
            return replace(self, statistic=result, fill=finished["fill"][0].as_py())
        return result
