"""Copying staged rows into a table: one of files that the job cannot reach, or one in another catalog."""

from abc import abstractmethod

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkops.engine import sql_text as sql
from sparkops.job.catalog import Partition, partition_clause, partition_of
from sparkops.job.config import OVERWRITE_MODE
from sparkops.job.writing import columns
from sparkops.job.writing.copy import Copy
from sparkops.job.writing.output import Replaces, overwrite_mode
from sparkops.job.writing.tables import TABLE_FORMATS, TableOutput
from sparkops.ops.errors import listing


def write_by_catalog(output: TableOutput, rows: DataFrame, replaces: str, options: dict[str, str]) -> None:
    """Through Spark's second writer, which never drops and creates the table."""
    writer = rows.writeTo(output.sql_name).options(**options)
    if replaces == Replaces.NOTHING:
        writer.append()
    elif replaces == Replaces.PARTITIONS:
        writer.overwritePartitions()
    else:
        writer.overwrite(F.lit(True))


class TableCopy(Copy):
    output: TableOutput

    @abstractmethod
    def insert(self, rows: DataFrame) -> None: ...

    def stage(self, frame: DataFrame) -> None:
        output = self.output
        if output.details and output.format not in TABLE_FORMATS:
            schema = old = output.schema
            if self.record.replaces == Replaces.ALL:
                schema = columns.schema_after_overwrite(old, frame.schema, output.partition_columns)
                after = {field.name: field.dataType for field in schema}
                # SQL can add a column to a table of files, and no more.
                if lost := [field.name for field in old if after.get(field.name) != field.dataType]:
                    raise ValueError(
                        f"The job would remove or retype {listing(lost)} in the output {output.place}, which it cannot "
                        "do through Spark Connect or in this catalog. Drop the table first, or write to another."
                    )
                columns.require_same_features(old, frame.schema, str(output.place), "Drop the table first")
            frame = output.conformed(frame, schema)
        super().stage(frame)

    def copy(self, rows: DataFrame) -> None:
        output, table = self.output, self.output.table
        if not table.exists():
            # Spark's overwrite would empty a folder that `options.path` names, and only then compute.
            mode = "append" if self.record.replaces == Replaces.NOTHING else "error"
            output.writer(rows, mode, without=[OVERWRITE_MODE]).saveAsTable(str(table))
            return
        known = [name.lower() for name in output.schema.names]
        added = [f"{sql.name(name)} {ddl}" for name, ddl in rows.dtypes if name.lower() not in known]
        if added and output.format not in TABLE_FORMATS:
            table.run(f"alter table {table} add columns ({', '.join(added)})")
        self.insert(rows)


class CatalogCopy(TableCopy):
    """Into a table of another catalog, or of a table format whose history the job does not read."""

    is_one_step = True

    def insert(self, rows: DataFrame) -> None:
        write_by_catalog(self.output, rows, self.record.replaces, self.output.place.options)


class InsertCopy(TableCopy):
    """Into a table of files in Spark's or Hive's catalog."""

    def insert(self, rows: DataFrame) -> None:
        table, keys = self.output.table, self.output.partition_columns
        rows = rows.select(*map(sql.name, self.output.schema.names))
        if self.record.replaces == Replaces.PARTITIONS:
            # One at a time, since an insert takes its mode from the session's settings alone.
            cells = [f"string({sql.name(key)})" for key in keys]
            for values in rows.selectExpr(*cells).distinct().collect():
                tests = (f"{c} <=> {'null' if v is None else sql.text(v)}" for c, v in zip(cells, values, strict=True))
                self._overwrite(dict(zip(keys, values, strict=True)), " and ".join(tests))
            return
        if self.record.replaces == Replaces.ALL and table.tracks_partitions() and self._keeps_other_partitions():
            for folder in (folders := table.partition_folders()):  # Dropping alone leaves an external table's files.
                self._overwrite(partition_of(folder), "false")
            table.drop_partitions(folders)
        rows.write.insertInto(str(table), overwrite=self.record.replaces == Replaces.ALL)

    def _keeps_other_partitions(self) -> bool:
        mode = (self.output.own_options or {}).get(OVERWRITE_MODE) or overwrite_mode(self.output.spark)
        return mode.lower() == "dynamic" or self.output.format == "hive"

    def _overwrite(self, partition: Partition, condition: str) -> None:
        output, keys = self.output, [key.lower() for key in partition]
        data = ", ".join(sql.name(name) for name in output.schema.names if name.lower() not in keys)
        staged = f"select {data} from {output.journal.entry(self.record.run, 'rows')} where {condition}"
        output.table.run(f"insert overwrite {output.table} {partition_clause(partition)} {staged}")
