"""How much one call to a served model may grow its cells.

Spark streams its rows, but serving holds a call's whole result, and a few bytes can stand for millions of zeros. A
cell of ordinary length is free, so that a large frame is never refused for its number of rows.
"""

import contextvars
import math

import numpy as np

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat
from sparkops.ops.errors import ColumnError

left = contextvars.ContextVar("the elements that this call may still make", default=math.inf)
_SPENT = (
    f"makes cells that are too long for one call, which may add {limits.TABLE_GROWTH:,} elements to a table's long "
    f"cells, or {limits.ROW_GROWTH:,} to those of dicts. Pass fewer rows at a time."
)


def _take(count: float) -> None:
    if count > left.get():
        raise ColumnError(_SPENT)
    left.set(left.get() - count)


def spend(length: float) -> None:
    """Before a step makes a cell of so many elements for one row."""
    if length > limits.FREE_IN_ROW:
        _take(length - limits.FREE_IN_ROW)


def spend_each(lengths: Flat) -> None:
    if left.get() < math.inf:
        _take(float(np.maximum(lengths - limits.FREE_IN_TABLE, 0).sum()))
