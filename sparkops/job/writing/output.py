"""What paths and tables have in common as outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import StrEnum
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameWriter, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.config import OVERWRITE_MODE, Place
from sparkops.job.locations import Location, Resolver
from sparkops.job.session import setting
from sparkops.job.writing import values
from sparkops.ops.errors import listing


class Replaces(StrEnum):
    """What the new rows take the place of."""

    ALL = "all"
    PARTITIONS = "partitions"
    NOTHING = "nothing"


def overwrite_mode(spark: SparkSession) -> str:
    return setting(spark, "spark.sql.sources.partitionOverwriteMode") or "static"


def same_names(some: Sequence[str], others: Sequence[str]) -> bool:
    return [name.lower() for name in some] == [name.lower() for name in others]


def row_hash(frame: DataFrame) -> Column:
    # Spark refuses to hash a map or a variant.
    cells = ((F.col(sql.name(name)), "map<" in ddl or "variant" in ddl) for name, ddl in frame.dtypes)
    return F.xxhash64(*(cell.cast("string") if as_text else cell for cell, as_text in cells))


class Output(ABC):
    location: Location | None
    """Where its files are, as far as the job can tell."""
    is_plain = True
    """Whether it is only files, which Spark may open by their paths."""

    def __init__(self, spark: SparkSession, place: Place) -> None:
        self.spark, self.place, self.format = spark, place, place.format
        self.resolver = Resolver(spark, place.options)
        self.partition_columns = list(place.partition_by)
        self.own_options: dict[str, str] | None = None
        """Those of a table that exists, which it is written with."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def rows(self, schema: T.StructType) -> DataFrame:
        """What it holds now. `schema` is for files that do not keep their types."""

    def check(self) -> None:
        """Refuse now what would be refused after the work."""
        if self.place.mode == "error" and self.exists():
            raise self.already_exists()
        if self.replaces is Replaces.ALL and self.is_dynamic and OVERWRITE_MODE in self.place.options:
            raise ValueError(
                f'The output "{self.place}" has no partitions, so a dynamic overwrite would replace every row. Write '
                "to a new output with output.partition_by, or set output.options.partitionOverwriteMode to static."
            )

    def already_exists(self) -> FileExistsError:
        return FileExistsError(
            f'The output "{self.place}" already exists. Pass --overwrite, or set output.mode or another path.'
        )

    @property
    def is_dynamic(self) -> bool:
        mode = ((self.own_options or {}) | self.place.options).get(OVERWRITE_MODE) or overwrite_mode(self.spark)
        return self.place.mode == "overwrite" and mode.lower() == "dynamic"

    @property
    def replaces(self) -> Replaces:
        if self.place.mode == "append":
            return Replaces.NOTHING
        return Replaces.PARTITIONS if self.partition_columns and self.is_dynamic else Replaces.ALL

    @property
    def replaces_everything(self) -> bool:
        """Delta's replaceWhere, replaceUsing and replaceOn narrow an overwrite."""
        return self.replaces is Replaces.ALL and not any(key.startswith("replace") for key in self.place.options)

    def options(self, columns: Sequence[str]) -> dict[str, str]:
        """Those that rows with these columns are written with."""
        if self.own_options is not None:
            return self.own_options
        return values.default_options(self.format, len(columns) - len(self.partition_columns)) | self.place.options

    def guarded(self, frame: DataFrame) -> DataFrame:
        """The same rows, which raise for a value that would be read back as another."""
        folders = [] if self.format == "iceberg" else self.partition_columns
        return values.guarded(frame, self.format, self.options(frame.columns), folders, self.place.options)

    def writer(self, frame: DataFrame, mode: str, without: Sequence[str] = ()) -> DataFrameWriter:
        """With the config's format, partitioning and options, except those in `without`."""
        options = {key: value for key, value in self.options(frame.columns).items() if key not in without}
        writer = frame.write.mode(mode).options(**options)
        writer = writer.format(self.format) if self.format else writer
        return writer.partitionBy(*self.place.partition_by) if self.place.partition_by else writer

    def lacking(self, frame: DataFrame) -> DataFrame:
        """The rows of `frame` that the output does not hold, or holds fewer times. It reads the whole output."""
        held = self.rows(frame.schema).select(*map(sql.name, frame.columns))
        stored = [F.col(sql.name(field.name)).cast(field.dataType).alias(field.name) for field in held.schema]
        keys = ["__sparkops_hash", "__sparkops_copy"]

        def numbered(rows: DataFrame) -> DataFrame:
            hashed = rows.select(*stored).withColumn(keys[0], row_hash(held))
            return hashed.withColumn(keys[1], F.row_number().over(Window.partitionBy(keys[0]).orderBy(keys[0])))

        return numbered(frame).join(numbered(held).select(*keys), keys, "anti").drop(*keys)

    def check_layout(self, folder: Location) -> Location | None:
        """Rows that join those in a folder must be partitioned as they are. Returns one of the files there."""
        if not (file := (self.place.mode == "append" or self.is_dynamic) and self.resolver.first_file(folder)):
            return None
        between = file.parent.path.removeprefix(folder.path).split("/")
        found = [unquote(name.partition("=")[0]) for name in between if "=" in name]
        if not same_names(found, self.place.partition_by):
            raise ValueError(
                f'The output "{self.place}" is partitioned by {listing(found)}, but output.partition_by is '
                f"{listing(self.place.partition_by)}. Make them the same or, to replace all of it, overwrite with "
                "output.options.partitionOverwriteMode set to static."
            )
        return file
