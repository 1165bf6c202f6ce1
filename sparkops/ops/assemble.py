"""Assemble."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.base import Op, Shortcut
from sparkops.ops.buffers import Flat, doubles, nulls
from sparkops.ops.errors import ColumnError
from sparkops.ops.nested import Axis, merged, unpack
from sparkops.ops.types import VECTOR, Spec, is_vector, rank, require_numbers
from sparkops.ops.vectors import Vectors


@dataclass(frozen=True)
class Assemble(Op):
    """Join numbers, arrays and Vectors into one Vector: sparse if any part is a Vector, and null if any is null."""

    def output(self, *sources: Spec) -> Spec:
        for source in sources:
            require_numbers(source.type, or_booleans=True)
        sizes = [source.size if rank(source.type) else 1 for source in sources]
        known = sum(size or 0 for size in sizes)
        _check_size(known)
        return Spec(VECTOR, size=None if None in sizes else known)

    def apply(self, *columns: pa.Array) -> pa.Array:
        sparse = any(is_vector(column.type) for column in columns)
        parts = [_as_vectors(column) for column in columns]
        null = np.any([part.rows.null for part in parts], axis=0)
        parts = [_entries_wanted(part, null, sparse) for part in parts]
        rows = Axis.of_lengths(np.sum([part.rows.lengths for part in parts], axis=0), null)
        indices, values = np.empty(rows.offsets[-1], np.int64), np.empty(rows.offsets[-1])
        free, sizes = rows.offsets[:-1].copy(), np.zeros(len(null), np.int64)
        for part in parts:
            places = np.arange(len(part.values)) + part.rows.spread(free - part.rows.offsets[:-1])
            indices[places], values[places] = part.indices + part.rows.spread(sizes), part.values
            free += part.rows.lengths
            sizes += part.sizes
        _check_size(sizes.max(initial=0))
        return Vectors(rows, sizes, indices, values).to_cells(sparse=sparse)

    def shortcut(self, *sources: Spec) -> Shortcut | None:
        def assemble(*parts: Any) -> Any:
            size, indices, values = 0, [], []
            for part in parts:
                if type(part) is dict and part["type"] == 0 and 0.0 not in part["values"]:
                    indices += [size + index for index in part["indices"]]
                    values += part["values"]
                    size += part["size"]
                elif type(part) in (float, int):
                    if part:
                        indices.append(size)
                        values.append(float(part))
                    size += 1
                else:
                    return NotImplemented
            return (
                {"type": 0, "size": size, "indices": indices, "values": values}
                if size <= limits.IDS
                else NotImplemented
            )

        return assemble if any(is_vector(source.type) for source in sources) else None


def _check_size(size: int) -> None:
    if size > limits.IDS:
        raise ColumnError(
            f"is too long: together they make {size:,}, past a Vector's {limits.IDS:,}. Use fewer buckets."
        )


def _as_vectors(cells: pa.Array) -> Vectors:
    if is_vector(cells.type):
        return Vectors.read(cells)
    axes, values = unpack(cells)
    holed = nulls(values)
    for axis in reversed(axes):
        holed = axis.any(holed) | axis.null
    rows = Axis(merged(axes, len(cells)).offsets, holed)
    return Vectors(rows, rows.lengths, rows.positions(), doubles(values))


def _entries_wanted(part: Vectors, null: Flat, sparse: bool) -> Vectors:
    keep = part.values != 0 if sparse else np.ones(len(part.values), np.bool_)
    if null.any():
        keep &= ~part.rows.spread(null)
    elif keep.all():
        return part
    return Vectors(part.rows.keeping(keep), part.sizes * ~null, part.indices[keep], part.values[keep])
