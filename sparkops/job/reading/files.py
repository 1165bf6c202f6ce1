"""An input that is a file, a folder or a pattern: which files Spark reads there, and which it passes over."""

import fnmatch
import re
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import types as T

from sparkops.job.config import Place
from sparkops.job.locations import Location, Reachable, Resolver, is_hidden, literally, spark_finds
from sparkops.job.reading import types
from sparkops.job.reading.input import Input
from sparkops.ops.errors import listing

LINE = "__sparkops_line"
_EXTENSIONS = {"csv": {"csv", "tsv"}, "json": {"json", "jsonl", "ndjson"}, "parquet": {"parquet"}, "orc": {"orc"}}
_MOST_FOLDERS_SEARCHED = 200
# A local file's checksum is looked for under a name that Hadoop cannot parse if it has a colon.
_WITHOUT_CHECKSUMS = {"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"}


def _extension(name: str) -> str:
    found = re.search(r".\.(\w+?)(\.(gz|bz2|zst|lz4|snappy|deflate))?$", name.lower())
    return found[1] if found else ""


class FileInput(Input):
    def __init__(self, place: Place, resolver: Resolver, not_data: Sequence[Location]) -> None:
        self.place, self.spark, self._resolver = place, resolver.spark, resolver
        self.options = self.default_options() | place.options
        self._root = root = resolver.qualify(str(place.path))
        self.path = literally(str(root))
        """As a pattern. A path that exists is taken as it is."""
        if self.path != str(root) and not spark_finds(self.spark, self.path, place.options):
            self.path = str(root)
        self.lines = self.as_text(self.path)
        self.files = sorted(map(Location.of_uri, self.lines.inputFiles()), key=str)
        if any(file.scheme == "file" and ":" in file.name for file in self.files):
            self.options |= _WITHOUT_CHECKSUMS
            self.lines = self.as_text(self.path)
        self.partitions = {name: self._folder_values(name) for name in self.lines.columns if name != LINE}
        """The values of each column that is named by folders, as in `zip=02134`."""
        self._check_nothing_is_missed(not_data)

    def default_options(self) -> dict[str, str]:
        return {}

    def is_on(self, option: str) -> bool:
        """By the config or by default."""
        return self.options.get(option, "").lower() == "true"

    def reader(self, **changes: str) -> DataFrameReader:
        return self.spark.read.options(**self.options | changes).format(str(self.place.format))

    @cached_property
    def declared(self) -> list[str]:
        """The names in the config's schema."""
        return self.spark.createDataFrame([], self.place.schema).columns if self.place.schema else []

    def with_partitions_kept(self, schema: T.StructType) -> T.StructType:
        """`schema`, with text for a partition column whose folder names would not survive Spark's guess."""
        lossy = [
            (field.name,)
            for field in schema
            if field.name in self.partitions
            and field.name.lower() not in map(str.lower, self.declared)
            and not all(types.survives(value, field.dataType) for value in self.partitions[field.name])
        ]
        return types.with_text(schema, lossy)

    def as_text(self, path: str, **changes: str) -> DataFrame:
        options = {key: value for key, value in self.options.items() if key not in ("encoding", "wholetext")}
        return self.spark.read.options(**options | changes).schema(f"{LINE} string").format("text").load(path)

    def _folder_values(self, column: str) -> set[str]:
        return {value for file in self.files if (value := self.folder_value(file, column)) is not None}

    def folder_value(self, file: Location, column: str) -> str | None:
        pairs = (folder.split("=", 1) for folder in reversed(file.parent.path.split("/")) if "=" in folder)
        return next((unquote(value) for key, value in pairs if unquote(key).lower() == column.lower()), None)

    def _is_data(self, name: str) -> bool:
        """Whether a file that is not read looks like those that are."""
        return not self.files or _extension(name) in self._data_extensions

    def _check_nothing_is_missed(self, not_data: Sequence[Location]) -> None:
        self._data_extensions = _EXTENSIONS[str(self.place.format)] | {_extension(file.name) for file in self.files}
        if self.files == [self._root]:
            return
        if "recursivefilelookup" not in self.options:
            missed = [file for file in self._files_passed_over() if self._is_data(file.name)]
            pairs = zip(missed, self._resolver.resolve_files(missed), strict=True)
            if names := [file.shown for file, real in pairs if not any(own.contains(real) for own in not_data)]:
                raise ValueError(
                    f'Spark would pass over {listing(names, 3)} in the input "{self.place}". It reads subfolders '
                    "only where every file is in one that is named like day=5. Set input.options.recursiveFileLookup "
                    "to true to read every file, without columns from folder names, or to false to leave these out."
                )
        if self.path == literally(str(self._root)) and self._finds(self._root.child("_delta_log")):
            raise ValueError(f'The input "{self.place}" is a Delta table. Set input.format to delta.')
        if hidden := self._hidden_data():
            raise ValueError(
                f'Spark does not read {listing(hidden, 3)}, since the name starts with "_" or ".". Rename it or, if it '
                'is no data, set input.options.pathGlobFilter to "[!_.]*".'
            )

    def _finds(self, location: Location) -> bool:
        return spark_finds(self.spark, literally(str(location)), self.place.options)

    def _names_files(self) -> bool:
        """Whether the path is a pattern for the files themselves, such as `*.csv`."""
        name = self._root.name
        return bool(self.files) and all(fnmatch.fnmatchcase(file.name, name) for file in self.files)

    def _files_passed_over(self) -> list[Location]:
        # Spark lists a file that lies beside partition folders, and does not read it.
        read = {file for file in self.files if all(self.folder_value(file, name) for name in self.partitions)}
        if self._names_files() and not self._root.name.endswith("*"):
            return [file for file in self.files if file not in read]
        everything = map(Location.of_uri, self.as_text(self.path, recursivefilelookup="true").inputFiles())
        return sorted(set(everything) - read, key=str)

    def _hidden_data(self) -> list[str]:
        folders = {file.parent for file in self.files} or {self._root}
        extensions = self._data_extensions - {""}
        found: list[str] = []
        for folder in sorted(folders, key=str)[:_MOST_FOLDERS_SEARCHED]:
            if isinstance(reachable := self._resolver.resolve(str(folder)), Reachable):
                # "._" starts the files that macOS adds to an archive.
                names = [name for name in reachable.names() if is_hidden(name) and not name.startswith("._")]
                names = [name for name in names if _extension(name) in extensions]
                names = fnmatch.filter(names, self._root.name) if self._names_files() else names
                names = fnmatch.filter(names, self.options.get("pathglobfilter", "*"))
                found += (folder.child(name).shown for name in names)
            elif len(folders) == 1 and "pathglobfilter" not in self.options:
                pattern = f"{literally(str(folder))}/_*.{{{','.join(sorted(extensions))}}}"
                found += [pattern] if spark_finds(self.spark, pattern, self.place.options) else []
        return found
