"""The statistics that have a Java aggregate, so that no row goes to Python."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from sparkops.engine.backend import Aggregates
from sparkops.engine.jvm import loading
from sparkops.engine.jvm.forms import Argument, own_values
from sparkops.engine.jvm.parameters import encoded, function_name, packed
from sparkops.engine.workspace import Slots
from sparkops.ops.types import Spec, element, is_vector, to_ddl, without_timestamps
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Step
from sparkops.stats import new_values
from sparkops.stats.base import State
from sparkops.stats.bins import BinCounts
from sparkops.stats.collector import Request, slots_of


def has_form(plan: Plan, request: Request) -> bool:
    """Only Python can list a Vector's new values."""
    lists_vectors = any(is_vector(plan.specs[slot].type) for slot in request.slots[1:])
    return isinstance(request.statistic, BinCounts) and not lists_vectors


def _kernel_name(statistic: BinCounts, dtype: pa.DataType) -> str:
    if statistic.first_label_id:
        return ""
    step = Step(statistic.op, [""], "", "compare")
    source = Spec(pa.int64() if pa.types.is_temporal(element(dtype)) else element(dtype))
    return function_name(step, [source], Spec(pa.int32()), own_values(step, [Argument(source)]))


def _state(statistic: BinCounts, found: Sequence[Any]) -> State:
    (*by_code, nulls), sample = found
    rows = [{"hash": signed % 2**64, "text": text, "count": count} for signed, text, count in sample]
    return statistic.state(np.array(by_code), nulls, pa.Table.from_pylist(rows, new_values.NONE.schema))


def aggregates(slots: Slots, requests: Sequence[Request]) -> Aggregates:
    """One call of `BinCounts.java` serves all the requests."""
    read, specs = slots_of(requests), slots.plan.specs
    column_of, statistics = {slot: at for at, slot in enumerate(read)}, [cast(BinCounts, each) for _, each in requests]
    values: list[Any] = [new_values.MOST_KEPT, new_values.MOST_LETTERS, len(requests)]
    for ((slot, *listed), _), each in zip(requests, statistics, strict=True):
        values += [each.codes, column_of[slot], column_of[listed[0]] if listed else -1]
        values += [each.first_label_id, _kernel_name(each, specs[slot].type)]
    namespace, own = loading.placed(slots.frame.sparkSession, packed(values))
    name = encoded("bin_counts", "compare", "int", [to_ddl(without_timestamps(specs[s].type)) for s in read], own)
    call = f"{namespace}.`{name}`({', '.join(slots.readable(read))})"
    return Aggregates([call], lambda found: list(map(_state, statistics, found[0])))
