"""Statistics' states as rows of a DataFrame.

A counted state is a row for each key, for Spark to add up. Any other is an Arrow stream, cut into chunks whose keys are
unique and ascend, so that adding up leaves them alone and sorting puts them back in order.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from sparkops.stats.base import State
from sparkops.stats.counts import measure_names

KEYS = pa.schema({"statistic": pa.int32(), "key": pa.string(), "chunk": pa.binary()})
# Spark 3.5 limits a batch by its rows alone, so rows must be short. A shorter chunk ends a state.
_CHUNK = 8192
_BATCH_CHUNKS = 1024
_BATCH_KEYS = 2**16


def schema_with(measures: int) -> pa.Schema:
    return pa.schema([*KEYS, ("count", pa.int64()), *((name, pa.float64()) for name in measure_names(measures))])


def _filled(columns: dict[str, Any], schema: pa.Schema) -> pa.Table:
    count = len(columns["key"])
    return pa.table([columns.get(field.name, pa.nulls(count, field.type)) for field in schema], schema=schema)


def by_key(statistic: int, counts: State, schema: pa.Schema) -> list[pa.RecordBatch]:
    columns = {name: counts[name] for name in counts.column_names}
    return _filled(columns | {"statistic": np.full(len(counts), statistic, np.int32)}, schema).to_batches(_BATCH_KEYS)


def _chunks(state: State) -> Iterator[bytes]:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), state.schema) as stream:
        stream.write_table(state.combine_chunks())
    data = sink.getvalue().to_pybytes()
    return (data[at : at + _CHUNK] for at in range(0, len(data) + 1, _CHUNK))


def in_chunks(states: Iterable[tuple[int, State]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """It runs in a task, whose partition keeps its keys apart from the others'."""
    task = TaskContext.get()
    assert task
    chunks = ((number, chunk) for number, state in states for chunk in _chunks(state))
    rows = ((number, f"{task.partitionId():08x}{at:08x}", chunk) for at, (number, chunk) in enumerate(chunks))
    while batch := list(itertools.islice(rows, _BATCH_CHUNKS)):
        yield from _filled(dict(zip(KEYS.names, zip(*batch, strict=True), strict=True)), schema).to_batches()


def states_in(rows: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, Iterator[State]]]:
    """Each statistic's states, from its chunks in order."""

    def joined(own: Iterable[tuple[int, bytes]]) -> Iterator[State]:
        chunks = []
        for _, chunk in own:
            chunks.append(chunk)
            if len(chunk) < _CHUNK:
                yield pa.ipc.open_stream(b"".join(chunks)).read_all()
                chunks = []

    return ((statistic, joined(own)) for statistic, own in itertools.groupby(rows, lambda row: row[0]))
