"""Measuring a baseline, and comparing rows with it. `bound` is the `saved` plan on the rows that `scan` reads."""

import copy
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sparkops.drift.columns import MOST_BINS, Column, columns_of, compared
from sparkops.drift.result import Drift
from sparkops.ops.types import element, label_type
from sparkops.plan.baseline import Baseline, Bins, Distribution
from sparkops.plan.binding import Plan
from sparkops.stats.base import Statistic
from sparkops.stats.bins import BinCounts, Counts
from sparkops.stats.collector import Request, Scan, collect
from sparkops.stats.counts import MostFrequent
from sparkops.stats.quantiles import Outline

_QUANTILES, _RELATIVE_ERROR = 10, 0.001
_MOST_VALUE_BYTES = 128
_SEARCHED_LABELS = 1000


def with_baseline(saved: Plan, bound: Plan, scan: Scan) -> Plan:
    """One scan finds the bins, and a second counts them."""
    columns, slots = columns_of(saved, bound), bound.slots_for(saved)
    inputs = {each.name: each for each in columns if not each.maker}
    requests = [Request([slots[c.slot]], _for_bins(c, element(saved.specs[c.slot].type))) for c in inputs.values()]
    found = dict(zip(inputs, collect(scan, requests).results if inputs else (), strict=True))

    def bins_of(column: Column) -> Bins:
        if column.maker:
            return column.id_bins(saved.specs[column.slot].ids or 0)
        if not column.is_categorical:
            return Bins(boundaries=found[column.name] or [])
        values = [] if found[column.name] is None else found[column.name].to_pylist()
        return Bins(values=[value for value in values if len(str(value).encode()) <= _MOST_VALUE_BYTES])

    bins = list(map(bins_of, columns))
    rows, counts = _count(scan, list(map(_request, columns, bins)), bins, slots)
    result, described = copy.copy(saved), zip(columns, bins, counts, strict=True)
    result.baseline = Baseline(rows, [Distribution(each.name, own, n.by_bin) for each, own, n in described])
    return result


def compare(saved: Plan, bound: Plan, scan: Scan) -> Drift:
    columns = compared(saved, bound)
    requests = [_with_new_values(_request(column, own.bins), column, own) for column, own in columns]
    rows, counts = _count(scan, requests, [own.bins for _, own in columns], bound.slots_for(saved))
    return Drift(saved, columns, counts, rows)


def baseline_as_drift(plan: Plan) -> Drift:
    """Of the baseline's own rows, which takes no scan."""
    columns = compared(plan)
    return Drift(plan, columns, [Counts(own.counts) for _, own in columns], plan.baseline.rows if plan.baseline else 0)


def _for_bins(column: Column, dtype: pa.DataType) -> Statistic:
    if column.is_categorical:  # A value that occurs once would be a part of a row.
        return MostFrequent(label_type(dtype), MOST_BINS, least_count=2)
    is_whole = pa.types.is_integer(dtype) or pa.types.is_temporal(dtype)
    return Outline(is_whole, _QUANTILES, _RELATIVE_ERROR, np.float32 if dtype == pa.float32() else np.float64)


def _request(column: Column, bins: Bins) -> Request:
    """A vocabulary has looked its input up already, so its ids are counted in the input's place."""
    if bins.values is not None and column.indexer:
        op = column.indexer.step.op
        first, labels = op.first_label_id or 0, op.labels_as(pa.string())[:_SEARCHED_LABELS].to_pylist()
        if set(bins.values) <= set(labels):
            ids = Bins(values=[first + labels.index(each) for each in bins.values])
            return Request([column.indexer.slot], BinCounts(ids, first))
    return Request([column.slot], BinCounts(bins, column.first_label_id))


def _with_new_values(request: Request, column: Column, baseline: Distribution) -> Request:
    """They can be told where a vocabulary or the baseline knows every value that training had."""
    if column.maker and column.first_label_id:
        return request._replace(slots=[*request.slots, column.maker.args[0]])
    knows_every_value = baseline.bins.values is not None and not baseline.counts[-2]
    return request._replace(slots=[column.slot] * 2) if knows_every_value and not column.indexer else request


def _count(
    scan: Scan, requests: Sequence[Request], bins: Sequence[Bins], slots: dict[int, int]
) -> tuple[int, list[Counts]]:
    """The number of rows, and each request's counts. `slots` leads from the saved plan's to the bound one's."""
    found, rows, _ = collect(scan, [Request([slots[slot] for slot in own], each) for own, each in requests])
    return rows, [counts or Counts([0] * len(own)) for counts, own in zip(found, bins, strict=True)]
