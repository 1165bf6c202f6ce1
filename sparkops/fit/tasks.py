"""The collector's three steps on the executors.

A partial state is addressed to its statistic's number. Counts of values may outgrow any one worker, so they first go
to shards, at negative addresses, by the hash of the value.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.engine.bundles import Bundles
from sparkops.fit import parcels
from sparkops.fit.base import Elements, Statistic
from sparkops.fit.counts import MostFrequent, added_up
from sparkops.ops.buffers import Flat, single
from sparkops.ops.hashing import xxhash64
from sparkops.plan.kernels import gathered

_BATCH_ROWS = 2**18
_MOST_HELD_BYTES = 96 * 2**20
_MOST_UNMERGED_BYTES = 16 * 2**20
_SHARDS = 512

Batches = Iterable[pa.RecordBatch]
Parcels = Iterator[tuple[int, Any]]


def _grouped(table: pa.Table, groups: Flat) -> Iterator[tuple[int, pa.Table]]:
    """Copies, since a slice would be pickled with all of its table."""
    table, order = table.combine_chunks(), np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    return zip(numbers.tolist(), map(table.take, np.split(order, starts[1:])), strict=False)


def _folded(merge: Callable[[list[Any]], Any], pickled: Iterable[bytes]) -> Any:
    """A state that keeps growing waits for as much again before the next merge, which keeps the time linear."""
    states, room = [], _MOST_UNMERGED_BYTES
    for data in pickled:
        states.append(pickle.loads(data))
        room -= len(data)
        if room < 0:
            states = [merge(states)]
            room = max(_MOST_UNMERGED_BYTES, getattr(states[0], "nbytes", 0))
    return merge(states)


@dataclass
class Tasks:
    statistics: Sequence[Statistic[Any]]
    columns: Sequence[int]
    """For each statistic, the column that it reads."""
    bundles: Bundles

    def summarize(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Reduce one partition of the data to partial states."""
        return parcels.sent(self._partial_states(batches))

    def add_up(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Total each shard, and drop the values that are not among the most frequent even there."""
        return parcels.sent(self._totals(batches))

    def finish(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        return parcels.sent(
            (number, self.statistics[number].result(_folded(self.statistics[number].merge, states)))
            for number, states in parcels.received(parcels.rows_of(batches))
        )

    def _partial_states(self, batches: Batches) -> Parcels:
        states: dict[int, Any] = {}
        counts: dict[int, list[pa.Table]] = {}
        held = 0
        for columns in gathered((self.bundles.unpack(batch.columns) for batch in batches), _BATCH_ROWS):
            elements = list(map(Elements.of, columns))
            for number, (statistic, column) in enumerate(zip(self.statistics, self.columns, strict=True)):
                state = statistic.of(elements[column])
                if isinstance(statistic, MostFrequent):
                    counts.setdefault(number, []).append(state)
                    held += state.nbytes
                else:
                    states[number] = statistic.merge([states[number], state]) if number in states else state
            if held > _MOST_HELD_BYTES:
                yield from _sharded(counts)
                counts, held = {}, 0
        yield from _sharded(counts)
        yield from states.items()

    def _totals(self, batches: Batches) -> Parcels:
        totals, held = [], 0
        for address, states in parcels.received(parcels.rows_of(batches)):
            if address >= 0:
                yield address, _folded(self.statistics[address].merge, states)
                continue
            totals.append(_folded(added_up, states))
            held += totals[-1].nbytes
            if held > _MOST_HELD_BYTES:
                yield from self._leaders(totals)
                totals, held = [], 0
        yield from self._leaders(totals)

    def _leaders(self, totals: Sequence[pa.Table]) -> Parcels:
        if totals:
            table = pa.concat_tables(totals)
            for number, own in _grouped(table.select(["key", "count"]), table["statistic"].to_numpy()):
                yield number, self.statistics[number].merge([own])


def _sharded(counts: dict[int, list[pa.Table]]) -> Parcels:
    if counts:
        totals = {number: added_up(tables) for number, tables in counts.items()}
        table = pa.concat_tables(
            own.append_column("statistic", pa.array(np.full(len(own), number, np.int32)))
            for number, own in totals.items()
        )
        hashes = np.concatenate([xxhash64(single(own["key"])) for own in totals.values()])
        yield from _grouped(table, (hashes % _SHARDS - _SHARDS).astype(np.int16))
