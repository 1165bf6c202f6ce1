"""Totals as Spark aggregates, for `summarize` and for Connect's `observe`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparkops.engine import sql_text as sql
from sparkops.engine.workspace import Workspace
from sparkops.fit.moments import Moments
from sparkops.ops.types import element, is_vector, rank
from sparkops.tensorboard.totals import Reading, Totals, Watched


def _sum(array: str, term: sql.Body, zero: str = "0D") -> str:
    return f"aggregate({array}, {zero}, {sql.function(lambda total, item: f'{total} + {term(item)}', 2)})"


def _nulls(cell: str, depth: int) -> str:
    inside = _sum(cell, lambda item: _nulls(item, depth - 1), "0L") if depth else "0L"
    return f"if({cell} is null, 1L, {inside})"


def _of_scalars(space: Workspace, cell: str, column: Watched) -> dict[str, str]:
    x = f"nanvl({sql.as_double(cell, column.spec.type)}, null)"
    fields = {"count": f"count({x})", "sum": f"sum({x})", "squares": f"var_pop({x}) * count({x})"}
    fields |= {"min": f"min({x})", "max": f"max({x})", "nulls": f"count_if({cell} is null)"}
    if column.spec.ids:
        # Exact, since it has room for every distinct value.
        bin_of = f"if({x} >= 0 and {x} < {column.spec.ids}, double(floor({x} / {column.bin_width})), null)"
        fields["pairs"] = f"to_json(histogram_numeric({bin_of}, 512))"
    return fields


def _of_tensors(space: Workspace, cell: str, column: Watched) -> dict[str, str]:
    """Each row's own moments, pooled."""
    dtype = column.spec.type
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
    if column.spec.ids:
        ids = sql.where(values, lambda x: f"{x} >= 0 and {x} < {column.spec.ids}")
        (bins,) = space.add_sql([sql.each(ids, 1, lambda x: f"int(floor({x} / {column.bin_width}))")])
        used = range(-(-column.spec.ids // column.bin_width))
        counts = ", ".join(f"sum(size({bins}) - size(array_remove({bins}, {at})))" for at in used)
        fields["bins"] = f"to_json(array({counts}))"
    return fields


def aggregates(space: Workspace, columns: Sequence[Watched]) -> list[Column]:
    """For `parse`. Each is a number, or a histogram as JSON, since not every Connect client takes a nested metric."""
    cells, texts = space.read((column.path, column.spec.type) for column in columns), ["count(1) as all_rows"]
    for at, (cell, column) in enumerate(zip(cells, columns, strict=True)):
        fields = (_of_tensors if rank(column.spec.type) else _of_scalars)(space, cell, column)
        texts += (f"{value} as {name}_{at}" for name, value in fields.items())
    return [F.expr(text) for text in texts]


def scan(frame: DataFrame, columns: Sequence[Watched]) -> Reading:
    space = Workspace(frame)
    metrics = aggregates(space, columns)
    return parse(space.frame.agg(*metrics).collect()[0].asDict(), columns)


def parse(metrics: Mapping[str, Any], columns: Sequence[Watched]) -> Reading:
    return Reading(metrics["all_rows"], [_totals(metrics, at) for at in range(len(columns))])


def _totals(metrics: Mapping[str, Any], at: int) -> Totals:
    count, nulls = (int(metrics[f"{name}_{at}"] or 0) for name in ("count", "nulls"))
    if not count:
        return Totals(nulls=nulls)
    pairs, counts = (json.loads(metrics.get(f"{name}_{at}") or "[]") for name in ("pairs", "bins"))
    bins = Counter({int(pair["x"]): int(pair["y"]) for pair in pairs}) + Counter(dict(enumerate(counts)))
    moments = Moments(count, *(float(metrics[f"{name}_{at}"]) for name in ("sum", "squares", "min", "max")))
    return Totals(moments, nulls, bins)
