"""Stack, Impute, Scale and Split in SQL."""

import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.budget import Expression
from sparkops.engine.sql.cast import trimmed
from sparkops.engine.sql.forms import Cell, form
from sparkops.ops import Impute, Scale, Split, Stack


@form(Stack)
def stack(op: Stack, *cells: Cell) -> Expression:
    return Expression(f"array({', '.join(cell.dense for cell in cells)})", len(cells))


@form(Impute)
def impute(op: Impute, cell: Cell) -> Expression:
    dtype = op.element_type(cell.type)
    if op.value is None:
        return Expression(cell.each(lambda x: x if dtype == cell.element else sql.as_double(x, cell.element)))
    fill = sql.literal(op.fill(dtype).as_py(), dtype)

    def filled(x: str) -> str:
        if dtype != cell.element:
            return f"coalesce({sql.as_double(x, cell.element)}, {fill})"
        return f"coalesce(nanvl({x}, {fill}), {fill})" if pa.types.is_floating(dtype) else f"coalesce({x}, {fill})"

    return Expression(cell.each(filled))


@form(Scale)
def scale(op: Scale, cell: Cell) -> Expression:
    center, spread = sql.double(op.center), sql.double(op.spread)
    return Expression(cell.each(lambda x: f"({sql.as_double(x, cell.element)} - {center}) / {spread}"))


@form(Split)
def split(op: Split, cell: Cell) -> Expression:
    pattern = sql.text("".join(c if c.isalnum() or not c.isascii() else f"\\{c}" for c in op.delimiter))
    return Expression(cell.each(lambda x: sql.each(f"split(string({x}), {pattern}, -1)", 1, trimmed)), 6)
