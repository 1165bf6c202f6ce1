"""Bucketize in SQL: `width_bucket` finds a cell of a grid, and one comparison with that cell's cut settles the bucket.

The pieces of the grid are those of `ops/grid.py`. The expression avoids integer `+`, which allocates under ANSI mode
unless the JIT inlines it, and keeps its code small, since the JIT compiles it anew for every column.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparkops.engine import sql
from sparkops.engine.native.registry import Cell, native
from sparkops.ops import Bucketize
from sparkops.ops.bucketize import HOLDS_NAN
from sparkops.ops.grid import distinct_cuts, fit_pieces
from sparkops.ops.types import to_ddl

# Spark boxes the items of a constant array, so a finer grid loses more to cache misses than it gains.
_CELLS_PER_CUT = 3
_EDGE = 1e-6
_MOST_SPIKES = 4


class _Span(NamedTuple):
    """The arguments of one `width_bucket`, which gives 0 below `low` and `cells + 1` from `high` on."""

    low: float
    high: float
    cells: int
    first_cell: int
    cuts: int


class _Tables(NamedTuple):
    spans: list[_Span]
    cuts: str
    """For each cell, its first cut."""
    buckets: str
    """For each cell, the bucket below that cut and the one from it on, which is null if a second cut follows."""
    spikes: list[tuple[Any, int]]
    """Cuts that another follows very closely, with their buckets. That is how a frequent value gets its own."""


@functools.lru_cache(maxsize=64)
def _tables(given: tuple[Any, ...], ddl: str) -> _Tables:
    cuts, counts = distinct_cuts(np.array(given))
    counts = np.arange(len(cuts) + 1) if counts is None else counts
    spans, total = [], 0
    for piece in fit_pieces(cuts, _CELLS_PER_CUT):
        high = max(float(piece.cuts[-1]), math.nextafter(piece.start, math.inf))
        spans.append(_Span(piece.start, high, piece.last, total, len(piece.cuts)))
        total += piece.last + 2
    table = np.array(spans)
    low, high, cells, first, _ = table[np.maximum(np.searchsorted(table[:, 0], cuts, side="right") - 1, 0)].T
    with np.errstate(over="ignore"):
        place = cells * (cuts - low) / (high - low) + 1
    # A cut at the edge of a cell counts as in both, so nothing depends on how Spark rounds.
    least, most = (first + np.clip(place + shift, 0, cells + 1).astype(np.intp) for shift in (-_EDGE, _EDGE))
    before = np.searchsorted(most, np.arange(total))
    inside = np.searchsorted(least, np.arange(total), side="right") - before

    own = np.where(inside > 0, cuts[np.minimum(before, len(cuts) - 1)], math.inf if ddl == "double" else 2**63 - 1)
    buckets = np.column_stack([counts[before], np.where(inside > 1, -1, counts[before + inside])]).ravel()
    crowded = np.unique(before[inside > 1])
    spikes = crowded[np.argsort(place[crowded + 1] - place[crowded], kind="stable")[:_MOST_SPIKES]]
    return _Tables(
        spans,
        sql.numbers(own.tolist(), ddl),
        sql.numbers((None if bucket < 0 else bucket for bucket in buckets.tolist()), "int"),
        list(zip(cuts[spikes].tolist(), counts[spikes + 1].tolist(), strict=True)),
    )


def _cell(x: str, spans: Sequence[_Span]) -> str:
    """Null for null and NaN."""
    if len(spans) == 1:
        low, high, cells, first_cell, _ = spans[0]
        cell = f"width_bucket({x}, {sql.double(low)}, {sql.double(high)}, {cells}L)"
        return f"bigint({cell} + {first_cell}D)" if first_cell else cell
    # Cuts are spread like the data, so split where half of them lie on each side.
    held = np.cumsum([span.cuts for span in spans])
    middle = 1 + int(np.abs(held[:-1] - held[-1] / 2).argmin())
    return f"if({x} < {sql.double(spans[middle].low)}, {_cell(x, spans[:middle])}, {_cell(x, spans[middle:])})"


def _search(x: str, cuts: Sequence[Any], ddl: str) -> str:
    """A binary search. `get` gives null past the end, which the `if` takes as false."""
    table = sql.numbers([cuts[0], *cuts], ddl)
    advance = sql.function(
        lambda found, step: f"if({x} >= get({table}, {found} | {step}), {found} | {step}, {found})", 2
    )
    steps = sql.numbers((1 << power for power in reversed(range(len(cuts).bit_length()))), "int")
    return f"aggregate({steps}, 0, {advance})"


def _unless_missing(op: Bucketize, cell: Cell, x: str, otherwise: str, known: str = "") -> str:
    extra = str(op.extra_bucket)
    on_nan = {"keep": extra, "null": "null", "error": sql.fail(f"{cell.subject} {HOLDS_NAN}")}[op.handle_invalid]
    nan = f" when isnan({x}) then {on_nan}" if pa.types.is_floating(cell.element) else ""
    return (
        f"case when {x} is null then {extra if op.handle_null == 'keep' else 'null'}{known}{nan} else {otherwise} end"
    )


@native(Bucketize)
def bucketize(op: Bucketize, cell: Cell) -> str:
    cuts = op.cuts(cell.element)
    if not cuts:
        return cell.each(lambda x: _unless_missing(op, cell, x, "0"))
    if pa.types.is_decimal(cell.element):
        return cell.each(lambda x: _unless_missing(op, cell, x, _search(x, cuts, to_ddl(cell.element))))
    wide = pa.float64() if pa.types.is_floating(cell.element) else pa.int64()
    tables = _tables(tuple(cuts), to_ddl(wide))

    def bucket(x: str) -> str:
        at = _cell(f"double({x})", tables.spans)
        usual = f"{tables.buckets}[shiftleft({at}, 1) | bigint({x} >= {tables.cuts}[{at}])]"
        spikes = "".join(f" when {x} = {sql.literal(cut, wide)} then {own}" for cut, own in tables.spikes)
        return f"coalesce({usual}, {_unless_missing(op, cell, x, _search(x, cuts, to_ddl(wide)), spikes)})"

    return cell.each(bucket)
