"""What every input does, and the one that needs no checks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame

from sparkops.job.config import Place
from sparkops.job.locations import Location, Resolver


class Input(ABC):
    files: Sequence[Location]

    @abstractmethod
    def read(self) -> DataFrame:
        """Raises where Spark would misread the input."""

    def rows_to_skip(self) -> dict[str, Column]:
        """Tests for rows that are not data, by the words that end "Skipped 3 rows ...". None of them gives null."""
        return {}

    def explain(self, error: Exception) -> str | None:
        """A better message for a failure, where only the input can tell its place or cause."""
        return None


class TableInput(Input):
    """A catalog or a transaction log knows its files and their types."""

    def __init__(self, place: Place, resolver: Resolver) -> None:
        reader = resolver.spark.read.options(**place.options)
        reader = reader.format(place.format) if place.format else reader
        if place.table:
            self._frame = reader.table(place.table)
        else:
            self._frame = (reader.schema(place.schema) if place.schema else reader).load(place.path)
        self.files = [Location.of_uri(uri) for uri in self._frame.inputFiles()]

    def read(self) -> DataFrame:
        return self._frame
