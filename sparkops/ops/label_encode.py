"""LabelEncode."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import first_where, nulls
from sparkops.ops.base import ElementWise
from sparkops.ops.errors import ColumnError, one_of, shown
from sparkops.ops.types import element, require
from sparkops.ops.vocabulary import checked_labels

FOR_UNSEEN = ("error", "null")
UNSEEN = ', which fitting did not see. Set handleInvalid to "null", or fit on rows that have it.'


@dataclass(frozen=True)
class LabelEncode(ElementWise):
    """Each element's place among the labels, which are integers or the text of any other type."""

    labels: pa.Array
    handle_invalid: str = "error"

    def __post_init__(self) -> None:
        self._store(labels=checked_labels(self.labels))
        self._store(handle_invalid=one_of("handleInvalid", self.handle_invalid, FOR_UNSEEN))

    @property
    def ids(self) -> int:
        return len(self.labels) or 1

    def labels_as(self, source: pa.DataType) -> pa.Array:
        leaf = element(source)
        try:
            return self.labels.cast(pa.int64() if pa.types.is_integer(leaf) else leaf)
        except pa.ArrowException:
            require(source, False, f"values such as {shown(self.labels[0].as_py())}, as it did in fitting")
            raise

    def element_type(self, source: pa.DataType) -> pa.DataType:
        self.labels_as(source)
        return pa.int32()

    def on_values(self, values: pa.Array) -> pa.Array:
        labels = self.labels_as(values.type)
        sought = pc.add(values, pa.scalar(0, values.type)) if pa.types.is_floating(values.type) else values  # Not -0.0.
        places = pc.index_in(sought.cast(labels.type), labels)
        if self.handle_invalid == "error" and (unseen := nulls(places) & ~nulls(values)).any():
            raise ColumnError(f"holds {shown(first_where(values, unseen))}{UNSEEN}")
        return places
