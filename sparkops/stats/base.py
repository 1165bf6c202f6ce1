"""What a statistic is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, single
from sparkops.ops.arrays.elements import Elements
from sparkops.plan.binding import Plan

State: TypeAlias = pa.Table
"""What a statistic knows of some rows. All the states of one statistic have the same schema."""


class Statistic(ABC):
    """A summary of some columns. These methods define it, and a backend may have a faster way to the same state."""

    @abstractmethod
    def of(self, *columns: Elements) -> State:
        """The state of one batch of rows."""

    @abstractmethod
    def merge(self, states: State) -> State:
        """One state, from the rows of several. They come in any order, and may have been merged before."""

    def finish(self, state: State) -> pa.Table:
        """What the driver needs of the state of all the rows."""
        return state

    @abstractmethod
    def result(self, finished: pa.Table) -> Any:
        """The answer, None for a column with no values, or a sharper Statistic to scan again with."""

    def lighter_slots(self, plan: Plan, slots: Sequence[int]) -> Sequence[int]:
        """Slots that give the same state and cost less to send to Python. It may `derive` them on the plan."""
        return slots


class OfNumbers(Statistic):
    """A statistic that takes any number of copies of one value at no cost."""

    @abstractmethod
    def of_repeats(self, value: float, count: int) -> State: ...

    def with_repeats(self, state: State, value: float, count: int) -> State:
        return self.merge(pa.concat_tables([state, self.of_repeats(value, count)])) if count else state


class RowCount(Statistic):
    def of(self, *columns: Elements) -> State:
        return pa.table({"rows": [len(columns[0].cells)]})

    def merge(self, states: State) -> State:
        return pa.table({"rows": [self.result(states)]})

    def result(self, finished: pa.Table) -> int:
        return int(np.sum(arrays(finished)))


def arrays(state: State) -> list[Flat]:
    return [column.to_numpy() for column in state.columns]


def together(**states: State) -> State:
    """Several states as one row. `part` takes them out again, also from many such rows at once."""
    rows = (pa.StructArray.from_arrays(list(map(single, each.columns)), each.column_names) for each in states.values())
    return pa.table([pa.ListArray.from_arrays([0, len(each)], each) for each in rows], list(states))


def part(state: State, name: str) -> State:
    rows = single(state[name]).flatten()
    return pa.table(rows.flatten(), [field.name for field in rows.type])
