"""Overwriting a table whose files the job cannot reach.

The new rows go to a table of their own, whose name says when they are whole, and are then inserted.
"""

import contextlib
import uuid
import warnings

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.catalog import Partition, Table, partition_clause, partition_of
from sparkops.job.config import OVERWRITE_MODE
from sparkops.job.writing import columns
from sparkops.job.writing.output import Replaces, overwrite_mode
from sparkops.ops.errors import listing


def write_and_copy(table: Table, frame: DataFrame, replaces: Replaces, tag: str, shown: str) -> None:
    partition_columns = table.partition_columns()
    schema = old = table.spark.table(str(table)).schema
    if replaces is Replaces.ALL:
        schema = columns.schema_after_overwrite(old, frame.schema, partition_columns)
        _check_columns_stay(old, schema, shown)
    rows = columns.conformed(frame, schema, partition_columns, shown)
    writing, whole = table.companion(f"new_{tag}_{uuid.uuid4().hex[:8]}"), table.companion(f"{replaces}_{tag}")
    try:
        if table.in_session_catalog:
            rows.write.saveAsTable(str(writing))
        else:  # Another catalog may refuse to be told a format.
            rows.writeTo(str(writing)).create()
        table.run(f"alter table {writing} rename to {sql.name(*whole.namespace, whole.name)}")
    except Exception:
        with contextlib.suppress(Exception):  # The first failure is the one to report.
            writing.drop()
        raise
    _copy_into_place(whole, table, replaces)


def _check_columns_stay(old: T.StructType, new: T.StructType, shown: str) -> None:
    """SQL can add a column to a table of files, and no more."""
    after = {field.name: field for field in new}
    if lost := [f.name for f in old if f.name not in after or after[f.name].dataType != f.dataType]:
        raise ValueError(
            f"The job would remove or retype {listing(lost)} in the output {shown}, which it cannot do through "
            "Spark Connect or in this catalog. Drop the table first, or write to another."
        )
    if stale := [f.name for f in old if f.metadata.get("ml_attr") not in (None, after[f.name].metadata.get("ml_attr"))]:
        warnings.warn(
            f"The output {shown} keeps its old ML metadata, such as the number of ids, for {listing(stale)}. "
            "Drop the table before a run to renew it.",
            stacklevel=1,
        )


def _copy_into_place(whole: Table, table: Table, replaces: Replaces) -> None:
    spark, partition_columns = table.spark, table.partition_columns()
    rows, known = spark.table(str(whole)), spark.table(str(table)).columns
    if added := [f"{sql.name(name)} {ddl}" for name, ddl in rows.dtypes if name not in known]:
        try:
            table.run(f"alter table {table} add columns ({', '.join(added)})")
        except Exception:
            whole.drop()
            raise
    if not table.in_session_catalog:
        writer = rows.writeTo(str(table))
        writer.overwrite(F.lit(True)) if replaces is Replaces.ALL else writer.overwritePartitions()
    elif replaces is Replaces.ALL:
        if table.tracks_partitions() and _inserts_dynamically(table):
            for folder in (folders := table.partition_folders()):  # Dropping alone leaves an external table's files.
                _insert_partition(whole, table, partition_of(folder), "false")
            table.drop_partitions(folders)
        rows.write.insertInto(str(table), overwrite=True)
    else:
        # One at a time, since an insert takes its mode from the session's settings alone.
        keys = [f"nullif(string({sql.name(name)}), '')" for name in partition_columns]
        for values in rows.selectExpr(*keys).distinct().collect():
            tests = (f"{k} <=> {'null' if v is None else sql.text(v)}" for k, v in zip(keys, values, strict=True))
            _insert_partition(whole, table, dict(zip(partition_columns, values, strict=True)), " and ".join(tests))
    whole.drop()


def _inserts_dynamically(table: Table) -> bool:
    """Whether an insert leaves the partitions that it does not write."""
    mode = table.options().get(OVERWRITE_MODE) or overwrite_mode(table.spark)
    return mode.lower() == "dynamic" or table.details()["Provider"] == "hive"


def _insert_partition(whole: Table, table: Table, partition: Partition, condition: str) -> None:
    keys = [key.lower() for key in partition]
    data = ", ".join(sql.name(name) for name in table.spark.table(str(whole)).columns if name.lower() not in keys)
    table.run(f"insert overwrite {table} {partition_clause(partition)} select {data} from {whole} where {condition}")


def recover(table: Table, tag: str) -> None:
    for role in table.companion_roles():
        state, _, owner = role.partition("_")
        if state == "new" and owner.startswith(tag):
            table.companion(role).drop()
        elif state == Replaces.ALL or (state == Replaces.PARTITIONS and owner == tag):
            _copy_into_place(table.companion(role), table, Replaces(state))
        elif state == Replaces.PARTITIONS:
            warnings.warn(
                f"{table.companion(role)} holds the partitions of a run on another input. "
                "If that run was interrupted, run it again to put them in place.",
                stacklevel=1,
            )
