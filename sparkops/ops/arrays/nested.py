"""Nested lists as flat elements plus one set of offsets for each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays import allowance
from sparkops.ops.arrays.buffers import Flat, nulls, raw, validity
from sparkops.ops.errors import BatchTooLarge, ColumnError

TOO_MUCH_TEXT = (
    f"would make more text for one row than the limit of {limits.TEXT_BYTES:,} bytes. Use shorter text or arrays."
)
_ELEMENT_BYTES = 8


@dataclass(frozen=True)
class Axis:
    """The lists at one depth. Offsets start at 0, and a null list is empty."""

    offsets: Flat
    null: Flat

    @classmethod
    def of_lengths(cls, lengths: Flat, null: Flat | None = None) -> "Axis":
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(offsets, np.zeros(len(lengths), np.bool_) if null is None else null)

    @cached_property
    def lengths(self) -> Flat:
        return np.diff(self.offsets)

    @cached_property
    def _one_each(self) -> bool:
        """As for scalars and one-hot Vectors, which need no index arithmetic."""
        return bool(self.offsets[-1] == len(self.null) and self.lengths.all())

    def spread(self, per_list: Flat) -> Flat:
        """Give each item the value of its list."""
        return per_list if self._one_each else np.repeat(per_list, self.lengths)

    def owners(self) -> Flat:
        """The list that each item is in."""
        return self.spread(np.arange(len(self.null)))

    def positions(self) -> Flat:
        """The place of each item in its list."""
        return np.arange(self.offsets[-1]) - self.spread(self.offsets[:-1])

    def keeping(self, keep: Flat) -> "Axis":
        """The same lists with only the items that `keep` marks."""
        if self._one_each:
            return Axis.of_lengths(keep, self.null)
        return Axis(np.searchsorted(np.flatnonzero(keep), self.offsets), self.null)

    def any(self, marked: Flat) -> Flat:
        """Which lists hold a marked item."""
        return self.keeping(marked).lengths > 0

    def around(self, items: pa.Array) -> pa.Array:
        buffers = [validity(self.null), pa.py_buffer(self.offsets.astype(np.int32))]
        return pa.Array.from_buffers(pa.list_(items.type), len(self.null), buffers, children=[items])


def open_axis(lists: pa.Array) -> tuple[Axis, pa.Array]:
    if not len(lists):
        return Axis.of_lengths(np.zeros(0, np.int64)), lists.values[:0]
    null = nulls(lists)
    lengths = np.diff(raw(lists.offsets))
    lengths[null] = 0  # Arrow lets a null list span items, which `flatten` leaves out.
    return Axis.of_lengths(lengths, null), lists.flatten()


def unpack(cells: pa.Array) -> tuple[list[Axis], pa.Array]:
    axes = []
    while pa.types.is_list(cells.type):
        axis, cells = open_axis(cells)
        axes.append(axis)
    return axes, cells


def pack(axes: Sequence[Axis], elements: pa.Array) -> pa.Array:
    for axis in reversed(axes):
        elements = axis.around(elements)
    return elements


def merged(axes: Sequence[Axis], count: int) -> Axis:
    """`count` tensors with these axes, each as one flat list of its elements."""
    offsets = np.arange(count + 1)
    for axis in axes:
        offsets = axis.offsets[offsets]
    return Axis(offsets, axes[0].null if axes else np.zeros(count, np.bool_))


def check_expansion(lengths: Flat) -> None:
    allowance.spend_each(lengths)
    if len(lengths) > 1 and lengths.sum() > limits.BATCH_ELEMENTS:
        raise BatchTooLarge


def require_short_text(size: float) -> None:
    """`size` is the bytes that a step is about to build for one row."""
    if size > limits.TEXT_BYTES:
        raise ColumnError(TOO_MUCH_TEXT)
    allowance.spend(size / _ELEMENT_BYTES)


def check_text_expansion(sizes: Flat) -> None:
    """`sizes` are the bytes that a step is about to build for each row."""
    if sizes.max(initial=0) > limits.TEXT_BYTES:
        raise ColumnError(TOO_MUCH_TEXT)
    allowance.spend_each(sizes / _ELEMENT_BYTES)
    if sizes.sum() > limits.BATCH_TEXT_BYTES:
        raise BatchTooLarge
