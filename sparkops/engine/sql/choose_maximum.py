"""ChooseMaximum in SQL."""

import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.budget import Sql
from sparkops.engine.sql.forms import Cell, always_fast, form
from sparkops.ops import BestIndex, ChooseMaximum, Pick
from sparkops.ops.types import element, is_vector, rank


def _average(values: str, dtype: pa.DataType, count: str | None = None) -> str:
    def mean(array: str, size: str) -> str:
        add = sql.function(lambda total, x: f"{total} + {sql.as_double(x, dtype)}", 2)
        return f"nanvl(try_divide(aggregate({array}, 0D, {add}), {size}), null)"

    real = sql.where(
        values, lambda x: f"{x} is not null" + (f" and not isnan({x})" if pa.types.is_floating(dtype) else "")
    )
    zeros = f" + {count} - size({values})" if count else ""
    careful = sql.let(real, lambda kept: mean(kept, f"size({kept}){zeros}"))
    return f"coalesce({mean(values, count or f'size({values})')}, {careful})"


def score(tensor: str, dtype: pa.DataType, criteria: str) -> tuple[str, str]:
    """SQL for a tensor's score, null if it has none, and whether that is an "integer" or a "real" number."""
    leaf, depth = element(dtype), rank(dtype)
    floating = pa.types.is_floating(leaf)
    if criteria == "MAXIMUM_AVERAGE":
        if is_vector(dtype):
            return _average(f"{tensor}.values", leaf, sql.vector_size(tensor)), "real"
        if depth > 1:
            return sql.let(sql.flat(tensor, depth), lambda values: _average(values, leaf)), "real"
        return _average(tensor, leaf) if depth else f"nanvl({sql.as_double(tensor, leaf)}, null)", "real"

    if is_vector(dtype):
        values = f"if({tensor}.size > size({tensor}.values), concat({tensor}.values, array(0D)), {tensor}.values)"
    else:
        values = sql.flat(tensor, depth)
    # Spark sorts NaN above every number, so a minimum skips it and a maximum shows it.
    best = f"array_{'min' if criteria == 'MAXIMUM_MINIMUM' else 'max'}({values})" if depth else tensor
    if floating:
        retry = depth and criteria == "MAXIMUM_MAXIMUM"
        without_nan = f"array_max({sql.where(values, lambda x: f'not isnan({x})')})" if retry else "null"
        return f"nanvl({best}, {without_nan})", "real"
    return (best, "real") if pa.types.is_decimal(leaf) else (f"bigint({best})", "integer")


def _first_best(slices: str, dtype: pa.DataType, criteria: str, then: sql.Body) -> str:
    """`then(index)` for the winner among `slices`, each of type `dtype`."""
    scores = sql.each(slices, 1, lambda each: score(each, dtype, criteria)[0])
    return sql.let(scores, lambda known: then(f"(int(array_position({known}, array_max({known}))) - 1)"))


def _best_index(op: BestIndex, cell: Cell) -> str:
    if not is_vector(cell.type):
        return _first_best(cell.sql, cell.type.value_type, op.selection_criteria, lambda index: index)
    values, indices = f"{cell.sql}.values", f"{cell.sql}.indices"

    # The stored values, with only the first implicit zero put in its place.
    def around(gap: str) -> str:
        entries = f"concat(slice({values}, 1, {gap}), array(0D), slice({values}, {gap} + 1, size({values}) - {gap}))"
        return _first_best(
            entries, pa.float64(), op.selection_criteria, lambda i: f"if({i} <= {gap}, {i}, {indices}[{i} - 1])"
        )

    gap = f"size(filter({indices}, {sql.function(lambda index, at: f'{index} = {at}', 2)}))"
    whole = _first_best(values, pa.float64(), op.selection_criteria, lambda index: index)
    return f"if({cell.sql}.size > size({values}), {sql.let(gap, around)}, {whole})"


def _pick(cell: Cell, index: str) -> str:
    if not is_vector(cell.type):
        return f"get({cell.sql}, {index})"
    place = f"if({cell.sql}.type = 0, int(array_position({cell.sql}.indices, {index})) - 1, {index})"
    return f"if({index} is null, null, coalesce(get({cell.sql}.values, {place}), 0D))"


@form(BestIndex, cost=always_fast)
def best_index(op: BestIndex, cell: Cell) -> Sql:
    return Sql(_best_index(op, cell), 25, reads=10 if is_vector(cell.type) else 1)


@form(Pick, cost=always_fast)
def pick(op: Pick, cell: Cell, index: Cell) -> Sql:
    return Sql(_pick(cell, index.sql), 8, reads=3 if is_vector(cell.type) else 1)


@form(ChooseMaximum, cost=always_fast)
def choose_maximum(op: ChooseMaximum, cell: Cell) -> Sql:
    if is_vector(cell.type):
        return Sql(sql.let(_best_index(op, cell), lambda index: _pick(cell, index)), 35, reads=13)
    return Sql(_pick(cell, _best_index(op, cell)), 25, reads=2)
