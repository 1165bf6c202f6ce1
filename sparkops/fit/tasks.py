"""The collector's three steps on the executors. Between them travel rows of (statistic, key, count)."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.engine.worker import as_declared
from sparkops.fit.base import Elements, Statistic
from sparkops.fit.counts import MostFrequent
from sparkops.ops.buffers import raw
from sparkops.plan.kernels import gathered

ROWS_DDL = "statistic int, key binary, count long"
_ROWS = pa.schema([("statistic", pa.int32()), ("key", pa.binary()), ("count", pa.int64())])
_BATCH_ROWS = 2**18
_MOST_HELD_BYTES = 96 * 2**20


def _rows(number: int, keys: Any, counts: Any) -> Iterator[pa.RecordBatch]:
    table = pa.table([np.full(len(keys), number, np.int32), keys, counts], names=_ROWS.names).cast(_ROWS)
    yield from table.to_batches(2**16)


def _packed(number: int, value: Any) -> Iterator[pa.RecordBatch]:
    return _rows(number, [pickle.dumps(value)], [1])


@dataclass
class Tasks:
    statistics: Sequence[Statistic[Any]]
    columns: Sequence[int]
    """For each statistic, the column that it reads."""
    types: Sequence[pa.DataType]

    def summarize(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Reduce one partition of the data to partial states."""
        held: dict[int, list[Any]] = {}
        declared = ([as_declared(*pair) for pair in zip(batch.columns, self.types, strict=True)] for batch in batches)
        for columns in gathered(declared, _BATCH_ROWS, 64 * 2**20):
            counted_bytes = 0
            for number, (statistic, column) in enumerate(zip(self.statistics, self.columns, strict=True)):
                states = held.setdefault(number, [])
                states.append(statistic.of(Elements.of(columns[column])))
                if isinstance(statistic, MostFrequent):
                    counted_bytes += sum(state.nbytes for state in states)
                else:
                    states[:] = [statistic.merge(states)]
            if counted_bytes > _MOST_HELD_BYTES:
                yield from self._emit(held)
        yield from self._emit(held)

    def _emit(self, held: dict[int, list[Any]]) -> Iterator[pa.RecordBatch]:
        while held:
            number, states = held.popitem()
            state = self.statistics[number].merge(states)
            if isinstance(state, pa.Table):
                yield from _rows(number, state["key"], state["count"])
            else:
                yield from _packed(number, state)

    def _reduce(self, batches: Iterable[pa.RecordBatch]) -> dict[int, Any]:
        """One state for each statistic, from rows whose counts Spark has added up."""
        states: dict[int, Any] = {}
        for columns in gathered((batch.columns for batch in batches), _BATCH_ROWS):
            rows = pa.table(columns, names=_ROWS.names).take(pc.sort_indices(columns[0]))
            numbers, sizes = np.unique(raw(columns[0]), return_counts=True)
            for number, end, size in zip(numbers.tolist(), sizes.cumsum(), sizes, strict=True):
                own, statistic = rows.slice(end - size, size), self.statistics[number]
                earlier = [states[number]] if number in states else []
                if isinstance(statistic, MostFrequent):
                    totals = pa.table({"key": own["key"].cast(pa.string()), "count": own["count"]})
                    states[number] = statistic.leaders([*earlier, totals])
                else:
                    # Identical states from several partitions arrive as one row with their number.
                    unpacked = [[pickle.loads(row["key"])] * row["count"] for row in own.to_pylist()]
                    states[number] = statistic.merge([*earlier, *(state for same in unpacked for state in same)])
        return states

    def shorten(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Drop the values that are not among the most frequent even in this share of the totals."""
        return self._emit({number: [state] for number, state in self._reduce(batches).items()})

    def finish(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number, state in self._reduce(batches).items():
            yield from _packed(number, self.statistics[number].result(state))
