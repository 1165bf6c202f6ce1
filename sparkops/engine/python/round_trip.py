"""Sending columns of a DataFrame through a worker and back."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.engine.python import pandas_sql, udfs
from sparkops.engine.python.packing import Packing
from sparkops.engine.python.worker import Worker
from sparkops.engine.schemas import metadata_of
from sparkops.engine.workarounds import kept_in_a_projection
from sparkops.engine.workspace import Workspace
from sparkops.ops.types import Spec, is_vector


def through_udf(
    space: Workspace,
    worker: Worker,
    given: Sequence[str],
    results: Sequence[Spec],
    *,
    arrow: bool,
    pinned: bool = False,
) -> list[str]:
    """SQL for each result. Spark neither repeats a `pinned` UDF nor moves a filter past it."""
    spark, types = space.frame.sparkSession, [spec.type for spec in results]

    def call(udf: Any, arguments: Sequence[str]) -> Column:
        if space.version.reads_udf_input_by_column and (any(map(is_vector, types)) or space.holds_udt()):
            arguments = [*arguments, *2 * space.add([kept_in_a_projection(F.expr(given[0]))])]
        return (udf.asNondeterministic() if pinned else udf)(*arguments)

    def fields_of(struct: Column) -> Iterator[str]:
        (name,) = space.add([struct])
        return (f"{name}.c{at}" for at in itertools.count())

    if arrow and space.version.has_arrow_udf:
        packing = Packing.of(worker.types)
        sent = packing.pack(given)
        sent = space.add_sql(sent) if len(sent) < len(given) else sent
        udf = udfs.arrow_udf(replace(worker, packing=packing).in_arrow_udf, types, spark)
        # One cast gives every result its metadata.
        struct = call(udf, sent).cast(T.StructType(udfs.result_fields(results)))
        names = list(itertools.islice(fields_of(struct), len(results)))
        space.metadata |= zip(names, map(metadata_of, results), strict=True)
        return names
    encoded = [part for cell, dtype in zip(given, worker.types, strict=True) for part in pandas_sql.encode(cell, dtype)]
    wire = fields_of(call(udfs.pandas_udf(worker.in_pandas_udf, types, spark), space.add_sql(encoded)))
    names = space.add_sql([pandas_sql.decode(wire, dtype) for dtype in types])
    vectors = [name for name, dtype in zip(names, types, strict=True) if is_vector(dtype)]
    parsed = dict(zip(vectors, space.add([pandas_sql.as_vector(F.col(name)) for name in vectors]), strict=True))
    return [parsed.get(name, name) for name in names]


def passes_through_map(dtype: T.DataType) -> bool:
    """`mapInArrow` carries every column, and fails on some types."""
    if isinstance(dtype, T.StructType):
        distinct = len(set(dtype.names)) == len(dtype.names)
        return distinct and all(passes_through_map(field.dataType) for field in dtype.fields)
    if isinstance(dtype, T.ArrayType):
        return passes_through_map(dtype.elementType)
    if isinstance(dtype, T.MapType):
        return passes_through_map(dtype.keyType) and passes_through_map(dtype.valueType)
    plain = T.NumericType | T.BooleanType | T.BinaryType | T.DateType | T.TimestampType | T.TimestampNTZType
    return isinstance(dtype, plain) or dtype.simpleString() in ("string", "vector")


def through_map(space: Workspace, worker: Worker, given: Sequence[str], results: Sequence[Spec]) -> list[str]:
    fields = space.frame.schema.fields
    places = {spelling: at for at, field in enumerate(fields) for spelling in (field.name, sql.name(field.name))}
    nested = [reference for reference in given if reference not in places]
    places |= {reference: len(fields) + at for at, reference in enumerate(nested)}
    space.add_sql(nested)

    names = space.new_names(len(results))
    renamed = [*(field.name for field in fields), *names]
    space.metadata |= zip(names, map(metadata_of, results), strict=True)
    fields = fields + udfs.result_fields(results)
    numbered = [T.StructField(f"c{at}", f.dataType, f.nullable, f.metadata) for at, f in enumerate(fields)]
    work = functools.partial(
        worker.in_map, given=[places[reference] for reference in given], passed=range(len(fields) - len(results))
    )
    # It fails on dotted and repeated names, so columns travel under their numbers.
    frame = space.frame.toDF(*(f"c{at}" for at in range(len(space.frame.columns))))
    space.frame = frame.mapInArrow(udfs.on_executor(work, frame.sparkSession), T.StructType(numbered)).toDF(*renamed)
    return names
