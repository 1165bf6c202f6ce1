"""AnyReduce in SQL."""

import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.budget import Sql
from sparkops.engine.sql.forms import Cell, always_fast, form
from sparkops.ops import AnyReduce
from sparkops.ops.types import is_vector


def is_true(x: str, dtype: pa.DataType) -> str:
    """Null for a null."""
    if dtype == pa.bool_():
        return x
    return f"({x} != 0 and not isnan({x}))" if pa.types.is_floating(dtype) else f"({x} != 0)"


def _exists(array: str, test: sql.Body) -> str:
    return f"(exists({array}, {sql.function(test)}) <=> true)"


@form(AnyReduce, cost=always_fast)
def any_reduce(op: AnyReduce, cell: Cell) -> Sql:
    reduced = op.reduced(cell.type)
    if not reduced:
        return Sql(cell.each(lambda x: is_true(x, cell.element)), 4, reads=2)

    def kept(value: str, axes: int = 1) -> str:
        return "array(" * axes + value + ")" * axes if op.keep_dims else value

    def anywhere(tensor: str, depth: int) -> str:
        if not depth:
            return is_true(tensor, cell.element)
        if depth == 1 and cell.element == pa.bool_():
            return f"(array_contains({tensor}, true) <=> true)"
        return _exists(tensor, lambda inner: anywhere(inner, depth - 1))

    def merged(slices: str, axis: int) -> str:
        """OR an array of slices whose own first axis is `axis`."""
        left = cell.rank - axis
        if reduced.issuperset(range(axis, cell.rank)):
            return kept(anywhere(slices, left + 1), left)
        if axis in reduced:
            return kept(sql.let(sql.flat(slices, 2), lambda inner: merged(inner, axis + 1)))

        def at_position(at: str) -> str:
            if reduced.issuperset(range(axis + 1, cell.rank)):
                return kept(_exists(slices, lambda each: anywhere(f"get({each}, {at})", left - 1)), left - 1)
            return sql.let(sql.each(slices, 1, lambda each: f"get({each}, {at})"), lambda row: merged(row, axis + 1))

        longest = f"aggregate({slices}, 0, {sql.function(lambda most, each: f'greatest({most}, size({each}))', 2)})"
        return f"transform(array_repeat(false, {longest}), {sql.function(lambda _, at: at_position(at), 2)})"

    first = min(reduced)
    tensor = f"{cell.sql}.values" if is_vector(cell.type) else cell.sql
    text = sql.each(tensor, first, lambda slices: f"if({slices} is null, null, {kept(merged(slices, first + 1))})")
    return Sql(text, 8 * cell.rank, reads=3)
