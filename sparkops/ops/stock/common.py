"""What these ops share: `handleInvalid`, Vectors of one size, and Spark's choice between dense and sparse."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, single, wrap
from sparkops.ops.arrays.cells import as_list, dense_vector, sparse_vector, with_zeros
from sparkops.ops.arrays.nested import Axis, check_expansion
from sparkops.ops.arrays.vectors import Vectors, from_fields
from sparkops.ops.base import FromSparkML
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import VECTOR, Spec, is_number, is_vector, require, way_to_numbers

FOR_INVALID = ("error", "skip", "keep")
HOLDS_NULL_VECTOR = "holds a null Vector, which Spark refuses too. Impute its parts first."


def way_out(handle_invalid: str) -> str:
    refit = 'the pipeline with handleInvalid="keep".'
    if handle_invalid == "skip":
        return f"Spark would drop the row, and an exported model never does. Leave it out, or fit {refit}"
    return f"Fit {refit}"


def require_number(source: pa.DataType) -> None:
    require(source, is_number(source), "one number for each row", way_to_numbers(source))


def checked_array(name: str, given: Any, dtype: pa.DataType, *, allows_null: bool = False) -> pa.Array:
    """A model file gives a short array as a list."""
    values = single(given).cast(dtype) if isinstance(given, pa.Array | pa.ChunkedArray) else pa.array(given, dtype)
    if len(values) > limits.LOOKUP or (values.null_count and not allows_null):
        raise ValueError(f"{name} must be at most {limits.LOOKUP:,} numbers.")
    return values


class OfVectors(FromSparkML, abstract=True):
    """An op of one column, whose Vectors have the size that they had in fitting."""

    size: int

    @property
    def other_size(self) -> str:
        return f"holds a Vector of size {{}}, but had {self.size} in fitting. Assemble it as fitting did."

    def assumed_input(self) -> Spec:
        return Spec(VECTOR, self.size)

    def likely_types(self) -> list[pa.DataType]:
        return [VECTOR]

    def require_vectors(self, source: Spec) -> None:
        require(source.type, is_vector(source.type), "Vectors", "Assemble it first.")
        if source.size not in (None, self.size):
            raise ColumnError(self.other_size.format(source.size))

    def read(self, cells: pa.Array) -> Vectors:
        if cells.null_count:
            raise ColumnError(HOLDS_NULL_VECTOR)
        vectors = Vectors.read(cells)
        if (other := vectors.sizes != self.size).any():
            raise ColumnError(self.other_size.format(vectors.sizes[other][0]))
        return vectors

    def read_matrix(self, cells: pa.Array) -> Flat:
        vectors = self.read(cells)
        if not vectors.implicit_zeros.any():
            return vectors.values.reshape(len(cells), self.size)
        check_expansion(vectors.sizes)
        return vectors.to_matrix(self.size)

    def entries(self, cell: Any) -> tuple[Sequence[int], list[float]]:
        """The stored indices and values of one row's Vector."""
        if cell is None:
            raise ColumnError(HOLDS_NULL_VECTOR)
        values = cell["values"]
        if (size := len(values) if cell["type"] else cell["size"]) != self.size:
            raise ColumnError(self.other_size.format(size))
        return range(size) if cell["type"] else cell["indices"], values

    def all_values(self, cell: Any) -> list[float]:
        """Of one row's Vector, with its zeros."""
        self.entries(cell)
        return as_list(cell)


def as_vectors(matrix: Flat) -> Vectors:
    rows = Axis.of_lengths(np.full(len(matrix), matrix.shape[1]))
    return Vectors(rows, rows.lengths, np.tile(np.arange(matrix.shape[1]), len(matrix)), matrix.ravel())


def _is_sparse(non_zeros: Any, size: Any, overhead: int) -> Any:
    """Spark keeps whichever takes fewer bytes. `overhead` is what a sparse Vector needs besides its entries."""
    return 12 * non_zeros + overhead < 8 * size


def compressed(vectors: Vectors, overhead: int) -> pa.Array:
    rows, is_kept = vectors.rows, vectors.values != 0
    is_sparse = _is_sparse((rows if is_kept.all() else rows.keeping(is_kept)).lengths, vectors.sizes, overhead)
    if not is_kept.all():
        is_kept |= ~rows.spread(is_sparse)
        rows = rows.keeping(is_kept)
        vectors = Vectors(rows, vectors.sizes, vectors.indices[is_kept], vectors.values[is_kept])
    if is_sparse.all():
        return vectors.to_cells(sparse=True)
    stored, of_sparse = Axis.of_lengths(np.where(is_sparse, rows.lengths, vectors.sizes)), rows.spread(is_sparse)
    values = np.zeros(stored.offsets[-1])
    values[rows.spread(stored.offsets[:-1]) + np.where(of_sparse, rows.positions(), vectors.indices)] = vectors.values
    indices = Axis.of_lengths(rows.lengths * is_sparse, ~is_sparse).around(wrap(vectors.indices[of_sparse]))
    fields = [wrap((~is_sparse).astype(np.int8)), wrap(vectors.sizes, ~is_sparse), indices, stored.around(wrap(values))]
    return from_fields(fields, rows.null)


def compressed_cell(size: int, indices: Sequence[int], values: list[float], overhead: int) -> dict[str, Any]:
    if _is_sparse(len(values) - values.count(0.0), size, overhead):
        return sparse_vector(size, list(itertools.compress(indices, values)), list(filter(None, values)))
    return dense_vector(values if len(values) == size else with_zeros(size, indices, values))
