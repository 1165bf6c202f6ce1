"""Parquet and ORC."""

from pyspark.sql import DataFrame

from sparkops.engine.workarounds import JVM_ERRORS
from sparkops.job.reading.files import FileInput


class ColumnarInput(FileInput):
    def read(self) -> DataFrame:
        if not self.files and not self.place.schema:
            raise ValueError(f'The input "{self.place}" is empty: it holds no file that Spark reads.')
        frame = self.reader().schema(self.place.schema).load(self.path) if self.place.schema else self._merged()
        schema = self.with_partitions_kept(frame.schema)
        return frame if schema == frame.schema else self.reader().schema(schema).load(self.path)

    def _merged(self) -> DataFrame:
        """By default Spark takes the columns of one file for those of all."""
        if "mergeschema" in self.options or len(self.files) == 1:
            return self.reader().load(self.path)
        try:
            frame = self.reader(mergeschema="true").load(self.path)
            _ = frame.schema  # Connect reads nothing before it is asked.
        except JVM_ERRORS as error:
            if "CANNOT_MERGE" not in str(error) and "Failed to merge" not in str(error):
                raise
            raise ValueError(
                f'The files of "{self.place}" give one column different types. Set input.schema to name the columns to '
                "read, or input.options.mergeSchema to false to read only the first file's."
            ) from None
        return frame
