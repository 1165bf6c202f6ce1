"""The statistics that Spark's own aggregates can compute."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.backend import Aggregates
from sparkops.engine.workspace import Slots, Workspace
from sparkops.ops.types import element, is_vector, rank
from sparkops.stats.base import State
from sparkops.stats.collector import Request
from sparkops.stats.moments import Moments
from sparkops.stats.totals import TotalsOf


def has_form(request: Request) -> bool:
    return isinstance(request.statistic, TotalsOf)


def aggregates(slots: Slots, requests: Sequence[Request]) -> Aggregates:
    """Each is a number, or a histogram as JSON, since not every Connect client takes a nested metric in `observe`."""
    statistics, named = [cast(TotalsOf, each) for _, each in requests], []
    for ((slot,), _), each in zip(requests, statistics, strict=True):
        dtype = slots.plan.specs[slot].type
        named.append((_of_tensors if rank(dtype) else _of_scalars)(slots, slots.readable([slot])[0], dtype, each))

    def states(values: Sequence[Any]) -> list[State]:
        found = iter(values)
        return list(map(_state, statistics, ({name: next(found) for name in own} for own in named)))

    return Aggregates([text for own in named for text in own.values()], states)


def _state(statistic: TotalsOf, found: Mapping[str, Any]) -> State:
    moments, bins = Moments(), np.zeros(statistic.bin_count, np.int64)
    if found["count"]:
        moments = Moments(int(found["count"]), *(float(found[name]) for name in ("sum", "squares", "min", "max")))
        bins += json.loads(found.get("bins") or "0")
        for pair in json.loads(found.get("pairs") or "[]"):
            bins[int(pair["x"])] = pair["y"]
    return statistic.state(moments.state, int(found["nulls"] or 0), bins)


def _sum(array: str, term: sql.Body, zero: str = "0D") -> str:
    return f"aggregate({array}, {zero}, {sql.function(lambda total, item: f'{total} + {term(item)}', 2)})"


def _nulls(cell: str, depth: int) -> str:
    inside = _sum(cell, lambda item: _nulls(item, depth - 1), "0L") if depth else "0L"
    return f"if({cell} is null, 1L, {inside})"


def _of_scalars(space: Workspace, cell: str, dtype: pa.DataType, statistic: TotalsOf) -> dict[str, str]:
    x = f"nanvl({sql.as_double(cell, dtype)}, null)"
    fields = {"count": f"count({x})", "sum": f"sum({x})", "squares": f"var_pop({x}) * count({x})"}
    fields |= {"min": f"min({x})", "max": f"max({x})", "nulls": f"count_if({cell} is null)"}
    if statistic.ids:
        # Exact, since it has room for every distinct value.
        bin_of = f"if({x} >= 0 and {x} < {statistic.ids}, double(floor({x} / {statistic.bin_width})), null)"
        fields["pairs"] = f"to_json(histogram_numeric({bin_of}, 512))"
    return fields


def _of_tensors(space: Workspace, cell: str, dtype: pa.DataType, statistic: TotalsOf) -> dict[str, str]:
    """Each row's own moments, pooled."""
    tensor = f"{cell}.values" if is_vector(dtype) else cell
    zeros = f"coalesce({sql.vector_size(cell)} - size({tensor}), 0)" if is_vector(dtype) else "0"
    numbers = sql.each(sql.flat(tensor, rank(dtype)), 1, lambda x: sql.as_double(x, element(dtype)))
    real = sql.where(numbers, lambda x: f"{x} is not null and not isnan({x})")
    values, zeros, nulls = space.add_sql(
        [f"coalesce({real}, {sql.empty_array('double')})", zeros, _nulls(tensor, rank(dtype))]
    )
    count, total = space.add_sql([f"double(size({values}) + {zeros})", _sum(values, lambda x: x)])
    (mean,) = space.add_sql([f"try_divide({total}, {count})"])
    within = f"{_sum(values, lambda x: f'({x} - {mean}) * ({x} - {mean})')} + {zeros} * {mean} * {mean}"
    zero = f"if({zeros} > 0, 0D, null)"
    within, least, most = space.add_sql(
        [within, f"least(array_min({values}), {zero})", f"greatest(array_max({values}), {zero})"]
    )
    # The weighted variance of the rows' means, from covariances, which Spark computes without cancellation.
    overall = f"try_divide(sum({total}), sum({count}))"
    between = f"count({mean}) * (covar_pop({total}, {mean}) - {overall} * covar_pop({count}, {mean}))"
    fields = {"count": f"sum({count})", "sum": f"sum({total})", "squares": f"sum({within}) + greatest({between}, 0D)"}
    fields |= {"min": f"min({least})", "max": f"max({most})", "nulls": f"sum({nulls})"}
    if statistic.ids:
        ids = sql.where(values, lambda x: f"{x} >= 0 and {x} < {statistic.ids}")
        (bins,) = space.add_sql([sql.each(ids, 1, lambda x: f"int(floor({x} / {statistic.bin_width}))")])
        counts = ", ".join(f"sum(size({bins}) - size(array_remove({bins}, {at})))" for at in range(statistic.bin_count))
        fields["bins"] = f"to_json(array({counts}))"
    return fields
