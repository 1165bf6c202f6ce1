"""The values that a kernel computes over, and the count of the text that it makes for each row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, nulled, raw, wrap
from sparkops.ops.arrays.nested import TOO_MUCH_TEXT, check_text_expansion
from sparkops.ops.errors import BatchTooLarge, ColumnError
from sparkops.ops.expression.terms import TEXT


def bytes_of(text: pa.Array) -> Flat:
    return raw(pc.binary_length(text).fill_null(0)).astype(np.int64)


def only(active: Flat, values: pa.Array) -> pa.Array:
    """With null wherever a value is not needed, so that no text is built from it."""
    return nulled(values, ~active)


class Batch:
    """A result is computed for each value of the first column. Those are the rows, or else all their elements."""

    def __init__(self, columns: Sequence[pa.Array], rows: int, owners: Flat | None = None) -> None:
        """For elements, `owners` gives the row of each. The other columns still have one cell for each row."""
        self.columns, self.owners = columns, owners
        self._text_bytes = np.zeros(rows)

    def count_text(self, sizes: Flat) -> None:
        """Raises if these bytes, for each result, bring a row or the batch past its limit."""
        self._text_bytes += self._by_row(sizes)
        if self._text_bytes.max(initial=0) > limits.TEXT_BYTES:
            raise ColumnError(TOO_MUCH_TEXT)
        if self._text_bytes.sum() > limits.BATCH_TEXT_BYTES:
            raise BatchTooLarge

    def charge_growth(self) -> None:
        """Once, at the end: what each row has made beyond the text that it brought counts against a served call."""
        if self._text_bytes.any():
            given = [(at, bytes_of(each)) for at, each in enumerate(self.columns) if each.type == TEXT]
            brought = sum(sizes if at else self._by_row(sizes) for at, sizes in given)
            check_text_expansion(self._text_bytes - brought)

    def _by_row(self, sizes: Flat) -> Flat:
        return sizes if self.owners is None else np.bincount(self.owners, sizes, len(self._text_bytes))

    def for_each_result(self, of_rows: pa.Array, active: Flat) -> pa.Array:
        return of_rows if self.owners is None else self.repeated(of_rows, self.owners, active)

    def repeated(self, values: pa.Array, places: Flat, active: Flat) -> pa.Array:
        if values.type == TEXT:
            self.count_text(bytes_of(values)[places] * active)
        return values.take(wrap(places, ~active))
