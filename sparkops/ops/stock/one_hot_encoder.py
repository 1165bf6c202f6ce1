"""OneHotEncoder."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import doubles, nulls, wrap
from sparkops.ops.arrays.nested import Axis
from sparkops.ops.arrays.vectors import Vectors, unit_vectors
from sparkops.ops.base import FromSparkML, InputNames, RowFunction
from sparkops.ops.errors import ColumnError, checked_bool, checked_int, one_of, shown
from sparkops.ops.stock.common import require_number, way_out
from sparkops.ops.types import VECTOR, Spec


@dataclass(frozen=True)
class OneHotEncoder(FromSparkML):
    """A sparse Vector with a 1 at the whole part of a value. With "keep", any other value is one more category."""

    restates = True

    num_categories: int
    drop_last: bool = True
    handle_invalid: str = "error"

    def __post_init__(self) -> None:
        self._store(num_categories=checked_int("the number of categories", self.num_categories, 1, limits.IDS - 1))
        self._store(drop_last=checked_bool("dropLast", self.drop_last))
        self._store(handle_invalid=one_of("handleInvalid", self.handle_invalid, ("error", "keep")))

    @property
    def size(self) -> int:
        return self.num_categories + (self.handle_invalid == "keep") - self.drop_last

    def output(self, *sources: Spec) -> Spec:
        (source,) = sources
        require_number(source.type)
        return Spec(VECTOR, self.size)

    def position_names(self, *parts: InputNames) -> list[str]:
        return [*parts[0].labels(self.num_categories), "invalidValues"][: self.size]

    @property
    def complaint(self) -> str:
        return f", which is not an id from 0 to {self.num_categories - 1}. {way_out(self.handle_invalid)}"

    def apply(self, *columns: pa.Array) -> pa.Array:
        x, null = doubles(*columns), nulls(*columns)
        is_known = (x >= 0) & (x < self.num_categories)
        if self.handle_invalid == "error" and (invalid := ~(is_known | null)).any():
            raise ColumnError(f"holds {shown(float(x[invalid][0]))}{self.complaint}")
        ids = np.where(is_known, x, self.num_categories).astype(np.int32)
        if (is_hot := ~null & (ids < self.size)).all():
            return unit_vectors(wrap(ids), self.size)
        rows = Axis.of_lengths(is_hot, null)
        return Vectors(rows, ~null * self.size, ids[is_hot], np.ones(rows.offsets[-1])).to_cells(sparse=True)

    def on_row(self, *sources: Spec) -> RowFunction:
        count, size = self.num_categories, self.size

        def encode(x: Any) -> Any:
            if x is None:
                return None
            if not 0 <= (x := float(x)) < count:
                if self.handle_invalid == "error":
                    raise ColumnError(f"holds {shown(x)}{self.complaint}")
                x = count
            if x < size:
                return {"type": 0, "size": size, "indices": [int(x)], "values": [1.0]}
            return {"type": 0, "size": size, "indices": [], "values": []}

        return encode
