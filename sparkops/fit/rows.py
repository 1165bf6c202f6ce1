"""Statistics' states as rows of a DataFrame.

A counted state is a row for each key, for Spark to add up. Any other is pickled, and cut into chunks whose keys are
unique and ascend, so that adding up leaves them alone and sorting puts them back in order.
"""

import itertools
import pickle
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

DDL = "statistic int, key string, chunk binary, count bigint"
SCHEMA = pa.schema({"statistic": pa.int32(), "key": pa.string(), "chunk": pa.binary(), "count": pa.int64()})
# Spark 3.5 limits a batch by its rows alone, so rows must be short. A shorter chunk ends a value.
_CHUNK = 8192
_BATCH_CHUNKS = 1024
_BATCH_KEYS = 2**16


def of_counts(statistic: int, counts: pa.Table) -> list[pa.RecordBatch]:
    columns = [np.full(len(counts), statistic, np.int32), counts["key"], pa.nulls(len(counts), pa.binary())]
    return pa.table([*columns, counts["count"]], schema=SCHEMA).to_batches(_BATCH_KEYS)


def of_values(values: Iterable[tuple[int, Any]], partition: int) -> Iterator[pa.RecordBatch]:
    pickled = ((statistic, pickle.dumps(value)) for statistic, value in values)
    chunks = ((number, data[at : at + _CHUNK]) for number, data in pickled for at in range(0, len(data) + 1, _CHUNK))
    rows = ((number, f"{partition:08x}{at:08x}", chunk, None) for at, (number, chunk) in enumerate(chunks))
    while batch := list(itertools.islice(rows, _BATCH_CHUNKS)):
        yield pa.record_batch(list(zip(*batch, strict=True)), schema=SCHEMA)


def values_in(rows: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Each statistic's pickled values, from its chunks in order."""

    def joined(own: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
        chunks = []
        for _, chunk in own:
            chunks.append(chunk)
            if len(chunk) < _CHUNK:
                yield b"".join(chunks)
                chunks = []

    return ((statistic, joined(own)) for statistic, own in itertools.groupby(rows, lambda row: row[0]))
