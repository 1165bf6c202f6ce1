"""Swapping the files of a table in Spark's or Hive's catalog, and keeping its definition in step.

The new rows are written through a staging table: a copy of the table's definition over the swap's `new` folder.
"""

import os
from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame

from sparkops.job.catalog import Table
from sparkops.job.config import OVERWRITE_MODE
from sparkops.job.locations import Location
from sparkops.job.writing import columns
from sparkops.job.writing.output import Replaces
from sparkops.job.writing.swap import Swap
from sparkops.job.writing.tables import TableOutput
from sparkops.job.writing.write import Record


def has_usual_folders(output: TableOutput) -> bool:
    """Whether each partition is inside the table's folder. A catalog lets one be anywhere."""
    table, definitions = output.table, output.table.definitions
    if not (definitions and table.tracks_partitions()):
        return True
    usual = {Location.parse(output.path).child(name).path for name in table.partition_folders()}
    return usual == {Location.parse(path).path for path in definitions.partition_locations(table.name)}


class TableSwap(Swap):
    output: TableOutput

    def __init__(self, output: Any, record: Record) -> None:
        super().__init__(output, record)
        self.table, self.definitions = output.table, output.table.definitions
        self.staging = self.table.companion(f"new_{record.run}")

    def write_new(self, frame: DataFrame) -> None:
        output = self.output
        if not output.details:
            writer = output.writer(frame, "error", without=[OVERWRITE_MODE, "path"])
            writer.option("path", str(self.new)).saveAsTable(str(self.staging))
            return
        schema = old = output.schema
        if self.record.replaces == Replaces.ALL:
            schema = columns.schema_after_overwrite(old, frame.schema, output.partition_columns)
        rows = output.conformed(frame, schema)
        # Dropping a managed table deletes its folder, with the new files if they are inside, or the link to it.
        is_at_risk = self.target.contains(self.folder) or os.path.islink(output.path.removeprefix("file:"))
        if schema.simpleString() != old.simpleString() and is_at_risk and output.details["Type"] == "MANAGED":
            raise ValueError(
                f"The job cannot safely change the columns of {output.place}, whose folder is a link or a mount "
                "point. Write to another table."
            )
        self.new.make_folder()
        changed = None if schema == old else columns.as_declared(schema)
        self.definitions.copy(self.table.name, self.staging.name, str(self.new), managed=False, schema=changed)
        rows.write.insertInto(str(self.staging))

    def _restorer(self) -> Callable[[], None]:
        """Gives the catalog back what it has now, once the new files are out again."""
        table = self.table
        if not table.exists():
            return table.drop
        tracks, old_columns = table.tracks_partitions(), self.definitions.columns(table.name)
        before = set(table.partition_folders() if tracks else ())

        def restore() -> None:
            now = set(table.partition_folders() if tracks else ())
            table.drop_partitions(sorted(now - before))
            if not self.definitions.set_columns(table.name, old_columns):
                raise OSError(f"The catalog refuses to give {table} its old columns.")
            table.add_partitions(sorted(before - now), self.output.path)
            table.spark.catalog.refreshTable(str(table))

        return restore

    def cleared(self) -> None:
        table, replaces = self.table, self.record.replaces
        # Dropping a partition or a managed table deletes its folder, which must hold nothing else by then.
        self.is_final |= not (has_usual_folders(self.output) if table.exists() else replaces == Replaces.ALL)
        self.undoing.append(self._restorer())
        # A partition may have a folder of its own elsewhere. Once dropped and added again, it has the usual one.
        if table.tracks_partitions():
            if replaces == Replaces.ALL:
                table.drop_partitions(table.partition_folders())
            else:
                written = self.partitions()
                table.drop_partitions(written if replaces == Replaces.PARTITIONS else [])
                table.add_partitions(written, self.output.path)
        both_exist = replaces == Replaces.ALL and table.exists() and self.staging.exists()
        if both_exist and not self.definitions.set_columns(table.name, self.definitions.columns(self.staging.name)):
            self.is_final = True
            kind = "managed" if table.details()["Type"] == "MANAGED" else "external"
            self.definitions.copy(self.staging.name, table.companion(kind).name, self.output.path, managed=False)
            table.drop()
            finish_redefining(table)

    def filled(self) -> None:
        table, is_new = self.table, not self.table.exists()
        if is_new and not self.staging.exists():  # The built-in catalog has forgotten both.
            return
        if is_new:
            is_managed = "path" not in self.output.place.options
            self.definitions.copy(self.staging.name, table.name, self.output.path, managed=is_managed)
        is_unlisted = self.record.replaces == Replaces.ALL or is_new
        if table.tracks_partitions() and (is_unlisted or not table.partition_folders()):
            table.spark.catalog.recoverPartitions(str(table))
        table.spark.catalog.refreshTable(str(table))
        if "Statistics" in table.details():  # The planner trusts them.
            table.run(f"analyze table {table} compute statistics noscan")

    def discard(self) -> None:
        self.staging.drop()
        super().discard()


def finish_redefining(table: Table) -> None:
    """For a catalog that will not change a column's type. The new definition waits in a table named for its kind."""
    if definitions := table.definitions:
        for kind in ("managed", "external"):
            if (waiting := table.companion(kind)).exists():
                if not table.exists():
                    location = definitions.location(waiting.name)
                    definitions.copy(waiting.name, table.name, location, managed=kind == "managed")
                waiting.drop()
