"""Exact counts by value."""

from abc import abstractmethod
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import single
from sparkops.ops.arrays.elements import Elements
from sparkops.ops.arrays.text import to_text
from sparkops.stats.base import State, Statistic


def added_up(*tables: pa.Table) -> pa.Table:
    """One row for each `key`, with the sums of the other columns."""
    summed = tables[0].column_names[1:]
    totals = pa.concat_tables(tables).group_by("key", use_threads=False).aggregate([(name, "sum") for name in summed])
    return pa.table({"key": totals["key"], **{name: totals[f"{name}_sum"] for name in summed}})


def measure_names(count: int) -> list[str]:
    return [f"measure{at}" for at in range(count)]


class Counted(Statistic):
    """Its state has a row for each text `key`, with a `count` and some measures. That may not fit in memory.

    So Spark adds the states up by key, and each task keeps only the `leaders` of the keys that it was given.
    """

    @property
    def measures(self) -> int:
        """How many columns of doubles follow the count. `measure_names` names them."""
        return 0

    def merge(self, states: State) -> State:
        return added_up(states)

    @abstractmethod
    def leaders(self, totals: State) -> State:
        """Of rows that each hold their key's whole total, those that may be in the result."""


@dataclass(frozen=True)
class MostFrequent(Counted):
    """Up to `most` values of all its columns, by descending count and then by value. A key is a value's text."""

    type: pa.DataType
    most: int
    least_count: int = 1
    as_text: bool = False
    """Count each value's text, so that NaN and -0.0 are values of their own."""

    def of(self, *columns: Elements) -> State:
        tables = [table for each in columns for table in self._counts(each)]
        return added_up(*tables) if tables[1:] else tables[0]

    def _counts(self, elements: Elements) -> list[pa.Table]:
        values = elements.values
        if pa.types.is_floating(values.type):
            values = to_text(values) if self.as_text else pc.add(values, pa.scalar(0.0, values.type))  # -0.0 is 0.0.
        distinct, counts = pc.value_counts(values).flatten()
        unlisted = {"0.0": elements.zeros, "nan": elements.nans if self.as_text else 0}
        others = [pa.table({"key": [key], "count": [count]}) for key, count in unlisted.items() if count]
        return [pa.table({"key": to_text(distinct), "count": counts}), *others]

    def leaders(self, totals: State) -> State:
        return self._in_order(totals) if len(totals) > self.most else totals

    def _in_order(self, table: pa.Table) -> pa.Table:
        table = table.combine_chunks()
        ranked = table.append_column("value", table["key"].cast(self.type))
        return table.take(pc.sort_indices(ranked, [("count", "descending"), ("value", "ascending")])[: self.most])

    def finish(self, state: State) -> pa.Table:
        return self._in_order(state.filter(pc.greater_equal(state["count"], self.least_count))).select(["key"])

    def result(self, finished: pa.Table) -> pa.Array:
        return single(finished["key"]).cast(self.type)
