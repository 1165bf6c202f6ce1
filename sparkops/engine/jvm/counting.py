"""Counting drift's bins in a Java aggregate, so that no row goes to Python."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from sparkops.drift.counting import Counter, Counts
from sparkops.drift.new_values import MOST_KEPT, MOST_LETTERS, NewValues
from sparkops.engine.jvm import loading
from sparkops.engine.jvm.kernels import Input, own_values
from sparkops.engine.jvm.parameters import encoded, function_name, packed
from sparkops.engine.workspace import Slots
from sparkops.ops.types import Spec, element, is_vector, to_ddl, without_timestamps
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Step


def can_count(session: SparkSession, plan: Plan, counters: Sequence[Counter]) -> bool:
    """Only Python can list a Vector's new values."""
    is_allowed = all(node.step.engine in ("auto", "jvm") for node in plan.nodes)
    sources = [plan.specs[each.new_from].type for each in counters if each.new_from is not None]
    return is_allowed and not any(map(is_vector, sources)) and not loading.unavailable(session)


def _kernel_name(counter: Counter, dtype: pa.DataType) -> str:
    if counter.first_label_id:
        return ""
    step = Step(counter.op, [""], "", "compare")
    source = Spec(pa.int64() if pa.types.is_temporal(element(dtype)) else element(dtype))
    return function_name(step, [source], Spec(pa.int32()), own_values(step, [Input(source)]))


def _new_values(sample: Sequence[Any]) -> NewValues:
    if not sample:
        return NewValues.none()
    hashes, texts, counts = zip(*sample, strict=True)
    return NewValues(np.array(hashes, np.int64).view(np.uint64), pa.array(texts, pa.string()), np.array(counts))


def count(slots: Slots, counters: Sequence[Counter]) -> tuple[int, list[Counts]]:
    """The number of rows, and what each counter finds."""
    read = dict.fromkeys(slot for counter in counters for slot in counter.slots)
    specs, column_of = slots.plan.specs, {slot: at for at, slot in enumerate(read)}
    values: list[Any] = [MOST_KEPT, MOST_LETTERS, len(counters)]
    for each in counters:
        values += [each.codes, column_of[each.slot], -1 if each.new_from is None else column_of[each.new_from]]
        values += [each.first_label_id, _kernel_name(each, specs[each.slot].type)]
    types = [to_ddl(without_timestamps(specs[slot].type)) for slot in read]
    namespace, own = loading.placed(slots.frame.sparkSession, packed(values))
    name, cells = encoded("bin_counts", "compare", "int", types, own), slots.readable(list(read))
    [(rows, found)] = slots.frame.selectExpr("count(*)", f"{namespace}.`{name}`({', '.join(cells)}) as found").collect()
    return rows, [
        Counts(counter.into_bins(np.array(codes[:-1]), codes[-1]), _new_values(sample))
        for counter, (codes, sample) in zip(counters, found, strict=True)
    ]
