"""Sending scalar columns of one type to Python as one array. Spark's Arrow writer measures each column at each row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import nulls
from sparkops.ops.arrays.vectors import from_fields
from sparkops.ops.types import is_vector, rank

_LEAST_PACKED = 4
_MOST_PACKED = 16  # Each column is picked out in a pass of its own, so a batch of one array should fit the cache.


def as_declared(column: pa.Array, dtype: pa.DataType) -> pa.Array:
    """Spark's Arrow types vary with nullability and settings. Kernels see one form."""
    if column.type == dtype:
        return column
    return from_fields(column.flatten(), nulls(column)) if is_vector(dtype) else column.cast(dtype)


def _every(step: int, first: int, values: pa.Array) -> pa.Array:
    return pc.take(values, np.arange(first, len(values), step), boundscheck=False) if step > 1 else values


@dataclass(frozen=True)
class Packing:
    types: Sequence[pa.DataType]
    places: Sequence[Sequence[int]]
    """For each column that is sent, the ones that it holds."""

    @classmethod
    def none(cls, types: Sequence[pa.DataType]) -> "Packing":
        return cls(types, [[at] for at in range(len(types))])

    @classmethod
    def of(cls, types: Sequence[pa.DataType]) -> "Packing":
        alike: dict[pa.DataType, list[int]] = {}
        for at, dtype in enumerate(types):
            alike.setdefault(dtype, []).append(at)
        places = []
        for dtype, own in alike.items():
            packed = len(own) >= _LEAST_PACKED and not rank(dtype)
            count = math.ceil(len(own) / _MOST_PACKED) if packed else len(own)
            places += [own[first::count] for first in range(count)]
        return cls(types, places)

    def pack(self, cells: Sequence[str]) -> list[str]:
        """SQL for the columns that are sent."""
        return [f"array({', '.join(cells[at] for at in own)})" if own[1:] else cells[own[0]] for own in self.places]

    def unpack(self, sent: Sequence[pa.Array]) -> list[pa.Array]:
        """Any columns after the last one sent are ignored."""
        columns = {}
        for own, column in zip(self.places, sent, strict=False):
            values = as_declared(column.flatten() if own[1:] else column, self.types[own[0]])
            for first, at in enumerate(own):
                columns[at] = _every(len(own), first, values)
        return [columns[at] for at in range(len(self.types))]
