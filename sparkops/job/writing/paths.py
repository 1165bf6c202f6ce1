"""A path as the output, and the two ways to write one."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.config import OVERWRITE_MODE, Place
from sparkops.job.locations import Location, literally
from sparkops.job.writing.copy import Copy
from sparkops.job.writing.journal import FolderJournal
from sparkops.job.writing.output import Output, Replaces, same_names
from sparkops.job.writing.swap import Swap
from sparkops.ops.errors import listing


class PathOutput(Output):
    location: Location
    _old_file: Location | None = None

    def __init__(self, spark: SparkSession, place: Place) -> None:
        super().__init__(spark, place)
        self.location = self.resolver.resolve(str(place.path))
        self.journal = FolderJournal(self.resolver, self.location)
        self.sql_name = sql.name("delta", str(self.location))
        """As Delta's commands take it."""
        self._is_delta = self.resolver.exists(self.location.child("_delta_log"))
        if self._is_delta and not place.names_format:
            self.format = "delta"
        self.is_plain = self.format != "delta"
        if self._is_delta and not self.is_plain and self.is_dynamic and not place.partition_by:
            self.partition_columns = spark.sql(f"describe detail {self.sql_name}").collect()[0].partitionColumns

    def exists(self) -> bool:
        return self.resolver.exists(self.location)

    def rows(self, schema: T.StructType) -> DataFrame:
        if not self.is_plain:
            return self.spark.read.format("delta").load(str(self.location))
        options = self.options(schema.names) | ({"multiline": "true"} if self.format == "csv" else {})
        return self.spark.read.options(**options).schema(schema).load(literally(str(self.location)), self.format)

    def check(self) -> None:
        if self.is_plain and self._is_delta:
            raise ValueError(f'The output "{self.place}" is a Delta table. Set output.format to delta.')
        self._old_file = self.check_layout(self.location) if self.is_plain else None
        super().check()

    def guarded(self, frame: DataFrame) -> DataFrame:
        if self._old_file and self.replaces is not Replaces.ALL:
            self._check_columns(frame.drop(*self.partition_columns), self._old_file)
        return super().guarded(frame)

    def _check_columns(self, new: DataFrame, file: Location) -> None:
        """Spark reads a folder by the columns of one file, and CSV by position."""
        way_out = "Change the stages or output.columns so that they agree, or write to another path."
        if f".{self.format}" not in file.name and file.name.startswith("part-"):
            raise ValueError(f'The output holds "{file.shown}", which is not {self.format}. Set output.format.')
        options = self.options([*new.columns, *self.partition_columns])
        if self.format == "json" or options.get("header", "true").lower() != "true":
            return
        old = self.spark.read.options(**options).load(literally(str(file)), self.format)
        if self.format == "csv" and old.columns and not same_names(old.columns, new.columns):
            raise ValueError(f"{file.shown} has {listing(old.columns)}, and the job {listing(new.columns)}. {way_out}")
        types = {name.lower(): ddl for name, ddl in old.dtypes if self.format != "csv"}
        for name, ddl in new.dtypes:
            if (other := types.get(name.lower(), ddl)) != ddl:
                raise ValueError(f'Output: column "{name}" is {ddl}, but {other} in {file.shown}. {way_out}')


class PathSwap(Swap):
    output: PathOutput

    def write_new(self, frame: DataFrame) -> None:
        self.output.writer(frame, "error", without=[OVERWRITE_MODE]).save(str(self.new))
        if self.output.place.mode == "error" and not self.target.contains(self.folder) and self.target.exists():
            raise self.output.already_exists()

    def filled(self) -> None:
        self.output.spark.catalog.refreshByPath(str(self.output.resolver.qualify(str(self.output.place.path))))


class PathCopy(Copy):
    output: PathOutput

    def stage(self, frame: DataFrame) -> None:
        # An overwrite deletes before it finds a type or an option that the format cannot write, so try those now.
        trial = self.output.journal.place(self.record.run, "rows").child("_trial")
        self.output.writer(self.output.spark.createDataFrame([], frame.schema), "append").save(str(trial))
        super().stage(frame)

    def copy(self, rows: DataFrame) -> None:
        replaces = self.record.replaces
        writer = self.output.writer(rows, "append" if replaces == Replaces.NOTHING else "overwrite", [OVERWRITE_MODE])
        writer = writer.option(OVERWRITE_MODE, "dynamic" if replaces == Replaces.PARTITIONS else "static")
        writer.save(str(self.output.location))
