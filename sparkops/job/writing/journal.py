"""Records and staged rows that are kept through Spark, beside an output whose files the job cannot change."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum
from typing import Any, Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkops.job.catalog import Table
from sparkops.job.locations import Location, Reachable, Resolver, literally
from sparkops.job.writing.write import RUN, Record, Write
from sparkops.ml.persistence import make_empty_folder


class State(IntEnum):
    WRITING = 0
    COMMITTING = 1
    """A table format is writing the rows, and its history tells whether it has finished."""
    STAGED = 2
    """The rows are whole in the journal."""
    SETTLED = 3


def _latest(records: Iterable[Record]) -> list[Record]:
    """A record is never changed, since Spark deletes before it writes. A later state is added to it."""
    return list({record.run: record for record in sorted(records, key=lambda record: record.state)}.values())


class Journal(ABC):
    """Each run has two entries, "record" and "rows"."""

    @abstractmethod
    def records(self) -> list[Record]: ...

    @abstractmethod
    def add(self, run: str, entry: str, frame: DataFrame) -> None: ...

    @abstractmethod
    def rows(self, run: str) -> DataFrame: ...

    @abstractmethod
    def delete(self, run: str, entry: str) -> None: ...

    @abstractmethod
    def shown(self, run: str) -> str: ...


class FolderJournal(Journal):
    def __init__(self, resolver: Resolver, output: Location) -> None:
        self._resolver, self._folder = resolver, output.parent.child(f"{output.name}.sparkops-new")
        self._credentials = {key: value for key, value in resolver.options.items() if key.startswith("fs.")}

    def place(self, run: str, entry: str) -> Location:
        return self._folder.child(entry).child(run.replace("_", "/"))

    def records(self) -> list[Record]:
        if not self._resolver.exists(folder := self._folder.child("record")):
            return []
        lines = self._read(folder, "text").collect()
        return _latest(Record.parse(line[0]) for line in lines)

    def add(self, run: str, entry: str, frame: DataFrame) -> None:
        writer = frame.write.options(**self._credentials).format("parquet" if entry == "rows" else "text")
        writer.mode("append").save(str(self.place(run, entry)))

    def rows(self, run: str) -> DataFrame:
        return self._read(self.place(run, "rows"), "parquet")

    def _read(self, place: Location, format: str) -> DataFrame:
        reader = self._resolver.spark.read.options(**self._credentials, recursiveFileLookup=True)
        return reader.format(format).load(literally(str(place)))

    def delete(self, run: str, entry: str) -> None:
        place = self.place(run, entry)
        if isinstance(place, Reachable):
            place.delete()
            for folder in (place.parent, place.parent.parent, self._folder):
                assert isinstance(folder, Reachable)
                folder.delete_if_empty()
        elif self._resolver.exists(place):
            # Spark can only empty a folder. Emptying the one that all tries share also removes what a killed one left.
            others = entry == "record" and any(each.run != run and each.run[:16] == run[:16] for each in self.records())
            make_empty_folder(self._resolver.spark, str(place if others else place.parent))

    def shown(self, run: str) -> str:
        return f'"{self.place(run, "record").shown}"'


class TableJournal(Journal):
    def __init__(self, table: Table) -> None:
        self._table = table

    def entry(self, run: str, entry: str) -> Table:
        return self._table.companion(f"{run}_{entry}")

    def records(self) -> list[Record]:
        entries = [found for role in self._table.companion_roles() if (found := re.fullmatch(f"({RUN})_(.+)", role))]
        records = [Record(found[1]) for found in entries]
        for run in (found[1] for found in entries if found[2] == "record"):
            lines = self._table.spark.table(str(self.entry(run, "record"))).collect()
            records += (Record.parse(line[0]) for line in lines)
        return _latest(records)

    def add(self, run: str, entry: str, frame: DataFrame) -> None:
        table = self.entry(run, entry)
        if table.in_session_catalog:
            frame.write.mode("append").saveAsTable(str(table))
        elif table.exists():
            frame.writeTo(str(table)).append()
        else:  # Another catalog may refuse to be told a format.
            frame.writeTo(str(table)).create()

    def rows(self, run: str) -> DataFrame:
        return self._table.spark.table(str(self.entry(run, "rows")))

    def delete(self, run: str, entry: str) -> None:
        self.entry(run, entry).drop()

    def shown(self, run: str) -> str:
        return f"the table {self.entry(run, 'record')}"


class JournaledWrite(Write):
    states: tuple[State, ...]
    """Those in which a record is this class's to finish."""

    def __init__(self, output: Any, record: Record) -> None:
        super().__init__(output, record)
        self.journal: Journal = output.journal
        self.shown = self.journal.shown(record.run)

    @classmethod
    def left_in(cls, output: Any) -> list[Self]:
        return [cls(output, record) for record in output.journal.records() if record.state in cls.states]

    def note(self, state: State) -> None:
        self.record = replace(self.record, state=state)
        line = self.output.spark.range(0, 1, 1, 1).select(F.lit(str(self.record)).alias("value"))
        self.journal.add(self.record.run, "record", line)

    def forget(self) -> None:
        if self.record.state:
            self.journal.delete(self.record.run, "record")
