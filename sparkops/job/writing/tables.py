"""A table as the output. One that exists keeps its format, location, partitioning and properties."""

import warnings

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkops.job.catalog import Table
from sparkops.job.config import OVERWRITE_MODE, Config
from sparkops.job.locations import Reachable, is_hidden
from sparkops.job.session import setting
from sparkops.job.writing import columns, swap, table_copy
from sparkops.job.writing.output import Output, Replaces
from sparkops.job.writing.table_swap import TableSwap, finish_redefining
from sparkops.ops.errors import listing

_FILE_FORMATS = ("parquet", "orc", "csv", "json", "text", "avro", "xml", "hive")
_TABLE_FORMATS = ("delta", "iceberg", "hudi", "paimon")


class TableOutput(Output):
    def __init__(self, spark: SparkSession, config: Config) -> None:
        super().__init__(spark, config)
        self._table = table = Table.named(spark, str(self.place.table))
        definitions, path = table.definitions, self.place.options.get("path")
        if definitions:
            finish_redefining(table, definitions)
        self._details = table.details()
        if self._details.get("Type") == "VIEW":
            raise ValueError(f'The output "{self.place}" is a view. Write to a table.')
        if self._details:
            self._provider, path = self._details.get("Provider", "").lower(), table.location()
        else:
            self._provider = self.format or (setting(spark, "spark.sql.sources.default") or "").lower()
            path = path or (definitions.location(table.name) if definitions else None)
        # A table format checks these itself, and may be partitioned by what is not a column.
        is_plain = self._details and self._provider not in _TABLE_FORMATS
        self._partition_columns = table.partition_columns() if is_plain else list(self.place.partition_by)
        self._options = table.options() if is_plain else {}
        self._replaces = self.replaces(self._partition_columns, self._options.get(OVERWRITE_MODE))
        self.location = self.resolver.resolve(path) if path else None
        self._swap = None
        if definitions and path and self._provider in _FILE_FORMATS and isinstance(self.location, Reachable):
            path, managed = str(self.resolver.qualify(path)), "path" not in self.place.options
            self._swap = TableSwap(table, definitions, path, self.location, managed)

    def prepare(self) -> None:
        if self._swap:
            swap.recover(self._swap.folder, self._replaces, self.input_tag, self._swap)
            self._details = self._table.details()
        elif self._details and self._provider not in _TABLE_FORMATS:
            table_copy.recover(self._table, self.input_tag)
        if not self._details:
            if self._swap:
                self._check_folder(self._swap.folder)
        elif self.place.mode == "error":
            raise self.already_exists()
        else:
            self._check_definition()

    def _check_folder(self, folder: Reachable) -> None:
        """Files can be where a new table's will go."""
        if all(is_hidden(name) and name != "_delta_log" for name in folder.names()):
            return
        if self.place.mode == "error":
            raise self.already_exists()
        # The built-in catalog forgets its tables when Spark stops, so there the files are the last run's.
        forgets = setting(self.spark, "spark.sql.catalogImplementation") == "in-memory"
        if folder.child("_delta_log").exists() or not (forgets or "path" in self.place.options):
            raise FileExistsError(
                f'The catalog has no {self.place}, but its folder "{folder.shown}" holds files that may be another '
                "table's. Move them away, or write to another table."
            )
        self.check_layout(folder)

    def _check_definition(self) -> None:
        storage = f"{self._provider} {self._details.get('Serde Library', '') if self._provider == 'hive' else ''}"
        if self.format and self.format not in storage.lower():
            raise ValueError(
                f'The output "{self.place}" is stored as {storage.strip() or "its catalog decides"}, and stays so. '
                "Remove output.format, or write to another table."
            )
        asked, found = self.place.partition_by, self._partition_columns
        if asked and [name.lower() for name in asked] != [name.lower() for name in found]:
            raise ValueError(
                f'The output "{self.place}" is partitioned by {listing(found)}, and stays so. '
                "Remove output.partition_by, or write to another table."
            )
        differing = {key for key, value in self.place.options.items() if self._options.get(key) != value}
        unused = sorted(differing - {OVERWRITE_MODE, "path"})
        if unused and self._provider in _FILE_FORMATS:
            warnings.warn(
                f'The output "{self.place}" is written with its own options, not with {listing(unused)}.', stacklevel=1
            )

    def write(self, frame: DataFrame) -> None:
        table, replaces = self._table, self._replaces
        appends = self._details and replaces is Replaces.NOTHING
        # Hive's own writer may give a new file the name of an old one.
        if self._swap and not (appends and (self._provider == "hive" or not self._swap.can_add_files())):
            self._write_and_swap(frame, self._swap)
        elif not self._details:
            # Spark's overwrite would empty a folder that `options.path` names, and only then compute.
            keeps_mode = self._provider not in _FILE_FORMATS or replaces is Replaces.NOTHING
            without = [OVERWRITE_MODE] if self._provider in _FILE_FORMATS else []
            self.writer(frame, self.place.mode if keeps_mode else "error", without).saveAsTable(str(table))
        elif self._provider == "delta":
            # Unlike `writeTo`, this keeps the table's definition and takes replaceWhere and overwriteSchema.
            self.writer(frame, self.place.mode).format("delta").saveAsTable(str(table))
        elif self._provider in _TABLE_FORMATS:
            self._commit(frame)
        elif replaces is Replaces.NOTHING:
            self._conformed(frame).write.insertInto(str(table))
        else:
            table_copy.write_and_copy(table, frame, replaces, self.input_tag, str(self.place))

    def _conformed(self, frame: DataFrame) -> DataFrame:
        schema = self.spark.table(str(self._table)).schema
        return columns.conformed(frame, schema, self._partition_columns, str(self.place))

    def _commit(self, frame: DataFrame) -> None:
        writer = frame.writeTo(str(self._table)).options(**self.place.options)
        if self._replaces is Replaces.NOTHING:
            writer.append()
        elif self.is_dynamic():  # Also for partitions that are not columns, such as Iceberg's days(time).
            writer.overwritePartitions()
        else:
            writer.overwrite(F.lit(True))

    def _write_and_swap(self, frame: DataFrame, listener: TableSwap) -> None:
        def fill(work: swap.Swap) -> None:
            staging = listener.staging(work)
            if not self._details:
                writer = self.writer(frame, "error", without=[OVERWRITE_MODE, "path"])
                writer.option("path", str(work.new)).saveAsTable(str(staging))
                return
            schema = old = self.spark.table(str(self._table)).schema
            if self._replaces is Replaces.ALL:
                schema = columns.schema_after_overwrite(old, frame.schema, self._partition_columns)
            rows = columns.conformed(frame, schema, self._partition_columns, str(self.place))
            if schema.simpleString() != old.simpleString() and not listener.survives_redefining(work):
                raise ValueError(
                    f"The job cannot safely change the columns of {self.place}, whose folder is a link or a mount "
                    "point. Write to another table."
                )
            work.new.make_folder()
            changed = None if schema == old else columns.as_declared(schema)
            listener.definitions.copy(self._table.name, staging.name, str(work.new), managed=False, schema=changed)
            rows.write.insertInto(str(staging))

        swap.write_and_swap(listener.folder, self._replaces, self.input_tag, listener, fill)
