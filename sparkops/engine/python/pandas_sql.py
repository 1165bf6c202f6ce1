"""The driver's half of the wire that `pandas_worker.py` describes."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.engine.python.pandas_worker import NAN_MARK, NULL_MARK, is_marked
from sparkops.ops.types import VECTOR, element, is_vector, rank


def encode(cell: str, dtype: pa.DataType) -> list[str]:
    if is_vector(dtype):
        return [part for field in VECTOR for part in encode(f"{cell}.{field.name}", field.type)]
    if rank(dtype) > 1:
        slices = [sql.flat(cell, depth) for depth in range(1, rank(dtype))]
        lengths = [sql.each(each, 1, lambda x: f"if({x} is null, -1, size({x}))") for each in slices]
        return [*lengths, *encode(sql.flat(cell, rank(dtype)), pa.list_(element(dtype)))]
    if not is_marked(dtype):
        return [cell]
    depth, leaf = rank(dtype), element(dtype)
    if pa.types.is_floating(leaf):
        marks = sql.each(cell, depth, lambda x: f"if(isnan({x}), {NAN_MARK}Y, 0Y)")
        return [cell, f"if(isnan({f'array_max({cell})' if depth else cell}), {marks}, null)"]
    zeroed = sql.each(cell, depth, lambda x: f"coalesce({x}, {sql.literal(0, leaf)})")
    marks = sql.each(cell, depth, lambda x: f"if({x} is null, {NULL_MARK}Y, 0Y)")
    if not depth:
        return [zeroed, marks]
    complete = sql.surely_lacks_nulls(cell, leaf)
    return [f"if({complete}, {cell}, {zeroed})", f"if({complete}, null, {marks})"]


def decode(wire: Iterator[str], dtype: pa.DataType) -> str:
    """A Vector comes out as JSON, for `as_vector`."""
    if not is_vector(dtype):
        return next(wire)
    fields = {field.name: next(wire) for field in VECTOR}
    struct = "named_struct(" + ", ".join(f"'{name}', {value}" for name, value in fields.items()) + ")"
    return f"if({fields['type']} is null, null, to_json(named_struct('v', {struct})))"


def as_vector(json: Column) -> Column:
    """Parsing JSON is the one way to make a Vector from its fields on every Spark version."""
    return F.from_json(json, T.StructType([T.StructField("v", VectorUDT())]))["v"]
