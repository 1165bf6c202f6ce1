"""Served columns as NumPy arrays and SciPy matrices."""

import copy
import functools
import math
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, doubles, nulls, raw
from sparkops.ops.arrays.nested import merged, unpack
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import Spec, element, is_vector, rank, require_numbers

_PLAIN_DTYPES = {pa.from_numpy_dtype(kind): kind for kind in (np.bool_, np.int32, np.int64, np.float32, np.float64)}


def to_csr(cells: pa.Array, size: int | None = None) -> Any:
    """`size` is for when there are no rows to tell it."""
    from scipy.sparse import csr_matrix

    batch, width = _checked_vectors(cells, size)
    return csr_matrix((batch.values, batch.indices, batch.rows.offsets), (len(cells), width), copy=True)


def _checked_vectors(cells: pa.Array, size: int | None) -> tuple[Vectors, int]:
    batch = Vectors.read(cells)
    if batch.rows.null.any():
        raise ColumnError(f"holds a null Vector in row {batch.rows.null.argmax()}. Impute its parts first.")
    width = int(batch.sizes.max()) if len(cells) else size or 0
    if (batch.sizes != width).any():
        raise ColumnError(f"holds Vectors of sizes from {batch.sizes.min()} to {width}. Pad them first.")
    return batch, width


def dense_matrix(batch: Vectors, width: int, way_out: str) -> Flat:
    if (rows := len(batch.sizes)) * width - len(batch.values) > limits.ARRAY_ZEROS:
        raise ColumnError(
            f"would be {rows:,} x {width:,} as an array, past the limit of {limits.ARRAY_ZEROS:,} zeros. {way_out}"
        )
    return batch.to_matrix(width)


def to_ndarray(cells: pa.Array, size: int | None = None) -> Flat:
    """A new, writable array with the rows as its first axis."""
    if is_vector(cells.type):
        return dense_matrix(*_checked_vectors(cells, size), "Use to_csr, or pass fewer rows.")
    require_numbers(cells.type, or_booleans=True)
    (axes, values), shape = unpack(cells), [len(cells)]

    def row_of(depth: int, where: Flat) -> int:
        return int(np.searchsorted(merged(axes[:depth], len(cells)).offsets, where.argmax(), "right")) - 1

    for depth, axis in enumerate(axes):
        if axis.null.any():
            raise ColumnError(f"holds a null array in row {row_of(depth, axis.null)}. Pad it first.")
        shape.append(int(axis.lengths[0]) if len(axis.lengths) else size or 0)
        if (other := axis.lengths != shape[-1]).any():
            found = f"an array of length {axis.lengths[other][0]} in row {row_of(depth, other)}"
            raise ColumnError(f"is ragged: it holds {found}, after one of length {shape[-1]}. Pad it first.")
    if values.null_count:
        raise ColumnError(f"holds null in row {row_of(rank(cells.type), nulls(values))}. Impute it first.")
    return np.array(doubles(values) if pa.types.is_decimal(values.type) else raw(values)).reshape(shape)


def to_matrix(cells: pa.Array, spec: Spec, sparse: bool | None) -> Any:
    """With two axes. Unless `sparse` says, only the plan decides its kind, and never the rows at hand."""
    from scipy.sparse import csr_matrix

    if is_vector(cells.type) and (not spec.is_dense if sparse is None else sparse):
        matrix = to_csr(cells, spec.size)
        if not spec.is_dense:  # XGBoost tells a stored zero from one that is left out.
            matrix.eliminate_zeros()
        return matrix
    array = to_ndarray(cells, spec.size)
    matrix = array.reshape(len(array), math.prod(array.shape[1:]))
    return csr_matrix(matrix) if sparse else matrix


@functools.lru_cache
def _empty_row(width: int) -> Any:
    """To copy. SciPy's constructor takes longer than a whole plan does."""
    from scipy.sparse import csr_matrix

    return csr_matrix((1, width))


def one_row_matrix(cell: Any, spec: Spec, sparse: bool | None) -> Any:
    """`to_matrix` of one cell of Python values, without Arrow. None for any but the usual cells and matrices."""
    if not isinstance(cell, dict):
        dtype, values = _PLAIN_DTYPES.get(element(spec.type)), cell if isinstance(cell, list) else [cell]
        is_usual = dtype and not sparse and rank(spec.type) < 2 and None not in values
        return np.array([values], dtype) if is_usual else None
    values, indices = cell["values"], cell["indices"]
    width = len(values) if cell["type"] else cell["size"]
    if not (not spec.is_dense if sparse is None else sparse):
        if width > limits.ARRAY_ZEROS:
            return None
        matrix = np.zeros((1, width))
        matrix[0, slice(None) if cell["type"] else indices] = values
        return matrix
    row = copy.copy(_empty_row(width))
    row.data, row.indices = np.array(values, float), np.array(range(width) if cell["type"] else indices, np.int32)
    if not spec.is_dense and 0 in values:
        row.data, row.indices = row.data[kept := row.data != 0], row.indices[kept]
    row.indptr = np.array([0, len(row.data)], np.int32)
    return row
