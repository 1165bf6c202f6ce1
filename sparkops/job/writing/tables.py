"""A table as the output. One that exists keeps its format, location, partitioning and properties."""

import warnings

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparkops.job.catalog import Table
from sparkops.job.config import OVERWRITE_MODE, Place
from sparkops.job.locations import Reachable, is_hidden
from sparkops.job.session import setting
from sparkops.job.writing import columns
from sparkops.job.writing.journal import TableJournal
from sparkops.job.writing.output import Output, same_names
from sparkops.ops.errors import listing

FILE_FORMATS = ("parquet", "orc", "csv", "json", "text", "avro", "xml", "hive")
TABLE_FORMATS = ("delta", "iceberg", "hudi", "paimon")


class TableOutput(Output):
    def __init__(self, spark: SparkSession, place: Place) -> None:
        super().__init__(spark, place)
        self.table = table = Table.named(spark, str(place.table))
        self.journal, self.sql_name = TableJournal(table), str(table)
        self.details, path = table.details(), place.options.get("path")
        if self.details.get("Type") == "VIEW":
            raise ValueError(f'The output "{place}" is a view. Write to a table.')
        if self.details:
            self.format, path = self.details.get("Provider", "").lower(), table.location()
            self.partition_columns = table.partition_columns()
        elif table.in_session_catalog:
            self.format = self.format or (setting(spark, "spark.sql.sources.default") or "").lower()
            path = path or (table.definitions.location(table.name) if table.definitions else None)
        self.is_plain = self.format in FILE_FORMATS and table.in_session_catalog
        if self.details and self.format in FILE_FORMATS:
            self.own_options = table.options()
            if "LazySimpleSerDe" in self.details.get("Serde Library", "") and self.format == "hive":
                self.own_options.setdefault("field.delim", "\x01")
        # Only its catalog may open the files of another table.
        resolve = self.resolver.resolve if self.is_plain else self.resolver.follow
        self.location = resolve(path) if path else None
        self.path = str(self.resolver.qualify(path)) if path else ""
        """Its folder, as the catalog spells it."""
        self.is_in_reach = self.is_plain and bool(table.definitions) and isinstance(self.location, Reachable)

    def exists(self) -> bool:
        return self.table.exists()

    def rows(self, schema: T.StructType) -> DataFrame:
        return self.spark.table(self.sql_name)

    @property
    def schema(self) -> T.StructType:
        return self.spark.table(self.sql_name).schema

    def conformed(self, frame: DataFrame, schema: T.StructType) -> DataFrame:
        return columns.conformed(frame, schema, self.partition_columns, str(self.place))

    def check(self) -> None:
        if self.details and self.place.mode != "error":
            self._check_definition()
        elif not self.details and self.is_in_reach and isinstance(self.location, Reachable):
            self._check_folder(self.location)
        super().check()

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
        place, own = self.place, self.own_options
        storage = f"{self.format} {self.details.get('Serde Library', '') if self.format == 'hive' else ''}"
        if place.format and place.format not in storage.lower():
            raise ValueError(
                f'The output "{place}" is stored as {storage.strip() or "its catalog decides"}, and stays so. '
                "Remove output.format, or write to another table."
            )
        is_redefined = self.format == "delta" and place.is_on("overwriteschema") and not self.is_dynamic
        if place.partition_by and not (same_names(place.partition_by, self.partition_columns) or is_redefined):
            raise ValueError(
                f'The output "{place}" is partitioned by {listing(self.partition_columns)}, and stays so. '
                + ("Remove output.partition_by, or write" if self.partition_columns or not self.is_dynamic else "Write")
                + " to another table."
            )
        differing = {key for key, value in place.options.items() if own is not None and own.get(key) != value}
        if unused := sorted(differing - {OVERWRITE_MODE, "path"}):
            warnings.warn(f'The output "{place}" is written with its own options, not {listing(unused)}.', stacklevel=1)
