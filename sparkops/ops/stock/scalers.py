"""The scalers. They multiply where ScaleElements divides, which differs in the last bit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import raw, wrap
from sparkops.ops.arrays.cells import as_list, dense_vector
from sparkops.ops.arrays.vectors import from_fields
from sparkops.ops.base import InputNames, RowFunction
from sparkops.ops.errors import checked_int
from sparkops.ops.stock.common import OfVectors, as_vectors, checked_array, compressed, compressed_cell
from sparkops.ops.types import VECTOR, Spec


@dataclass(frozen=True)
class VectorScaler(OfVectors):
    """Subtract each position's shift, and multiply by its factor. With no shifts, a sparse Vector stays so."""

    restates = True

    shifts: pa.Array
    factors: pa.Array

    def __post_init__(self) -> None:
        self._store(shifts=checked_array("shifts", self.shifts, pa.float64()))
        self._store(factors=checked_array("factors", self.factors, pa.float64()))
        most = limits.DENSE_VECTOR if len(self.shifts) else limits.IDS
        self._store(size=checked_int("the size of its Vectors", len(self.factors), 1, most))
        if len(self.shifts) not in (0, self.size):
            raise ValueError("shifts must be none, or one for each factor.")

    @cached_property
    def _lists(self) -> tuple[list[float], list[float]]:
        return raw(self.shifts).tolist(), raw(self.factors).tolist()

    def output(self, *sources: Spec) -> Spec:
        self.require_vectors(*sources)
        return Spec(VECTOR, self.size, is_dense=sources[0].is_dense or len(self.shifts) > 0)

    def position_names(self, *parts: InputNames) -> list[str] | None:
        return parts[0].positions() if parts[0].is_named else None

    def apply(self, *columns: pa.Array) -> pa.Array:
        (cells,) = columns
        with np.errstate(all="ignore"):
            if len(self.shifts):
                scaled = (self.read_matrix(cells) - raw(self.shifts)) * raw(self.factors)
                return as_vectors(scaled).to_cells(sparse=False)
            old = self.read(cells)
            values = old.rows.around(wrap(old.values * raw(self.factors)[old.indices]))
        return from_fields([*cells.flatten()[:3], values], old.rows.null)

    def on_row(self, *sources: Spec) -> RowFunction:
        shifts, factors = self._lists

        def scale(cell: Any) -> Any:
            indices, values = self.entries(cell)
            if shifts:
                return dense_vector([(x - a) * b for x, a, b in zip(as_list(cell), shifts, factors, strict=True)])
            return cell | {"values": [x * factors[at] for at, x in zip(indices, values, strict=True)]}

        return scale


@dataclass(frozen=True)
class MinMaxScaler(VectorScaler):
    """Then add `lower`. A position whose factor is 0 gets `constant`, and NaN stays NaN."""

    lower: float = 0.0
    constant: float = 0.5
    sparse_overhead: int = 12
    """In bytes, by which Spark chooses between dense and sparse."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(lower=float(self.lower), constant=float(self.constant), sparse_overhead=int(self.sparse_overhead))
        if not len(self.shifts):
            raise ValueError("shifts must be one for each factor.")

    def output(self, *sources: Spec) -> Spec:
        return Spec(VECTOR, super().output(*sources).size)

    def apply(self, *columns: pa.Array) -> pa.Array:
        x, factors = self.read_matrix(*columns), raw(self.factors)
        with np.errstate(all="ignore"):
            scaled = (x - raw(self.shifts)) * factors + self.lower
        scaled = np.where((factors == 0) & ~np.isnan(x), self.constant, scaled)
        return compressed(as_vectors(scaled), self.sparse_overhead)

    def on_row(self, *sources: Spec) -> RowFunction:
        lower, constant = self.lower, self.constant

        def scale(cell: Any) -> Any:
            each = zip(self.all_values(cell), *self._lists, strict=True)
            values = [(x - shift) * factor + lower if factor or x != x else constant for x, shift, factor in each]
            return compressed_cell(self.size, range(self.size), values, self.sparse_overhead)

        return scale
