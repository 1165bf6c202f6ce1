"""The catalog's part in swapping a table's files.

The new rows are written through a staging table: a copy of the table's definition over the swap's `new` folder.
"""

import os
from dataclasses import dataclass

from sparkops.engine.workarounds import SessionCatalog
from sparkops.job.catalog import Table
from sparkops.job.locations import Location, Reachable
from sparkops.job.writing.output import Replaces
from sparkops.job.writing.swap import Listener, Swap


@dataclass
class TableSwap(Listener):
    table: Table
    definitions: SessionCatalog
    path: str
    """The table's folder, as the catalog spells it."""
    folder: Reachable
    managed: bool
    """For a table that does not exist yet."""

    def staging(self, swap: Swap) -> Table:
        return self.table.companion(swap.folder.name)

    def can_add_files(self) -> bool:
        """Whether new files are cheap to move into its folder, and are then seen."""
        if self.folder.is_in_object_store or not self.table.tracks_partitions():
            return not self.folder.is_in_object_store
        usual = {Location.parse(self.path).child(name).path for name in self.table.partition_folders()}
        return usual == {Location.parse(path).path for path in self.definitions.partition_locations(self.table.name)}

    def survives_redefining(self, swap: Swap) -> bool:
        """Dropping a managed table deletes its folder, with the new files if they are inside, or the link to it."""
        given = Location.parse(self.path)
        is_at_risk = self.folder.contains(swap.folder) or (given.scheme == "file" and os.path.islink(given.path))
        return not is_at_risk or self.table.details()["Type"] != "MANAGED"

    def cleared(self, swap: Swap) -> None:
        table, staging = self.table, self.staging(swap)
        # A partition may have a folder of its own elsewhere. Once dropped and added again, it has the usual one.
        if table.tracks_partitions():
            if swap.replaces is Replaces.ALL:
                table.drop_partitions(table.partition_folders())
            else:
                written = swap.partitions()
                table.drop_partitions(written if swap.replaces is Replaces.PARTITIONS else [])
                table.add_partitions(written, self.path)
        both_exist = swap.replaces is Replaces.ALL and table.exists() and staging.exists()
        if both_exist and not self.definitions.copy_columns(staging.name, table.name):
            kind = "managed" if table.details()["Type"] == "MANAGED" else "external"
            self.definitions.copy(staging.name, table.companion(kind).name, self.path, managed=False)
            _redefine(table, self.definitions, kind)

    def filled(self, swap: Swap) -> None:
        table, staging = self.table, self.staging(swap)
        is_new = not table.exists()
        if is_new and not staging.exists():  # The built-in catalog has forgotten both.
            return
        if is_new:
            self.definitions.copy(staging.name, table.name, self.path, managed=self.managed)
        if (is_new or swap.replaces is Replaces.ALL) and table.tracks_partitions():
            table.spark.catalog.recoverPartitions(str(table))
        table.spark.catalog.refreshTable(str(table))
        if "Statistics" in table.details():  # The planner trusts them.
            table.run(f"analyze table {table} compute statistics noscan")

    def ended(self, swap: Swap) -> None:
        self.staging(swap).drop()


def _redefine(table: Table, definitions: SessionCatalog, kind: str) -> None:
    """For a catalog that will not change a column's type. The definition waits in a table named for its kind."""
    waiting = table.companion(kind)
    table.drop()
    definitions.copy(waiting.name, table.name, definitions.location(waiting.name), managed=kind == "managed")
    waiting.drop()


def finish_redefining(table: Table, definitions: SessionCatalog) -> None:
    for kind in ("managed", "external"):
        if table.companion(kind).exists():
            table.companion(kind).drop() if table.exists() else _redefine(table, definitions, kind)
