"""HashBucket, Cross and Vocabulary in SQL."""

import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.budget import Expression
from sparkops.engine.sql.forms import SLOW, Cell, form, unless_dense
from sparkops.ops import Cross, HashBucket, Vocabulary
from sparkops.ops.types import element, rank

_MOST_LABELS = 10_000


def _has_text(*types: pa.DataType) -> bool:
    """Java's text for a float is not always the shortest, and differs between JDKs."""
    return not any(pa.types.is_floating(element(dtype)) for dtype in types)


def _bucket(label: str, count: int) -> str:
    return f"int(pmod(xxhash64({sql.as_text(label)}), {count}L))"


@form(HashBucket, when=lambda op, source: _has_text(source))
def hash_bucket(op: HashBucket, cell: Cell) -> Expression:
    return Expression(cell.each(lambda x: f"if({x} is null, null, {_bucket(x, op.num_buckets)})"), 6, reads=2)


@form(Cross, when=lambda op, *types: _has_text(*types) and not any(map(rank, types)))
def cross(op: Cross, *cells: Cell) -> Expression:
    parts = ", ".join(f"string(octet_length({text})), ':', {text}" for text in (sql.as_text(c.sql) for c in cells))
    any_null = " or ".join(f"{cell.sql} is null" for cell in cells)
    text = f"if({any_null}, null, {_bucket(f'concat({parts})', op.num_buckets)})"
    return Expression(text, 6 * len(cells) + 5, reads=3)


def _lookup_cost(op: Vocabulary, cell: Cell, alike: int) -> float:
    """SQL compares with each label in turn."""
    return SLOW if len(op.labels) > 32 else unless_dense(op, cell, alike)


@form(Vocabulary, when=lambda op, source: _has_text(source) and len(op.labels) <= _MOST_LABELS, cost=_lookup_cost)
def vocabulary(op: Vocabulary, cell: Cell) -> Expression:
    labels = op.labels.to_pylist()
    if op.labels.type == pa.string():
        table, kind = f"array({', '.join(map(sql.text, labels))})", "string"
    else:
        table, kind = sql.numbers(labels, "bigint"), "bigint"
    ids = f"map_from_arrays({table}, sequence({op.first_label_id}, {op.ids - 1}))"

    def lookup(x: str) -> str:
        unseen = f"1 + {_bucket(x, op.num_oov_buckets)}" if op.num_oov_buckets > 1 else "1"
        rest = f"if({x} is null, 0, {unseen})"
        return f"coalesce(try_element_at({ids}, try_cast({x} as {kind})), {rest})" if labels else rest

    return Expression(cell.each(lookup), 12, reads=3)
