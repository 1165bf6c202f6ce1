"""What paths and tables have in common as outputs."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import StrEnum
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from sparkops.job.config import OVERWRITE_MODE, Config
from sparkops.job.locations import Location, Reachable, Resolver, is_hidden
from sparkops.job.session import setting
from sparkops.ops.errors import listing

_CSV_DEFAULTS = {
    "header": "true",
    "escape": '"',
    "ignoreleadingwhitespace": "false",
    "ignoretrailingwhitespace": "false",
}


class Replaces(StrEnum):
    """What the new rows take the place of."""

    ALL = "all"
    PARTITIONS = "partitions"
    NOTHING = "nothing"


def overwrite_mode(spark: SparkSession) -> str:
    return setting(spark, "spark.sql.sources.partitionOverwriteMode") or "static"


class Output(ABC):
    location: Location | None
    """Where its files are, as far as the job can tell."""

    def __init__(self, spark: SparkSession, config: Config) -> None:
        self.spark, self.place, self.format = spark, config.output, config.output.format
        self.resolver = Resolver(spark, config.output.options)
        self.input_tag = hashlib.sha256(str(config.input).encode()).hexdigest()[:8]
        """Tells a second try from a run on other rows, which may be writing other partitions right now."""

    @abstractmethod
    def prepare(self) -> None:
        """Finish what a killed run began, and refuse now what would be refused after the work."""

    @abstractmethod
    def write(self, frame: DataFrame) -> None: ...

    def already_exists(self) -> FileExistsError:
        return FileExistsError(
            f'The output "{self.place}" already exists. Pass --overwrite, or set output.mode or another path.'
        )

    def is_dynamic(self, table_option: str | None = None) -> bool:
        mode = self.place.options.get(OVERWRITE_MODE) or table_option or overwrite_mode(self.spark)
        return self.place.mode == "overwrite" and mode.lower() == "dynamic"

    def replaces(self, partition_columns: Sequence[str], table_option: str | None = None) -> Replaces:
        if self.place.mode == "append":
            return Replaces.NOTHING
        return Replaces.PARTITIONS if partition_columns and self.is_dynamic(table_option) else Replaces.ALL

    def writer(self, frame: DataFrame, mode: str, without: Sequence[str] = ()) -> DataFrameWriter:
        """With the config's format, partitioning and options, except those in `without`."""
        options = (_CSV_DEFAULTS if self.format == "csv" else {}) | self.place.options
        writer = frame.write.mode(mode).options(**{key: options[key] for key in options if key not in without})
        writer = writer.format(self.format) if self.format else writer
        return writer.partitionBy(*self.place.partition_by) if self.place.partition_by else writer

    def check_layout(self, folder: Reachable) -> None:
        """Rows that join those in a folder must be partitioned as they are. Spark would mix or drop them."""
        if self.place.mode != "append" and not self.is_dynamic():
            return
        found: list[str] = []
        while names := [name for name in folder.names() if not is_hidden(name)]:
            if "=" not in names[0] or not folder.child(names[0]).is_folder():
                break
            found.append(unquote(names[0].partition("=")[0]))
            folder = folder.child(names[0])
        if (found or names) and [name.lower() for name in found] != [name.lower() for name in self.place.partition_by]:
            raise ValueError(
                f'The output "{self.place}" is partitioned by {listing(found)}, but output.partition_by is '
                f"{listing(self.place.partition_by)}. Make them the same or, to replace all of it, overwrite with "
                "output.options.partitionOverwriteMode set to static."
            )
