"""How often a column is missing, and how often each of its ids occurs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import raw
from sparkops.ops.arrays.elements import Elements
from sparkops.stats.base import State, Statistic, arrays
from sparkops.stats.counts import added_up

_MOST_TALLIED = 2**23
_MOST_LISTED = 1024
_MISSING, _ALL = -1, -2
UNKNOWN: dict[str, Any] = dict.fromkeys(("null_rate", "used", "fullest", "counts", "coverage"))


@dataclass(frozen=True)
class Occupancy(Statistic):
    """Gives the figures of a summary's row. Its state counts each id, the missing elements, and all the elements."""

    ids: int | None = None
    first_label: int | None = None
    """For a vocabulary's output, the first id that is a label."""

    def of(self, *columns: Elements) -> State:
        (elements,) = columns
        missing = elements.nulls + elements.nans
        tallied = raw(elements.values) if self.ids and self.ids <= _MOST_TALLIED else np.zeros(0, np.int64)
        ids, counts = np.unique(tallied, return_counts=True)
        total = len(elements.values) + elements.zeros + missing
        return pa.table({"key": np.append(ids, [_MISSING, _ALL]), "count": np.append(counts, [missing, total])})

    def merge(self, states: State) -> State:
        return added_up(states)

    def finish(self, state: State) -> pa.Table:
        keys, counts = arrays(state)
        total, missing = (int(counts[keys == each].sum()) for each in (_ALL, _MISSING))
        ids, counts, figures = keys[keys >= 0], counts[keys >= 0], dict[str, Any]()
        if self.ids and len(ids):
            figures = {"used": len(ids), "fullest": counts.max() / counts.sum()}
            if self.ids <= _MOST_LISTED:
                figures["counts"] = np.bincount(ids, counts, self.ids).astype(np.int64)
            if self.first_label:
                missing = int(counts[ids == 0].sum())
                figures["coverage"] = (
                    counts[ids >= self.first_label].sum() / (total - missing) if total > missing else None
                )
        return pa.Table.from_pylist([figures | {"null_rate": missing / total if total else None}])

    def result(self, finished: pa.Table) -> dict[str, Any]:
        return UNKNOWN | finished.to_pylist()[0]
