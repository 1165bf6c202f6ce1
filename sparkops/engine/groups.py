"""Reductions across rows. Each aggregates within partitions before the shuffle, and never collects a group."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.engine.schemas import is_case_sensitive, schema_of
from sparkops.engine.sql.any_reduce import is_true
from sparkops.engine.sql.choose_maximum import score
from sparkops.engine.workspace import Workspace
from sparkops.ops.errors import ColumnError, subject
from sparkops.ops.types import Spec, element, is_vector, rank, require_numbers
from sparkops.plan.absent import as_numbers
from sparkops.plan.schema import Path


def _checked(frame: DataFrame, stage: str, column: str, keys: Sequence[str]) -> tuple[Path, Spec, list[Path]]:
    if frame.isStreaming:
        raise ValueError(f"{stage} reduces across rows, so it cannot run on a stream. Call it inside foreachBatch.")
    schema, paths = schema_of(frame.schema), []
    for name in (*keys, column):
        try:
            path, field = schema.find(name)
            paths.append(path)
            if len(paths) > len(keys):
                spec = as_numbers(field.spec)
                require_numbers(spec.type, or_booleans=True)
        except ColumnError as error:
            raise error.about(stage, [name]) from None
    return paths[-1], spec, paths[:-1]


def group_any_reduce(frame: DataFrame, groups: Sequence[str], column: str, output: str) -> DataFrame:
    stage = "GroupAnyReduce"
    path, spec, group_paths = _checked(frame, stage, column, groups)
    namesakes = [name for name in groups if name.lower() == output.lower()]
    if output in namesakes or (namesakes and not is_case_sensitive(frame.sparkSession)):
        raise ValueError(f"{subject(stage, [output])} is a group column. Choose another output name.")
    space = Workspace(frame)
    (cell,) = space.read([(path, spec.type)])
    keys = space.add([F.col(sql.name(*each)) for each in group_paths])
    if is_vector(spec.type):
        reduced = _any_of_vectors(space.frame, keys, cell, subject(stage, [column]))
    else:
        reduced = _any_of_arrays(space.frame, keys, cell, spec)
    names = [each[0] if len(each) == 1 else name for each, name in zip(group_paths, groups, strict=True)]
    return reduced.select(*keys, "value").toDF(*names, output)


def _any_of_vectors(frame: DataFrame, keys: list[str], vector: str, about: str) -> DataFrame:
    def place(value: str, at: str) -> str:
        return f"if({value} != 0 and not isnan({value}), if({vector}.type = 0, {vector}.indices[{at}], {at}), null)"

    places = sql.where(f"transform({vector}.values, {sql.function(place, 2)})", lambda at: f"{at} is not null")
    entries = frame.selectExpr(*keys, f"{sql.vector_size(vector)} as length", f"explode_outer({places}) as place")
    grouped = entries.groupBy(*keys).agg(
        F.expr("coalesce(max(length), 0) as length"), F.expr("sort_array(collect_set(place)) as places")
    )
    value = sql.within_dense_limit("length", about, sql.scatter("places", lambda at: "true", "length", "false"))
    return grouped.selectExpr(*keys, f"{value} as value")


def _any_of_arrays(frame: DataFrame, keys: list[str], cell: str, spec: Spec) -> DataFrame:
    """OR the elements by their position, then fold the positions back into arrays, innermost first."""
    positions = [f"at{axis}" for axis in range(rank(spec.type))]
    frame = frame.selectExpr(*keys, f"{cell} as value")
    for axis, position in enumerate(positions):
        frame = frame.selectExpr(*keys, *positions[:axis], f"posexplode_outer(value) as ({position}, value)")
    any_true = f"coalesce(bool_or({is_true('value', element(spec.type))}), false) as value"
    frame = frame.groupBy(*keys, *positions).agg(F.expr(any_true))
    while positions:
        position = positions.pop()
        in_order = f"sort_array(collect_list(if({position} is null, null, struct({position}, value)))).value as value"
        frame = frame.groupBy(*keys, *positions).agg(F.expr(in_order))
    return frame


def _orderable(dtype: T.DataType) -> bool:
    if isinstance(dtype, T.StructType):
        return all(_orderable(field.dataType) for field in dtype.fields)
    if isinstance(dtype, T.ArrayType):
        return _orderable(dtype.elementType)
    return not dtype.simpleString().startswith(("map<", "variant", "geo", "udt")) and dtype.simpleString() != "interval"


def group_choose_maximum(
    frame: DataFrame, groups: Sequence[str], column: str, orders: Sequence[str], criteria: str
) -> DataFrame:
    path, spec, key_paths = _checked(frame, "GroupChooseMaximum", column, [*groups, *orders])
    for name, each in zip(orders, key_paths[len(groups) :], strict=True):
        if not _orderable(dtype := frame.select(F.col(sql.name(*each))).schema[0].dataType):
            raise ValueError(
                f"{subject('GroupChooseMaximum', [name])} is {dtype.simpleString()}, which has no order. "
                "Name another column in orderCols."
            )
    fields = frame.schema.fields
    space = Workspace(frame)
    (cell,) = space.read([(path, spec.type)])
    scored, score_type = score(cell, spec.type, criteria)
    (points,) = space.add_sql([scored])
    keys = space.add([F.col(sql.name(*each)) for each in key_paths])
    own = [f"c{at}" for at in range(len(fields))]
    numbered = space.frame.toDF(*own, *space.scratch)

    descending = f"~{points}" if score_type == "integer" else f"-{points}"
    # The row itself comes last, so that even rows tied on `orders` have one winner under any partitioning.
    ordered = [name for name, field in zip(own, fields, strict=True) if _orderable(field.dataType)]
    ranking = f"struct({points} is null, {', '.join([descending, *keys[len(groups) :], *ordered])})"
    best = f"min({ranking})" if ordered == own else f"min_by(struct({', '.join(own)}), {ranking})"
    winners = numbered.groupBy(*keys[: len(groups)]).agg(F.expr(f"{best} as best")).where("best is not null")
    return winners.select(
        *(F.col(f"best.{name}").alias(f.name, metadata=f.metadata) for name, f in zip(own, fields, strict=True))
    )
