"""StringIndexer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import first_where, missing, nulls, raw, truth, wrap
from sparkops.ops.arrays.label_index import LabelIndex
from sparkops.ops.arrays.text import text_function, to_text
from sparkops.ops.base import ElementWise, FromSparkML, OfLabels, RowFunction
from sparkops.ops.errors import ColumnError, one_of, shown
from sparkops.ops.stock.common import FOR_INVALID, way_out
from sparkops.ops.types import Spec, is_number, require
from sparkops.ops.vocabulary import checked_labels

# As Spark writes them.
_INTEGER = r"0|-?[1-9][0-9]*"
_FLOAT = r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])(E-?[0-9]+)?|NaN|-?Infinity"
_DECIMAL = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(E-[0-9]+)?"


@dataclass(frozen=True)
class StringIndexer(FromSparkML, OfLabels, ElementWise):
    """A value's place among the labels, as a double. With "keep", null and unseen values get the next one."""

    labels: pa.Array
    """Spark's text of each value."""
    handle_invalid: str = "error"

    def __post_init__(self) -> None:
        self._store(labels=checked_labels(self.labels).cast(pa.string()))
        self._store(handle_invalid=one_of("handleInvalid", self.handle_invalid, FOR_INVALID))

    @property
    def ids(self) -> int | None:
        return len(self.labels) + (self.handle_invalid == "keep") or None

    @property
    def first_label_id(self) -> int:
        return 0

    def labels_as(self, source: pa.DataType) -> pa.Array:
        return self.labels

    def id_names(self) -> list[str]:
        return self.labels.to_pylist() + ["__unknown"] * (self.handle_invalid == "keep")

    def _are_spelt(self, pattern: str) -> Any:
        return truth(pc.match_substring_regex(self.labels, rf"\A({pattern})\z"))

    def assumed_input(self) -> Spec:
        if len(self.labels) and self._are_spelt(f"{_FLOAT}|{_DECIMAL}").all():
            raise ColumnError(f"has labels such as {shown(self.labels[0].as_py())}, so it may hold text or numbers.")
        return Spec(pa.string())

    @cached_property
    def _indexes(self) -> dict[pa.DataType, LabelIndex]:
        return {}

    def index(self, source: pa.DataType) -> LabelIndex:
        """Of the labels as `to_text` writes their values, since Java's digits for a float depend on the JDK."""
        if source not in self._indexes:
            self._indexes[source] = LabelIndex(self.labels if source == pa.string() else self._respelt(source))
        return self._indexes[source]

    def _respelt(self, source: pa.DataType) -> pa.Array:
        pattern = _INTEGER if pa.types.is_integer(source) else _FLOAT if pa.types.is_floating(source) else _DECIMAL
        odd = ~self._are_spelt(pattern)
        example = f"values such as {shown(first_where(self.labels, odd)) if len(odd) else ''}, as it did in fitting"
        require(source, not odd.any(), example)
        try:
            return to_text(self.labels.cast(source))
        except pa.ArrowInvalid:
            require(source, False, example)
            raise

    def element_type(self, source: pa.DataType) -> pa.DataType:
        require(source, source == pa.string() or is_number(source), "one string or number for each row")
        self.index(source)
        return pa.float64()

    def on_values(self, values: pa.Array) -> pa.Array:
        places = self.index(values.type).places(to_text(values))
        invalid = nulls(places) | missing(values) if self.handle_invalid == "skip" else nulls(places)
        if self.handle_invalid != "keep" and invalid.any():
            self._invalid(first_where(values, invalid))
        return wrap(np.where(invalid, len(self.labels), raw(places)).astype(np.float64))

    def on_value(self, source: pa.DataType) -> RowFunction:
        place_of, text = self.index(source).id_function(0, None, lambda _: None), text_function(source)

        def of_text(x: Any) -> float:
            return self._invalid(x) if (place := place_of(x)) is None else float(place)

        def of_number(x: Any) -> float:
            is_dropped = x is None or (x != x and self.handle_invalid == "skip")
            return self._invalid(x) if is_dropped or (place := place_of(text(x))) is None else float(place)

        return of_text if source == pa.string() else of_number

    @property
    def complaint(self) -> str:
        return f", which has no id. {way_out(self.handle_invalid)}"

    def _invalid(self, value: Any) -> float:
        if self.handle_invalid != "keep":
            raise ColumnError(f"holds {'null' if value is None else shown(value)}{self.complaint}")
        return float(len(self.labels))
