"""A column as tensors: nested arrays as flat elements and lengths, and Vectors as their entries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparkops.serving.onnx.graph import BOOL, DOUBLE, INT, TEXT, Graph, Mask, Tensor, either, joined, where


def blank(dtype: np.dtype[Any]) -> Any:
    return "" if dtype == TEXT else 0


def marks(mask: Mask, like: Tensor) -> Tensor:
    """The mask as a tensor, as long as a flat one."""
    return like.graph.filled(False, BOOL, like.length) if mask is None else mask


def _with_spare(values: Tensor, spare: Any) -> Tensor:
    return joined([values, values.graph.tensor([spare], values.dtype)])


@dataclass(frozen=True)
class Lists:
    """The lists at one depth. A null one is empty."""

    lengths: Tensor
    null: Mask = None

    @property
    def starts(self) -> Tensor:
        return self.lengths.running_sum(exclusive=True)

    @property
    def total(self) -> Tensor:
        return self.lengths.count()

    def owners(self) -> Tensor:
        """The list that each item is in."""
        graph = self.lengths.graph
        ones = graph.filled(1, INT, self.lengths.length)
        ended = graph.filled(0, INT, self.total + 1).put(self.lengths.running_sum(), ones, "add")
        return ended.running_sum().first(self.total)

    def spread(self, per_list: Tensor) -> Tensor:
        return per_list.take(self.owners())

    def positions(self) -> Tensor:
        return self.lengths.graph.range(self.total) - self.spread(self.starts)

    def reduce(self, items: Tensor, reduction: str, start: Any) -> Tensor:
        """For each list, its items combined from first to last by "add", "min" or "max"."""
        return items.graph.filled(start, items.dtype, self.lengths.length).put(self.owners(), items, reduction)

    def count(self, marked: Tensor) -> Tensor:
        return self.reduce(marked.cast(INT), "add", 0)


@dataclass(frozen=True)
class Flattened:
    """Scalars, or arrays of them. What stands in a null's place is arbitrary."""

    values: Tensor
    null: Mask = None
    """Of the elements."""
    axes: tuple[Lists, ...] = ()
    ids: int | None = None
    """For ids that the graph itself has given, how many there are."""

    @property
    def null_cells(self) -> Mask:
        return self.axes[0].null if self.axes else self.null

    @property
    def missing(self) -> Mask:
        return either(self.null, self.values.is_nan() if self.values.dtype == DOUBLE else None)

    @property
    def doubles(self) -> Tensor:
        return self.values.cast(DOUBLE)

    @property
    def slices(self) -> "Flattened":
        return replace(self, axes=self.axes[1:])

    def merged(self) -> Lists:
        """Each cell as one flat list of its elements."""
        if not self.axes:
            return Lists(self.values.graph.filled(1, INT, self.values.length))
        lengths = self.axes[-1].lengths
        for axis in reversed(self.axes[:-1]):
            lengths = axis.reduce(lengths, "add", 0)
        return Lists(lengths, self.axes[0].null)

    def take(self, places: Tensor, null: Mask = None) -> "Flattened":
        """The cells at those places, and a null one for each that is marked."""
        first = self.axes[0].lengths if self.axes else self.values
        places = where(null, -1, places)
        own = None if self.null_cells is None else _with_spare(self.null_cells, True).take(places)
        taken, null = _with_spare(first, blank(first.dtype)).take(places), either(null, own)
        if not self.axes:
            return Flattened(taken, null)
        rows = Lists(taken, null)
        inner = self.slices.take(rows.spread(_with_spare(self.axes[0].starts, 0).take(places)) + rows.positions())
        return replace(inner, axes=(rows, *inner.axes))


def one_after_another(parts: Sequence[Flattened]) -> Flattened:
    def flat(pairs: Sequence[tuple[Tensor, Mask]]) -> tuple[Tensor, Mask]:
        items = joined([own for own, _ in pairs])
        if all(null is None for _, null in pairs):
            return items, None
        return items, joined([marks(null, own) for own, null in pairs])

    depths = zip(*(part.axes for part in parts), strict=True)
    axes = tuple(Lists(*flat([(axis.lengths, axis.null) for axis in alike])) for alike in depths)
    return Flattened(*flat([(part.values, part.null) for part in parts]), axes)


@dataclass(frozen=True)
class Entries:
    """Vectors of one size. The rows lie along the second axis, so that operators work on long runs."""

    values: Tensor
    indices: Tensor | None
    """Ascending in each Vector. None if every position has an entry."""
    size: int | None
    """None if it is known only when the graph runs."""
    null: Mask = None
    flags: tuple[range, ...] = ()
    """The positions that hold only 0 and 1."""

    @property
    def graph(self) -> Graph:
        return self.values.graph

    def every_index(self) -> Tensor:
        if self.indices is not None:
            return self.indices
        return self.graph.range(self.values.length).with_axis(1).apply("Expand", self.values.shape)

    def at_each(self, by_position: Any) -> Any:
        """From a constant with the positions along its last axis, the one for each entry."""
        return by_position[..., None] if self.indices is None else self.graph.take(by_position, self.indices, -1)

    def _scattered(self, places: Tensor, *shape: Tensor | int) -> Tensor:
        zeros = self.graph.filled(0.0, DOUBLE, self.graph.rows * self.size)
        return zeros.put(places.reshape(-1), self.values.reshape(-1)).reshape(*shape)

    def dense(self) -> "Entries":
        if self.indices is None:
            return self
        rows = self.graph.rows
        values = self._scattered(self.indices * rows + self.graph.range(rows), self.size or 0, rows)
        return replace(self, values=values, indices=None)

    def matrix(self) -> Tensor:
        """With a row for each Vector."""
        if self.indices is None:
            return self.values.transposed()
        rows = self.graph.rows
        return self._scattered(self.indices + self.graph.range(rows) * self.size, rows, self.size or 0)


Column = Flattened | Entries


def as_cells(column: Column) -> Flattened:
    """Vectors as arrays; other cells as they are."""
    if isinstance(column, Flattened):
        return column
    matrix, width = column.matrix(), column.values.length if column.size is None else column.size
    lengths = where(column.null, 0, column.graph.filled(0, INT, column.graph.rows) + width)
    if column.null is not None:
        matrix = matrix.apply("Compress", ~column.null, axis=0)
    return Flattened(matrix.reshape(-1), None, (Lists(lengths, column.null),))
