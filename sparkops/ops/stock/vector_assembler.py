"""VectorAssembler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from sparkops.ops.arrays.buffers import missing, nulls
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.assemble import Assemble
from sparkops.ops.base import FromSparkML, InputNames, Op, RowFunction
from sparkops.ops.errors import ColumnError, one_of
from sparkops.ops.stock.common import FOR_INVALID, compressed, compressed_cell, way_out
from sparkops.ops.types import VECTOR, Spec, require


@dataclass(frozen=True)
class VectorAssembler(FromSparkML):
    """Assemble, where a null or a NaN number is invalid, and each Vector is dense or sparse as is shorter."""

    restates = True
    is_fitted = False

    handle_invalid: str = "error"
    sparse_overhead: int = 12
    """In bytes, by which Spark chooses between dense and sparse."""
    sizes: Sequence[int | None] = ()
    """Of each part that is a Vector of known size, to fill a null one."""

    def __post_init__(self) -> None:
        self._store(handle_invalid=one_of("handleInvalid", self.handle_invalid, FOR_INVALID), sizes=tuple(self.sizes))
        self._store(sparse_overhead=int(self.sparse_overhead))

    @cached_property
    def joining(self) -> Assemble:
        return Assemble("nan", self.sizes)

    def resolve(self, *sources: Spec) -> Op:
        return replace(self, sizes=[source.size for source in sources]) if self.handle_invalid == "keep" else self

    def output(self, *sources: Spec) -> Spec:
        for source in sources:
            require(source.type, not pa.types.is_list(source.type), "numbers or Vectors", "Use Assemble for arrays.")
        return Spec(VECTOR, self.joining.output(*sources).size)

    def position_names(self, *parts: InputNames) -> list[str]:
        return [f"{part.column}_{name}" if part.is_named else name for part in parts for name in part.positions()]

    def refusal(self, what: str, position: int) -> ColumnError:
        return ColumnError(f"holds {what}. {way_out(self.handle_invalid)}", position)

    def apply(self, *columns: pa.Array) -> pa.Array:
        for at, cells in enumerate(columns if self.handle_invalid != "keep" else ()):
            if (invalid := missing(cells)).any():
                raise self.refusal("null" if nulls(cells)[invalid.argmax()] else "NaN", at)
        vectors = Vectors.read(self.joining.apply(*columns))
        return compressed(replace(vectors, values=vectors.values + 0.0), self.sparse_overhead)  # Spark leaves out -0.0.

    def on_row(self, *sources: Spec) -> RowFunction:
        join, is_strict = self.joining.on_row(*sources), self.handle_invalid != "keep"

        def assemble(*cells: Any) -> Any:
            for at, cell in enumerate(cells if is_strict else ()):
                if cell is None or (type(cell) is float and cell != cell):
                    raise self.refusal("null" if cell is None else "NaN", at)
            values = (vector := join(*cells))["values"]
            if vector["type"]:
                return compressed_cell(len(values), range(len(values)), [x + 0.0 for x in values], self.sparse_overhead)
            return compressed_cell(vector["size"], vector["indices"], values, self.sparse_overhead)

        return assemble
