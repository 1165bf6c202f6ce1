"""Baselines and drift on Spark."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sparkops.drift.columns import MOST_BINS, Column, columns_of, compared
from sparkops.drift.counting import Counter, Counts
from sparkops.drift.new_values import NewValues
from sparkops.drift.result import Drift
from sparkops.fit.base import Statistic
from sparkops.fit.bin_counts import count_bins
from sparkops.fit.collector import Request, collect
from sparkops.fit.counts import MostFrequent
from sparkops.fit.quantiles import Outline
from sparkops.ops.types import element, label_type
from sparkops.plan.baseline import Baseline, Bins, Distribution
from sparkops.plan.binding import Plan

_QUANTILES, _RELATIVE_ERROR = 10, 0.001
_MOST_VALUE_BYTES = 128


def _statistic(column: Column, dtype: pa.DataType) -> Statistic[Any]:
    if column.is_categorical:  # A value that occurs once would be a part of a row.
        return MostFrequent(label_type(dtype), MOST_BINS, least_count=2)
    is_whole = pa.types.is_integer(dtype) or pa.types.is_temporal(dtype)
    return Outline(is_whole, _QUANTILES, _RELATIVE_ERROR, np.float32 if dtype == pa.float32() else np.float64)


def _bins(frame: DataFrame, saved: Plan, bound: Plan, columns: Sequence[Column]) -> list[Bins]:
    slots, inputs = bound.slots_for(saved), [column for column in columns if not column.maker]
    requests = [Request([slots[c.slot]], _statistic(c, element(saved.specs[c.slot].type))) for c in inputs]
    found = dict(zip((column.name for column in inputs), collect(frame, bound, requests).results, strict=True))

    def bins(column: Column) -> Bins:
        if column.maker:
            return column.id_bins(saved.specs[column.slot].ids or 0)
        if not column.is_categorical:
            return Bins(boundaries=found[column.name] or [])
        values = [] if found[column.name] is None else found[column.name].to_pylist()
        return Bins(values=[value for value in values if len(str(value).encode()) <= _MOST_VALUE_BYTES])

    return list(map(bins, columns))


def with_baseline(frame: DataFrame, saved: Plan, bound: Plan) -> Plan:
    """`bound` is `saved` on the frame's columns. One scan finds the bins, and a second counts them."""
    columns, slots = columns_of(saved, bound), bound.slots_for(saved)
    bins = _bins(frame, saved, bound, columns)
    rows, counts = count_bins(frame, bound, [Counter.of(*pair).at(slots) for pair in zip(columns, bins, strict=True)])
    result, described = copy.copy(saved), zip(columns, bins, counts, strict=True)
    result.baseline = Baseline(rows, [Distribution(c.name, own, n.by_bin.tolist()) for c, own, n in described])
    return result


def compare(frame: DataFrame, saved: Plan, bound: Plan) -> Drift:
    columns, slots = compared(saved, bound), bound.slots_for(saved)
    rows, counts = count_bins(frame, bound, [Counter.against(*pair).at(slots) for pair in columns])
    return Drift(saved, columns, counts, rows)


def baseline_as_drift(plan: Plan) -> Drift:
    """Of the baseline's own rows, which takes no scan."""
    columns = compared(plan)
    counts = [Counts(np.array(own.counts), NewValues.none()) for _, own in columns]
    return Drift(plan, columns, counts, plan.baseline.rows if plan.baseline else 0)
