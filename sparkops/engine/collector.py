"""Scanning a DataFrame for statistics: by a backend's aggregates where it has them all, and otherwise in Python."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkops.engine import sql_text as sql
from sparkops.engine.backend import Aggregates
from sparkops.engine.dataframe import backends_of, compute
from sparkops.engine.planner import left_for_python
from sparkops.engine.python import collecting
from sparkops.engine.python.packing import Packing
from sparkops.engine.python.worker import Worker
from sparkops.engine.workspace import Slots
from sparkops.plan.binding import Plan
from sparkops.stats.base import RowCount
from sparkops.stats.collector import Request, Scan, slots_of


class Aggregation:
    """A backend's aggregates and the count of rows, as the named `columns` that `agg` and `observe` take."""

    def __init__(self, aggregates: Aggregates, requests: Sequence[Request]) -> None:
        self._aggregates, self._requests = aggregates, requests
        self.columns = [F.expr(f"{text} as c{at}") for at, text in enumerate(["count(1)", *aggregates.sql])]

    def finished(self, metrics: Mapping[str, Any]) -> tuple[int, list[pa.Table]]:
        """What a `Scan` gives, from the values of the columns."""
        rows, *values = (metrics[f"c{at}"] for at in range(len(self.columns)))
        states = zip(self._requests, self._aggregates.states(values), strict=True)
        return rows, [request.statistic.finish(state) for request, state in states]


def scan_of(frame: DataFrame, plan: Plan) -> Scan:
    """For requests that name slots of `plan`."""
    if frame.isStreaming:
        raise ValueError("Fitting and summaries need all rows, so they cannot run on a stream. Use a batch DataFrame.")
    return functools.partial(_scan, frame, plan)


def _scan(frame: DataFrame, plan: Plan, requests: Sequence[Request]) -> tuple[int, Sequence[pa.Table | None]]:
    for backend in backends_of(frame.sparkSession):
        if write := backend.aggregator(plan, requests):
            slots = _computed(frame, plan, slots_of(requests))
            aggregation = Aggregation(write(slots, requests), requests)
            return aggregation.finished(slots.frame.agg(*aggregation.columns).collect()[0].asDict())
    plan = plan.extensible()
    requests = [Request(statistic.lighter_slots(plan, slots), statistic) for slots, statistic in requests]
    requests.append(Request(requests[0].slots[:1], RowCount()))
    *finished, rows = collecting.scan(*_sent(frame, plan, slots_of(requests)), requests)
    return 0 if rows is None else RowCount().result(rows), finished


def _computed(frame: DataFrame, plan: Plan, wanted: Collection[int]) -> Slots:
    """The slots that a scan reads, with only the columns and steps that they need."""
    plan = plan.only_for(wanted)
    return compute(frame.select(*map(sql.name, dict.fromkeys(path[0] for path in plan.inputs))), plan, wanted)


def _sent(frame: DataFrame, plan: Plan, wanted: Sequence[int]) -> tuple[DataFrame, Worker]:
    """The columns that go to Python, and what makes the wanted slots of them there."""
    left = left_for_python(plan.only_for(wanted), backends_of(frame.sparkSession))
    made, read = {node.slot for node in left}, [*wanted, *(slot for node in left for slot in node.args)]
    given = [slot for slot in dict.fromkeys(read) if slot not in made]
    slots, worker = _computed(frame, plan, given), Worker.of(plan, left, given, wanted)
    packing = Packing.of(worker.types)
    cells = [f"{cell} as c{at}" for at, cell in enumerate(packing.pack(slots.readable(given)))]
    return slots.frame.selectExpr(*cells), replace(worker, packing=packing)
