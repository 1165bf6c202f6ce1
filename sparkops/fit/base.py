"""What a statistic is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

import pyarrow as pa

from sparkops.ops.arrays.buffers import present
from sparkops.ops.arrays.nested import unpack
from sparkops.ops.arrays.vectors import Vectors, stored
from sparkops.ops.types import is_vector

State = TypeVar("State")


class Elements:
    """A batch of one column's cells, and all their elements."""

    def __init__(self, cells: pa.Array) -> None:
        axes, flat = unpack(stored(cells))
        self.cells = cells
        self.values = present(flat)
        """Without null, NaN and implicit zeros."""
        self.zeros = int(Vectors.read(cells).implicit_zeros.sum()) if is_vector(cells.type) else 0
        """The implicit zeros of sparse Vectors."""
        self.nulls: int = flat.null_count + sum(int(axis.null.sum()) for axis in axes)
        """Null cells, slices and elements."""
        self.nans: int = len(flat) - flat.null_count - len(self.values)


class Statistic(ABC, Generic[State]):
    """A summary of some columns, built from partial states that merge in any order. All of it runs on executors."""

    is_counted: ClassVar[bool] = False
    """Whether its state is a table of `key` and `count`, which Spark adds up by key before any `merge`."""

    @property
    def measures(self) -> int:
        """How many columns of doubles a counted state has besides, which are added up too."""
        return 0

    @abstractmethod
    def of(self, *columns: Elements) -> State:
        """The state of one batch of rows."""

    @abstractmethod
    def merge(self, states: Sequence[State]) -> State: ...

    @abstractmethod
    def result(self, state: State) -> Any:
        """What goes to the driver: None for a column with no values, or a sharper Statistic to scan again with."""


class OfNumbers(Statistic[State]):
    """A statistic that takes any number of copies of one value at no cost."""

    @abstractmethod
    def of_repeats(self, value: float, count: int) -> State: ...

    def with_repeats(self, state: State, value: float, count: int) -> State:
        return self.merge([state, self.of_repeats(value, count)]) if count else state


class HasRows(Statistic[bool]):
    """True, or no result at all for an empty frame."""

    def of(self, *columns: Elements) -> bool:
        return True

    def merge(self, states: Sequence[bool]) -> bool:
        return True

    def result(self, state: bool) -> bool:
        return True
