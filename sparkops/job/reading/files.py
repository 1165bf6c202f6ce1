"""An input that is a file, a folder or a pattern, and the columns that its folders name."""

from collections.abc import Sequence
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.config import Place
from sparkops.job.locations import Location, Resolver, literally, spark_finds
from sparkops.job.reading import types
from sparkops.job.reading.input import Input
from sparkops.ops.errors import shown

LINE, FILE = "__sparkops_line", "__sparkops_file"
# A local file's checksum is looked for under a name that Hadoop cannot parse if it has a colon.
_WITHOUT_CHECKSUMS = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}


def folder_value(file: Location, column: str) -> str | None:
    pairs = (folder.split("=", 1) for folder in reversed(file.parent.path.split("/")) if "=" in folder)
    return next((unquote(value) for key, value in pairs if unquote(key).lower() == column.lower()), None)


def with_file(frame: DataFrame) -> DataFrame:
    metadata = "__metadata" if "_metadata" in frame.columns else "_metadata"  # Spark yields the name to a column.
    return frame.selectExpr("*", f"{metadata}.file_path as {FILE}")


class FileInput(Input):
    def __init__(self, place: Place, resolver: Resolver) -> None:
        self.place, self.spark, self.resolver = place, resolver.spark, resolver
        self.options = self.default_options() | place.options
        self.declared = self.spark.createDataFrame([], place.schema).schema if place.schema else None
        self.root = resolver.qualify(str(place.path))
        self.path = literally(str(self.root))
        """As a pattern. A path that exists is taken as it is."""
        if self.path != str(self.root) and not spark_finds(self.spark, self.path, place.options):
            self.path = str(self.root)
        self.lines = self.as_text(self.path)
        listed = sorted(map(Location.of_uri, self.lines.inputFiles()), key=str)
        if any(file.scheme == "file" and ":" in file.name for file in listed):
            self.options |= _WITHOUT_CHECKSUMS
            self.lines = self.as_text(self.path)
        guessed = [field for field in self.lines.schema if field.name != LINE]
        # Spark lists a file that lies beside partition folders, and does not read it.
        self.files = [file for file in listed if all(folder_value(file, field.name) for field in guessed)]
        self.folder_columns = {field.name.lower(): self._kept(field) for field in guessed}
        """Those that folders name, as in `zip=02134`."""
        self.within = listed if listed == [self.root] else self.files_within(self.path)
        """The files at any depth, whether Spark reads them or not."""

    def default_options(self) -> dict[str, str]:
        return {}

    def is_on(self, option: str) -> bool:
        """By the config or by default."""
        return self.options.get(option, "").lower() == "true"

    def reader(self, **changes: str) -> DataFrameReader:
        return self.spark.read.options(**self.options | changes).format(str(self.place.format))

    def as_text(self, path: str, **changes: str) -> DataFrame:
        options = {key: value for key, value in self.options.items() if key not in ("encoding", "wholetext")}
        return self.spark.read.options(**options | changes).schema(f"{LINE} string").format("text").load(path)

    def files_within(self, path: str) -> list[Location]:
        return sorted(map(Location.of_uri, self.as_text(path, recursivefilelookup="true").inputFiles()), key=str)

    def load(self, schema: T.StructType, paths: Sequence[str] = (), **changes: str) -> DataFrame:
        """These columns, and those that folders name."""
        given = {name.lower() for name in schema.names}
        whole = T.StructType([*schema, *(field for name, field in self.folder_columns.items() if name not in given)])
        return self.reader(**changes).schema(whole).load(list(paths) or self.path)

    def load_own(self, schema: T.StructType | None = None, files: Sequence[Location] = ()) -> DataFrame:
        """What the files themselves hold, whatever their folders are called. By default, all of them."""
        reader = self.reader(recursivefilelookup="true")
        paths = [literally(str(file)) for file in files or self.files]
        return (reader.schema(schema) if schema else reader).load(
            self.path if len(paths) == len(self.within) else paths
        )

    def without_folders(self, schema: T.StructType) -> T.StructType:
        return T.StructType([field for field in schema if field.name.lower() not in self.folder_columns])

    def require_folders_to_agree(self, own: DataFrame, names: Sequence[str]) -> None:
        """Where a file and its folder's name both give a column, Spark takes the folder's value."""
        for name in names:
            cell = F.expr(sql.as_text(sql.name(name)))
            for uri, *ends in own.groupBy(FILE).agg(F.min(cell), F.max(cell)).collect():
                in_folder = folder_value(file := Location.of_uri(uri), name) or ""
                for value in (end for end in ends if end not in (None, in_folder)):
                    if value.removesuffix(".0").zfill(len(in_folder)) != in_folder:  # The number 5.0 is in month=05.
                        raise ValueError(
                            f'{file.shown} holds {shown(value)} in the column "{name}", but its folder\'s name says '
                            f"{shown(in_folder)}. Set input.options.recursiveFileLookup to true to take the file's."
                        )

    def _kept(self, guess: T.StructField) -> T.StructField:
        """As text, if a folder's name would not survive Spark's guess at its type."""
        values = {folder_value(file, guess.name) or "" for file in self.files}
        is_safe = all(types.survives(value, guess.dataType) for value in values)
        return guess if is_safe else T.StructField(guess.name, T.StringType())
