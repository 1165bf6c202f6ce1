"""ML Vectors, dense and sparse, as their stored entries."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, nulls, raw, validity, wrap
from sparkops.ops.arrays.nested import Axis, check_expansion, open_axis
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import VECTOR, is_vector

_INDICES, _VALUES = VECTOR.field("indices").type, VECTOR.field("values").type
TOO_LONG = f", past the limit of {limits.DENSE_VECTOR:,} for an op that makes it dense. Slice or reduce it first."


def require_densifiable(size: int | None) -> None:
    if (size or 0) > limits.DENSE_VECTOR:
        raise ColumnError(f"holds a Vector of size {size}{TOO_LONG}")


@dataclass(frozen=True)
class Vectors:
    """A batch of Vectors. A null one has size 0."""

    rows: Axis
    sizes: Flat
    indices: Flat
    values: Flat

    @classmethod
    def read(cls, cells: pa.Array) -> "Vectors":
        kind, size, indices, values = cells.flatten()
        rows, entries = open_axis(values)
        sparse = (raw(kind) == 0) & ~nulls(cells)
        if sparse.all():
            return cls(rows, raw(size).astype(np.int64), raw(indices.flatten()), raw(entries))
        places = rows.positions()
        if sparse.any():
            places[rows.spread(sparse)] = raw(indices.filter(wrap(sparse)).flatten())
        return cls(rows, np.where(sparse, raw(size), rows.lengths), places, raw(entries))

    @property
    def implicit_zeros(self) -> Flat:
        return self.sizes - self.rows.lengths

    def to_arrays(self) -> pa.Array:
        if not self.implicit_zeros.any():
            return self.rows.around(wrap(self.values))
        require_densifiable(self.sizes[self.implicit_zeros > 0].max())
        check_expansion(self.sizes)
        full = Axis.of_lengths(self.sizes, self.rows.null)
        values = np.zeros(full.offsets[-1])
        values[self.rows.spread(full.offsets[:-1]) + self.indices] = self.values
        return full.around(wrap(values))

    def to_matrix(self, width: int) -> Flat:
        matrix = np.zeros((len(self.sizes), width))
        matrix[self.rows.owners(), self.indices] = self.values
        return matrix

    def with_first_zero(self) -> "Vectors":
        """Each Vector's first implicit zero stored too: enough to find an extreme and its place."""
        gap = self.rows.keeping(self.indices == self.rows.positions()).lengths
        lacking = self.implicit_zeros > 0
        at = (self.rows.offsets[:-1] + gap)[lacking]
        rows = Axis.of_lengths(self.rows.lengths + lacking, self.rows.null)
        return Vectors(rows, self.sizes, np.insert(self.indices, at, gap[lacking]), np.insert(self.values, at, 0.0))

    def to_cells(self, *, sparse: bool) -> pa.Array:
        null = self.rows.null
        if sparse:
            size, indices = (
                wrap(self.sizes.astype(np.int32), null),
                self.rows.around(wrap(self.indices.astype(np.int32, copy=False))),
            )
        else:
            size, indices = pa.nulls(len(null), pa.int32()), pa.nulls(len(null), pa.list_(pa.int32()))
        children = [wrap(np.full(len(null), not sparse, np.int8)), size, indices, self.rows.around(wrap(self.values))]
        return pa.Array.from_buffers(VECTOR, len(null), [validity(null)], children=children)


@functools.lru_cache(2)
def _unit_parts(rows: int) -> tuple[pa.Array, pa.Buffer, pa.Array]:
    """What all one-hot columns of a batch share: their type, offsets and values."""
    offsets = pa.py_buffer(np.arange(rows + 1, dtype=np.int32))
    ones = pa.Array.from_buffers(_VALUES, rows, [None, offsets], children=[wrap(np.ones(rows))])
    return wrap(np.zeros(rows, np.int8)), offsets, ones


def unit_vectors(indices: pa.Array, size: int) -> pa.Array:
    """A sparse Vector with one 1 for each of the int32 indices."""
    (kind, offsets, ones), rows = _unit_parts(len(indices)), len(indices)
    lists = pa.Array.from_buffers(_INDICES, rows, [None, offsets], children=[indices])
    return pa.Array.from_buffers(
        VECTOR, rows, [None], children=[kind, wrap(np.full(rows, size, np.int32)), lists, ones]
    )


def single_entries(cells: pa.Array) -> tuple[int, Flat, Flat] | None:
    """Their size, indices and values, if all are sparse Vectors of one size with one entry, as one-hot ones are."""
    kind, sizes, indices, values = map(cells.field, range(4))
    sparse, _, ones = _unit_parts(len(cells))
    if cells.null_count or not (kind.equals(sparse) and values.offsets.equals(ones.offsets)):
        return None
    if not sizes[1:].equals(sizes[:-1]):
        return None
    return sizes[0].as_py(), raw(indices.flatten()), raw(values.flatten())


def from_fields(fields: Sequence[pa.Array], null: Flat) -> pa.Array:
    """Vectors from the four fields in which they are stored, whose own types may allow no null."""
    kind, *rest = (each.cast(field.type) for each, field in zip(fields, VECTOR, strict=True))
    return pa.StructArray.from_arrays([kind.fill_null(0), *rest], fields=list(VECTOR), mask=wrap(null))


def dense(cells: pa.Array) -> pa.Array:
    """Vectors as arrays; other cells as they are."""
    return Vectors.read(cells).to_arrays() if is_vector(cells.type) else cells


def stored(cells: pa.Array) -> pa.Array:
    """Vectors as arrays of their stored values; other cells as they are."""
    return cells.flatten()[3] if is_vector(cells.type) else cells
