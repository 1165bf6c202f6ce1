"""Bucketize in SQL: the grid of `ops/grid.py`, with its tables as constant arrays."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkops.engine import sql
from sparkops.engine.native.registry import Cell, native
from sparkops.ops import Bucketize
from sparkops.ops.bucketize import HOLDS_NAN
from sparkops.ops.grid import Grid
from sparkops.ops.types import to_ddl

# Spark boxes the items of a constant array, so a finer grid loses more to cache misses than it gains.
_CELLS_PER_CUT = 4


class _Tables(NamedTuple):
    grid: Grid
    earlier: str
    cuts: str
    counts: str | None


@functools.lru_cache(maxsize=64)
def _tables(cuts: tuple[Any, ...], ddl: str) -> _Tables:
    grid = Grid(np.array(cuts), _CELLS_PER_CUT)
    end = math.inf if ddl == "double" else 2**63 - 1
    return _Tables(
        grid,
        sql.numbers(grid.earlier.tolist(), "int"),
        sql.numbers([*grid.cuts.tolist(), end, end], ddl),
        None if grid.counts is None else sql.numbers(grid.counts.tolist(), "int"),
    )


def _cell(x: str, grid: Grid, first: int, last: int) -> str:
    """The cell of x, among the pieces from `first` to `last`."""
    if first < last:
        # Cuts are spread like the data, so split where half of them lie on each side.
        held = np.cumsum([len(piece.cuts) for piece in grid.pieces[first : last + 1]])
        middle = first + 1 + int(np.abs(held[:-1] - held[-1] / 2).argmin())
        below, above = _cell(x, grid, first, middle - 1), _cell(x, grid, middle, last)
        return f"if({x} < {sql.double(grid.pieces[middle].start)}, {below}, {above})"
    piece = grid.pieces[first]
    place = f"least(({x} - {sql.double(piece.start)}) * {sql.double(piece.scale)}, {piece.last}D)"
    return f"int({place}) + {grid.first_cells[first]}" if first else f"int(greatest({place}, 0D))"


def _search(x: str, cuts: str, count: int) -> str:
    def advance(found: str, step: str) -> str:
        return f"if({found} + {step} <= {count} and {x} >= {cuts}[{found} + {step} - 1], {found} + {step}, {found})"

    steps = sql.numbers((1 << power for power in reversed(range(count.bit_length()))), "int")
    return f"aggregate({steps}, 0, {sql.function(advance, 2)})"


def _unless_missing(op: Bucketize, cell: Cell, x: str, otherwise: str) -> str:
    extra = str(op.extra_bucket)
    on_nan = {"keep": extra, "null": "null", "error": sql.fail(f"{cell.subject} {HOLDS_NAN}")}[op.handle_invalid]
    nan = f" when isnan({x}) then {on_nan}" if pa.types.is_floating(cell.element) else ""
    return f"case when {x} is null then {extra if op.handle_null == 'keep' else 'null'}{nan} else {otherwise} end"


def _by_grid(op: Bucketize, cell: Cell, cuts: Sequence[Any]) -> tuple[Callable[[str], str], Callable[[str, str], str]]:
    """Two halves: the number of cuts before a value's cell, and the bucket given the value and that number."""
    tables = _tables(tuple(cuts), "double" if pa.types.is_floating(cell.element) else "bigint")
    grid = tables.grid

    def counted(distinct: str) -> str:
        return f"{tables.counts}[{distinct}]" if tables.counts else distinct

    def earlier(x: str) -> str:
        return f"{tables.earlier}[{_cell(f'double({x})', grid, 0, len(grid.pieces) - 1)}]"

    def bucket(x: str, before: str) -> str:
        # Null and NaN fail the first test too, so an ordinary value pays nothing for them.
        rare = _unless_missing(op, cell, x, counted(_search(x, tables.cuts, len(grid.cuts))))
        usual = counted(f"{before} + int({x} >= {tables.cuts}[{before}])")
        return f"if({x} < {tables.cuts}[{before} + 1], {usual}, {rare})"

    return earlier, bucket


@native(Bucketize)
def bucketize(op: Bucketize, cell: Cell) -> str:
    cuts = op.cuts(cell.element)
    if not cuts:
        return cell.each(lambda x: _unless_missing(op, cell, x, "0"))
    if pa.types.is_decimal(cell.element):
        table = sql.numbers(cuts, to_ddl(cell.element))
        return cell.each(lambda x: _unless_missing(op, cell, x, _search(x, table, len(cuts))))
    earlier, bucket = _by_grid(op, cell, cuts)
    if not cell.rank:
        return bucket(cell.sql, earlier(cell.sql))

    # Spark shares no repeated subexpression inside a lambda, so the first half gets a pass of its own.
    def row(values: str) -> str:
        second = sql.function(lambda before, at: bucket(f"{values}[{at}]", before), 2)
        return f"transform({sql.each(values, 1, earlier)}, {second})"

    return sql.each(cell.sql, cell.rank - 1, row) if cell.dense == cell.sql else sql.let(cell.dense, row)
