"""Split."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.nested import open_axis
from sparkops.ops.arrays.text import BLANKS, trim
from sparkops.ops.base import ElementWise, RowFunction
from sparkops.ops.errors import shown
from sparkops.ops.types import element, require


@dataclass(frozen=True)
class Split(ElementWise):
    """Cut each text at a literal delimiter, and trim the parts."""

    delimiter: str = ","

    def __post_init__(self) -> None:
        if not isinstance(self.delimiter, str) or not self.delimiter:
            raise ValueError(f"delimiter must be a string of at least one character, not {shown(self.delimiter)}.")

    def element_type(self, source: pa.DataType) -> pa.DataType:
        require(source, element(source) == pa.string(), "strings")
        return pa.list_(pa.string())

    def on_values(self, values: pa.Array) -> pa.Array:
        axis, parts = open_axis(pc.split_pattern(values, self.delimiter))
        return axis.around(trim(parts))

    def on_value(self, source: pa.DataType) -> RowFunction:
        return lambda x: None if x is None else [part.strip(BLANKS) for part in x.split(self.delimiter)]
