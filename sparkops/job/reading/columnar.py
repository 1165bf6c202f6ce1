"""Parquet and ORC."""

import bisect
import contextlib
from collections.abc import Sequence

import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkops.engine.workarounds import JVM_ERRORS
from sparkops.job.locations import Location
from sparkops.job.reading.files import FileInput, with_file
from sparkops.ops.errors import listing
from sparkops.plan.storage import Folder


class ColumnarInput(FileInput):
    def default_options(self) -> dict[str, str]:
        return {"mergeschema": "true"}  # Otherwise Spark takes the columns of one file for those of all.

    def read(self) -> DataFrame:
        if not self.files and not self.declared:
            raise ValueError(f'The input "{self.place}" is empty: it holds no file that Spark reads.')
        if not self.declared:
            own = self._merged()
        else:  # It is the way to read files whose own columns Spark cannot take.
            named = T.StructType(list(self.folder_columns.values()))
            own = named and (self._columns_of(self.files) or named)
        if shared := T.StructType([field for field in own if field.name.lower() in self.folder_columns]):
            self.require_folders_to_agree(with_file(self.load_own(shared)), shared.names)
        return self.load(self.declared or self.without_folders(own))

    def _merged(self) -> T.StructType:
        try:
            return self.load_own().schema
        except JVM_ERRORS as error:
            is_nanos = "TIMESTAMP(NANOS" in str(error)
            if not (is_nanos or "CANNOT_MERGE" in str(error) or "Failed to merge" in str(error)):
                raise
        # Spark's error names neither the file nor the column.
        ends = range(1, len(self.files))
        at = bisect.bisect(ends, False, key=lambda end: self._columns_of(self.files[:end]) is None)
        file, columns = self.files[at], self._columns_of([self.files[at]])
        if columns is None:
            raise ValueError(
                f"{file.shown}: Spark cannot read the times in nanoseconds of {_nanosecond_columns(file)}. Name the "
                "columns to read in input.schema. Leave such a column out, or give it as bigint for its nanoseconds."
            )
        before = {field.name.lower(): field.dataType for field in self._columns_of(self.files[:at]) or ()}
        changes = (
            f'"{field.name}" is {field.dataType.simpleString()} here, and {usual.simpleString()} in the files before'
            for field in columns
            if (usual := before.get(field.name.lower(), field.dataType)) != field.dataType
        )
        raise ValueError(
            f"{file.shown}: the column {'; '.join(changes)}. Give it one type: for each kind of file, run a job with "
            "input.options.pathGlobFilter, a cast stage and output.mode append, and then read that output. For ORC, "
            "and on Spark 4 for Parquet, it is enough to name every column in input.schema, with the wider number."
        )

    def _columns_of(self, files: Sequence[Location]) -> T.StructType | None:
        """None if Spark cannot read them together."""
        with contextlib.suppress(*JVM_ERRORS):
            return self.load_own(files=files).schema
        return None


def _nanosecond_columns(file: Location) -> str:
    with contextlib.suppress(OSError, ValueError):  # The file may be within Spark's reach alone.
        folder = Folder.at(file.parent.shown)
        schema = pq.read_schema(folder.child(file.name), filesystem=folder.filesystem)
        return "the column " + listing(field.name for field in schema if "timestamp[ns" in str(field.type))
    return "a column"
