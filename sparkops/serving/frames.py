"""Running a plan on an Arrow table or a pandas frame."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays import allowance
from sparkops.plan.kernels import Columns, Kernels
from sparkops.plan.schema import MissingColumn, Path
from sparkops.serving import tables
from sparkops.serving.inputs import Inputs, about

_BATCH_ROWS = 2**17


def _batches(columns: Columns) -> Iterator[Columns]:
    if len(columns[0]) <= _BATCH_ROWS:
        return iter([columns] if len(columns[0]) else [])
    return ([column[at : at + _BATCH_ROWS] for column in columns] for at in range(0, len(columns[0]), _BATCH_ROWS))


class FrameRunner:
    def __init__(self, inputs: Inputs, optional: Collection[Path]) -> None:
        self.inputs, self._plan, self._outputs = inputs, inputs.plan, inputs.plan.outputs
        self._may_lack = set(self._plan.inputs if inputs.options.missing == "null" else optional)

    def read(self, table: Any, nan_is_null: bool | None) -> dict[int, pa.Array]:
        """The inputs by slot."""
        specs, reader = self._plan.specs, tables.ColumnReader(table)
        columns = {slot: pa.nulls(len(table), specs[slot].type) for slot in self._plan.absent.values()}
        for path, slot in self._plan.inputs.items():
            with about(path):
                try:
                    given, marks_gaps_with_nan = reader.read(path, specs[slot].type, path in self._may_lack)
                except MissingColumn:
                    if path not in self._may_lack:
                        raise
                    given, marks_gaps_with_nan = pa.nulls(len(table)), False
                is_null = marks_gaps_with_nan if nan_is_null is None else nan_is_null
                columns[slot] = self.inputs.conformed(given, slot, is_null)
        return columns

    def run(self, table: Any, nan_is_null: bool | None, wanted: Sequence[int] | None = None) -> Iterator[Columns]:
        """The wanted slots, or the outputs, batch by batch."""
        nodes = self._plan.nodes if wanted is None else self._plan.only_for(wanted).nodes
        given = self.read(table, nan_is_null)
        kernels = Kernels(nodes, list(given), list(self._outputs.values()) if wanted is None else wanted)
        return kernels.run(_batches(list(given.values())) if given else ())

    def outputs(self, table: Any, nan_is_null: bool | None) -> dict[str, pa.ChunkedArray]:
        before = allowance.left.set(limits.TABLE_GROWTH)
        try:
            parts = list(self.run(table, nan_is_null))
        finally:
            allowance.left.reset(before)
        return {
            name: pa.chunked_array([part[at] for part in parts], self._plan.specs[slot].type)
            for at, (name, slot) in enumerate(self._outputs.items())
        }
