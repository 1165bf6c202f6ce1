"""Collecting statistics by their own definitions, in Python workers. A statistic is known by its request's number."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine.python import state_rows
from sparkops.engine.python.udfs import on_executor
from sparkops.engine.python.worker import Worker
from sparkops.engine.schemas import spark_type
from sparkops.plan.kernels import gathered
from sparkops.stats.base import State, Statistic
from sparkops.stats.collector import Partition, Request
from sparkops.stats.counts import Counted, added_up, measure_names

_BATCH_ROWS = 2**17
_MOST_HELD_BYTES, _MOST_HELD_BYTES_EACH = 64 * 2**20, 4 * 2**20

Batches = Iterable[pa.RecordBatch]


def scan(frame: DataFrame, worker: Worker, requests: Sequence[Request]) -> list[pa.Table | None]:
    """Each request's finished state. `worker` turns the frame's batches into the columns that they read."""
    tasks, spark = Tasks(requests), frame.sparkSession
    schema = T.StructType([T.StructField(field.name, spark_type(field.type)) for field in tasks.schema])
    states = frame.mapInArrow(on_executor(functools.partial(tasks.summarize, worker), spark), schema)
    if tasks.counted:
        totals = states.groupBy(*state_rows.KEYS.names).agg(*(F.sum(name).alias(name) for name in schema.names[3:]))
        states = totals.mapInArrow(on_executor(tasks.keep_leaders, spark), schema)
    states = states.repartition("statistic").sortWithinPartitions("statistic", "key")
    rows = states.mapInArrow(on_executor(tasks.finish, spark), schema).select("statistic", "chunk").collect()
    finished = {number: next(own) for number, own in state_rows.states_in((row[0], row[1]) for row in rows)}
    return list(map(finished.get, range(len(requests))))


class _Merger:
    """A state that keeps growing waits for as much again before the next merge, which keeps the time linear."""

    def __init__(self, statistic: Statistic, size: int) -> None:
        self._merge = statistic.leaders if isinstance(statistic, Counted) else statistic.merge
        self.states = list[State]()
        self._room = self._size = size

    def add(self, state: State) -> None:
        self.states.append(state)
        self._room -= state.nbytes
        if self._room < 0:
            self.states = [self.merged()]
            self._room = max(self._size, self.states[0].nbytes)

    def merged(self) -> State:
        return self._merge(pa.concat_tables(self.states))


def _added_up(states: Sequence[State]) -> State:
    """One batch's state has each key only once already."""
    return added_up(*states) if states[1:] else states[0]


class _SpillingPartition(Partition):
    """It holds counted states apart, for the task to pass on when they fill their memory."""

    def __init__(self, requests: Sequence[Request]) -> None:
        super().__init__(requests)
        self._counts, self._held = defaultdict[int, list[State]](list), 0

    def keep(self, number: int, state: State) -> None:
        if not isinstance(self.requests[number].statistic, Counted):
            return super().keep(number, state)
        self._counts[number].append(state)
        self._held += state.nbytes
        return None

    @property
    def is_full(self) -> bool:
        return self._held > min(_MOST_HELD_BYTES, _MOST_HELD_BYTES_EACH * len(self._counts))

    def spill(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        self._held = 0
        for number in list(self._counts):
            yield from state_rows.by_key(number, _added_up(self._counts.pop(number)), schema)


@dataclass
class Tasks:
    """The three steps of a scan, with a shuffle between each two."""

    requests: Sequence[Request]

    @property
    def counted(self) -> dict[int, Counted]:
        return {number: each for number, (_, each) in enumerate(self.requests) if isinstance(each, Counted)}

    @property
    def schema(self) -> pa.Schema:
        return state_rows.schema_with(max((each.measures for each in self.counted.values()), default=0))

    def summarize(self, worker: Worker, batches: Batches) -> Iterator[pa.RecordBatch]:
        partition, schema = _SpillingPartition(self.requests), self.schema
        for columns in gathered(worker.results(batch.columns for batch in batches), _BATCH_ROWS):
            partition.add(columns)
            if partition.is_full:
                yield from partition.spill(schema)
        yield from partition.spill(schema)
        yield from state_rows.in_chunks(partition.states.items(), schema)

    def keep_leaders(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        """Of this partition's share of the totals by key, only those that may be in a result go on."""
        share = min(_MOST_HELD_BYTES // len(self.requests), _MOST_HELD_BYTES_EACH)
        counted, schema = self.counted, self.schema
        mergers = {number: _Merger(each, share) for number, each in counted.items()}
        for columns in gathered((batch.columns for batch in batches), _BATCH_ROWS):
            batch = pa.record_batch(columns, schema=schema)
            yield batch.filter(pc.is_valid(batch["chunk"]))
            for number, merger in mergers.items():
                names = ["key", "count", *measure_names(counted[number].measures)]
                own = pa.table({name: batch[name] for name in names}).filter(pc.equal(batch["statistic"], number))
                if len(own):
                    merger.add(own)
        yield from state_rows.in_chunks(((n, each.merged()) for n, each in mergers.items() if each.states), schema)

    def finish(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        def finished(statistic: Statistic, states: Iterable[State]) -> pa.Table:
            merger = _Merger(statistic, _MOST_HELD_BYTES_EACH)
            for state in states:
                merger.add(state)
            return statistic.finish(merger.merged())

        chunks = (row for b in batches for row in zip(b["statistic"].to_pylist(), b["chunk"].to_pylist(), strict=True))
        results = ((n, finished(self.requests[n].statistic, own)) for n, own in state_rows.states_in(chunks))
        return state_rows.in_chunks(results, self.schema)
