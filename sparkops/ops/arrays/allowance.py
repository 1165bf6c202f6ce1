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
    f"makes cells that are too long for one call. Past the first {limits.FREE_ELEMENTS:,} elements of each, the limit "
    f"is {limits.TABLE_GROWTH:,} for a table and {limits.ROW_GROWTH:,} for dicts. Pass fewer rows at a time."
)


def _take(count: float) -> None:
    if count > left.get():
        raise ColumnError(_SPENT)
    left.set(left.get() - count)


def spend(length: float) -> None:
    """Before a step makes a cell of so many elements."""
    if length > limits.FREE_ELEMENTS:
        _take(length - limits.FREE_ELEMENTS)


def spend_each(lengths: Flat) -> None:
    if left.get() < math.inf:
        _take(float(np.maximum(lengths - limits.FREE_ELEMENTS, 0).sum()))
