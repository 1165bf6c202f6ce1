"""HashBucket, Cross and Vocabulary in SQL."""

import pyarrow as pa

from sparkops.engine import sql
from sparkops.engine.native.registry import Cell, native
from sparkops.ops import Cross, HashBucket, Vocabulary
from sparkops.ops.types import rank

_MOST_LABELS = 10_000


def _bucket(label: str, count: int) -> str:
    return f"int(pmod(xxhash64(string({label})), {count}L))"


@native(HashBucket)
def hash_bucket(op: HashBucket, cell: Cell) -> str:
    return cell.each(lambda x: f"if({x} is null, null, {_bucket(x, op.num_buckets)})")


@native(Cross, when=lambda op, *types: not any(map(rank, types)))
def cross(op: Cross, *cells: Cell) -> str:
    parts = ", ".join(f"string(octet_length(string({cell.sql}))), ':', string({cell.sql})" for cell in cells)
    any_null = " or ".join(f"{cell.sql} is null" for cell in cells)
    return f"if({any_null}, null, {_bucket(f'concat({parts})', op.num_buckets)})"


@native(Vocabulary, when=lambda op, source: len(op.labels) <= _MOST_LABELS)
def vocabulary(op: Vocabulary, cell: Cell) -> str:
    labels = op.labels.to_pylist()
    if op.labels.type == pa.string():
        table, kind = f"array({', '.join(map(sql.text, labels))})", "string"
    else:
        table, kind = sql.numbers(labels, "bigint"), "bigint"
    ids = f"map_from_arrays({table}, sequence({op.first_id}, {op.ids - 1}))"

    def lookup(x: str) -> str:
        unseen = f"1 + {_bucket(x, op.num_oov_buckets)}" if op.num_oov_buckets > 1 else "1"
        rest = f"if({x} is null, 0, {unseen})"
        return f"coalesce(try_element_at({ids}, {kind}({x})), {rest})" if labels else rest

    return cell.each(lookup)
