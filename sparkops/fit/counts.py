"""The most frequent values, exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sparkops.fit.base import Elements, Statistic
from sparkops.ops.buffers import single
from sparkops.ops.text import to_text


@dataclass(frozen=True)
class MostFrequent(Statistic[pa.Table]):
    """Up to `most` values, by descending count and then by value.

    Its state has a row for each distinct value, as text. The collector has Spark add those up, which can spill.
    """

    type: pa.DataType
    most: int
    least_count: int = 1

    def of(self, elements: Elements) -> pa.Table:
        values = elements.values
        if pa.types.is_floating(values.type):
            values = pc.add(values, pa.scalar(0.0, values.type))  # -0.0 is 0.0.
        distinct, counts = pc.value_counts(values).flatten()
        state = pa.table({"key": to_text(distinct), "count": counts})
        return self.merge([state, pa.table({"key": ["0.0"], "count": [elements.zeros]})]) if elements.zeros else state

    def merge(self, states: Sequence[pa.Table]) -> pa.Table:
        if len(states) == 1:
            return states[0]
        totals = pa.concat_tables(states).group_by("key", use_threads=False).aggregate([("count", "sum")])
        return pa.table({"key": totals["key"], "count": totals["count_sum"]})

    def leaders(self, totals: Sequence[pa.Table]) -> pa.Table:
        """The best rows of tables whose counts are final, in order."""
        table = pa.concat_tables(totals).combine_chunks()
        ranked = table.append_column("value", table["key"].cast(self.type))
        return table.take(pc.sort_indices(ranked, [("count", "descending"), ("value", "ascending")])[: self.most])

    def result(self, state: pa.Table) -> pa.Array | None:
        if not len(state):
            return None
        return single(state.filter(pc.greater_equal(state["count"], self.least_count))["key"]).cast(self.type)
