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

KEYS = pa.schema({"statistic": pa.int32(), "key": pa.string(), "chunk": pa.binary()})
# Spark 3.5 limits a batch by its rows alone, so rows must be short. A shorter chunk ends a value.
_CHUNK = 8192
_BATCH_CHUNKS = 1024
_BATCH_KEYS = 2**16


def measure_names(count: int) -> list[str]:
    return [f"measure{at}" for at in range(count)]


def schema_with(measures: int) -> pa.Schema:
    return pa.schema([*KEYS, ("count", pa.int64()), *((name, pa.float64()) for name in measure_names(measures))])


def _filled(columns: dict[str, Any], schema: pa.Schema) -> pa.Table:
    count = len(columns["key"])
    return pa.table([columns.get(field.name, pa.nulls(count, field.type)) for field in schema], schema=schema)


def of_counts(statistic: int, counts: pa.Table, schema: pa.Schema) -> list[pa.RecordBatch]:
    columns = {name: counts[name] for name in counts.column_names}
    return _filled(columns | {"statistic": np.full(len(counts), statistic, np.int32)}, schema).to_batches(_BATCH_KEYS)


def of_values(values: Iterable[tuple[int, Any]], partition: int, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    pickled = ((statistic, pickle.dumps(value)) for statistic, value in values)
    chunks = ((number, data[at : at + _CHUNK]) for number, data in pickled for at in range(0, len(data) + 1, _CHUNK))
    rows = ((number, f"{partition:08x}{at:08x}", chunk) for at, (number, chunk) in enumerate(chunks))
    while batch := list(itertools.islice(rows, _BATCH_CHUNKS)):
        yield from _filled(dict(zip(KEYS.names, zip(*batch, strict=True), strict=True)), schema).to_batches()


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
