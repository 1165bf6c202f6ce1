"""Writing the output so that a failed or killed job leaves the earlier one readable.

Spark's own overwrite deletes first and computes afterwards. Here the new output is complete before the old one moves.
"""

import os
import shutil
import uuid

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from sparkops.engine import sql
from sparkops.job.config import Place
from sparkops.job.paths import local
from sparkops.ml.persistence import make_empty_folder

_CSV_DEFAULTS = {
    "header": "true",
    "escape": '"',
    "ignoreleadingwhitespace": "false",
    "ignoretrailingwhitespace": "false",
}


def _writer(frame: DataFrame, target: Place, mode: str) -> DataFrameWriter:
    writer = frame.write.mode(mode).options(**(_CSV_DEFAULTS if target.format == "csv" else {}) | target.options)
    writer = writer.format(target.format) if target.format else writer
    return writer.partitionBy(*target.partition_by) if target.partition_by else writer


def _beside(path: str, role: str) -> str:
    parent, name = os.path.split(path)
    return os.path.join(parent, f".{name}.sparkops-{role}")


def _already_exists(target: Place) -> FileExistsError:
    return FileExistsError(
        f'The output "{target}" already exists. Pass --overwrite, or set output.mode or another path.'
    )


def check_output(target: Place, spark: SparkSession | None = None) -> None:
    """Refuse an existing output now, rather than after the work. Tables are checked once there is a session."""
    if path := local(target.path) if target.path else None:
        if os.path.lexists(_beside(path, "old")) and not os.path.lexists(path):  # Killed between the two renames.
            os.rename(_beside(path, "old"), path)
        if target.mode == "error" and os.path.lexists(path):
            raise _already_exists(target)
    if spark and target.table and target.mode == "error" and spark.catalog.tableExists(target.table):
        raise _already_exists(target)


def write(frame: DataFrame, target: Place) -> None:
    # Appends delete nothing, and Delta and dynamic partition overwrite commit at the end by themselves.
    dynamic = target.options.get("partitionoverwritemode", "").lower() == "dynamic" and bool(target.partition_by)
    direct = target.mode == "append" or target.format == "delta" or dynamic
    if target.table:
        _write_table(frame, target, target.table, direct)
    elif target.path and direct:
        _writer(frame, target, target.mode).save(target.path)
    elif target.path and not _write_locally(frame, target, target.path):
        _write_remotely(frame, target, target.path)


def _remove(path: str) -> None:
    if os.path.isdir(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def _write_locally(frame: DataFrame, target: Place, given: str) -> bool:
    """False if Spark does not write this path on the driver's own disk."""
    path = local(given)
    if path is None:
        return False
    new, old = _beside(path, "new"), _beside(path, "old")
    as_spark_sees_it = f"file:{new}" if given.startswith("file:") else new
    _remove(new)
    make_empty_folder(frame.sparkSession, as_spark_sees_it)
    if not os.path.isdir(new):
        return False
    try:
        _writer(frame, target, "overwrite").save(as_spark_sees_it)
        check_output(target)
        _remove(old)
        if os.path.lexists(path):
            os.rename(path, old)
        os.rename(new, path)
        _remove(old)
    finally:
        shutil.rmtree(new, ignore_errors=True)
    return True


def _write_remotely(frame: DataFrame, target: Place, path: str) -> None:
    """Object stores cannot rename a folder. All that can fail on the data is done before the old output is touched."""
    if target.mode == "error":
        _writer(frame, target, "error").save(path)
        return
    spark, staged = frame.sparkSession, f"{path.rstrip('/')}.sparkops-new"
    _writer(frame.limit(0), target, "overwrite").save(staged)  # Fails now for a type or option that it cannot write.
    frame.write.mode("overwrite").parquet(staged)
    _writer(spark.read.parquet(staged), target, "overwrite").save(path)
    make_empty_folder(spark, staged)


def _write_table(frame: DataFrame, target: Place, table: str, direct: bool) -> None:
    spark = frame.sparkSession
    if direct or not spark.catalog.tableExists(table) or _commits_atomically(spark, table):
        _writer(frame, target, target.mode).saveAsTable(table)
        return
    found = spark.catalog.getTable(table)
    place, stamp = [found.catalog or "spark_catalog", *(found.namespace or ())], uuid.uuid4().hex[:8]
    current, new, old = (sql.name(*place, found.name + suffix) for suffix in ("", f"_new_{stamp}", f"_old_{stamp}"))
    try:
        _writer(frame, target, "error").saveAsTable(new)
        for before, after in ((current, old), (new, current)):
            spark.sql(f"alter table {before} rename to {after.partition('.')[2]}")
        spark.sql(f"drop table {old}")
    finally:
        spark.sql(f"drop table if exists {new}")


def _commits_atomically(spark: SparkSession, table: str) -> bool:
    details = spark.sql("describe table extended identifier(:table)", {"table": table}).collect()
    return any(row[0] == "Provider" and row[1].lower() in ("delta", "iceberg") for row in details)
