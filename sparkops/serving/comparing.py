"""Drift without Spark."""

from typing import Any

from sparkops.drift.columns import compared
from sparkops.drift.counting import Counter, Counts
from sparkops.drift.result import Drift
from sparkops.ops.arrays.elements import Elements
from sparkops.plan.binding import Plan
from sparkops.serving.frames import FrameRunner


def compare(plan: Plan, frames: FrameRunner, table: Any, nan_is_null: bool | None) -> Drift:
    columns, slots = compared(plan, frames.inputs.plan), frames.inputs.plan.slots_for(plan)
    counters = [Counter.against(*pair).at(slots) for pair in columns]
    totals = [Counts.none(counter.bins) for counter in counters]
    wanted = list({slot for counter in counters for slot in counter.slots})
    for batch in frames.run(table, nan_is_null, wanted):
        elements = dict(zip(wanted, map(Elements, batch), strict=True))
        found = (counter.count(*map(elements.__getitem__, counter.slots)) for counter in counters)
        totals = [Counts.merged(pair) for pair in zip(totals, found, strict=True)]
    return Drift(plan, columns, totals, len(table))
