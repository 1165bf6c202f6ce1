"""Matching the job's columns to those of a table that exists."""

import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.writing.values import refusing
from sparkops.ops.errors import listing

_WIDENING = (["tinyint", "smallint", "int", "bigint"], ["float", "double"])
_MAY_ROUND = re.compile(r"(array<)*(\w*int\b|float|double|decimal|date|timestamp)")
_LENGTH_KEY = "__CHAR_VARCHAR_TYPE_STRING"
_ML_KEYS = ("ml_attr", "sparkops_num_vals")


def _by_name(schema: T.StructType) -> dict[str, T.StructField]:
    return {field.name.lower(): field for field in schema}


def _holds(wide: T.DataType, narrow: T.DataType) -> bool:
    a, b = narrow.simpleString(), wide.simpleString()
    return a == b or any(a in order and b in order[order.index(a) :] for order in _WIDENING)


def schema_after_overwrite(old: T.StructType, new: T.StructType, partition_columns: Sequence[str]) -> T.StructType:
    """The job's columns. One that the table has keeps its place and comment, and its type if that holds the new one."""
    coming, fields = _by_name(new), []
    for key, field in _by_name(old).items():
        if key in coming or field.name in partition_columns:
            fresh = coming.pop(key, field)
            stays = field.name in partition_columns or _holds(field.dataType, fresh.dataType)
            kept = {k: v for k, v in field.metadata.items() if k not in _ML_KEYS and (stays or k == "comment")}
            dtype = field.dataType if stays else fresh.dataType
            fields.append(T.StructField(field.name, dtype, field.nullable, fresh.metadata | kept))
    fields += (T.StructField(field.name, field.dataType, True, field.metadata) for field in coming.values())
    return T.StructType(sorted(fields, key=lambda field: field.name in partition_columns))


def as_declared(schema: T.StructType) -> T.StructType:
    """With `char` and `varchar`, which a DataFrame shows as `string`."""

    def declared(field: T.StructField) -> T.DataType:
        limit = _length_limit(field)
        return (T.VarcharType if limit[0] else T.CharType)(int(limit[1])) if limit else field.dataType

    return T.StructType([T.StructField(f.name, declared(f), f.nullable, f.metadata) for f in schema])


def _length_limit(field: T.StructField) -> tuple[str, str] | None:
    return next(iter(re.findall(r"^(var)?char\((\d+)\)$", field.metadata.get(_LENGTH_KEY, ""))), None)


def conformed(frame: DataFrame, schema: T.StructType, partition_columns: Sequence[str], table: str) -> DataFrame:
    """The rows in the table's order and types. What the table would refuse fails here, before it is touched."""
    have, wanted = _by_name(frame.schema), _by_name(schema)
    if have.keys() != wanted.keys():
        raise ValueError(
            f"The output {table} has other columns than the job's. Only the table has: "
            f"{listing(f.name for key, f in wanted.items() if key not in have)}. Only the job has: "
            f"{listing(f.name for key, f in have.items() if key not in wanted)}. "
            "Change the stages or the table so that they agree, or write to another table."
        )
    columns = [_stored(have[key], field, field.name in partition_columns, table) for key, field in wanted.items()]
    return frame.select(*columns).to(T.StructType([T.StructField(f.name, f.dataType) for f in schema]))


def _stored(source: T.StructField, field: T.StructField, is_partition: bool, table: str) -> Column:
    cell, given, ddl = sql.name(source.name), source.dataType.simpleString(), field.dataType.simpleString()

    def checked(value: str, is_bad: str, kind: str) -> Column:
        advice = f"{table} cannot store as {kind}. Mend or cast the value, or change the column's type there."
        return refusing(source.name, value, [(is_bad, advice)]).alias(field.name)

    if limit := _length_limit(field):
        return checked(cell, f"length(rtrim({cell})) > {limit[1]}", field.metadata[_LENGTH_KEY])
    # CSV has only text, and so has the name of a partition's folder.
    if is_partition and given == "string" != ddl:
        value = f"try_cast({cell} as {ddl})"
        return checked(value, f"{cell} is not null and {value} is null", ddl)
    if given != ddl and _MAY_ROUND.match(given) and _MAY_ROUND.match(ddl):
        return checked(cell, f"not try_cast(try_cast({cell} as {ddl}) as {given}) <=> {cell}", ddl)
    return F.col(cell).alias(field.name)


def require_same_features(old: T.StructType, new: T.StructType, table: str, way_out: str) -> None:
    """For a table that keeps its columns' metadata, from which Spark ML takes the number of ids."""
    kept, fresh = _by_name(old), _by_name(new)
    stale = [
        kept[key].name
        for key in kept
        if key in fresh and kept[key].metadata.get("ml_attr") not in (None, fresh[key].metadata.get("ml_attr"))
    ]
    if stale:
        raise ValueError(
            f"The output {table} would keep its old ML metadata, such as the number of ids, for {listing(stale)}. "
            f"{way_out}, or write somewhere else."
        )
