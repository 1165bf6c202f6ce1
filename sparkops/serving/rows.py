"""Running a plan on one row of Python values."""

import operator
from collections.abc import Mapping
from typing import Any

from sparkops.ops.errors import ColumnError
from sparkops.plan.schema import Path
from sparkops.serving.cell_readers import UNUSUAL, reader_for
from sparkops.serving.inputs import MODEL, Inputs, about
from sparkops.serving.objects import ABSENT, find, from_python, spelt_in


class RowRunner:
    """All that can be decided before a row comes is decided here. A call changes nothing, so threads can share one."""

    def __init__(self, inputs: Inputs) -> None:
        plan, self._inputs = inputs.plan, inputs
        self._plan, self._outputs = plan, list(plan.outputs.items())
        self._known_names = {path[0] for path in plan.inputs}
        self._replacing = list(filter(plan.is_given, plan.outputs))
        self._readers = [
            [
                (
                    ABSENT if path[1:] else path[0],
                    reader_for(
                        plan.specs[slot],
                        numbers_as_text=slot in inputs.only_parsed,
                        nan_is_null=nan_is_null,
                        zone=inputs.options.time_zone,
                    ),
                    slot,
                    path,
                )
                for path, slot in plan.inputs.items()
            ]
            for nan_is_null in (False, True)
        ]
        self._steps = [
            (n.step.op.on_row(*plan.sources(n)), n.args[0], n.args[1:] and operator.itemgetter(*n.args), n.slot)
            for n in plan.nodes
        ]

    def run(self, row: dict[Any, Any], nan_is_null: bool, overwrite: bool = False) -> dict[str, Any]:
        """`overwrite` lets the row hold an output's name."""
        if not self._known_names.issuperset(row) and not overwrite:
            self._inputs.check_free([name for name in row if name not in self._known_names])
        values: list[Any] = [None] * len(self._plan.specs)
        for name, read, slot, path in self._readers[bool(nan_is_null)]:
            try:
                values[slot] = read(row[name] if name in row else self._find(row, path))
            except UNUSUAL:
                values[slot] = self._read_by_arrow(self._find(row, path), path, slot, nan_is_null)
        try:
            for function, first, all_of, slot in self._steps:
                values[slot] = function(*all_of(values)) if all_of else function(values[first])
        except ColumnError as error:
            step = next(node.step for node in self._plan.nodes if node.slot == slot)
            raise error.about(step.stage, step.shown_inputs) from None
        result = row.copy()
        for name in self._replacing:
            if name not in row and find(row, (name,)) is not ABSENT:  # The column that it replaces is spelt otherwise.
                old = spelt_in(list(result), name)
                result = {name if key == old else key: value for key, value in result.items()}
        for name, slot in self._outputs:
            result[name] = values[slot]
        return result

    def _find(self, row: Mapping[str, Any], path: Path) -> Any:
        try:
            cell = find(row, path, is_required=self._inputs.options.missing == "error")
        except ColumnError as error:
            raise error.about(MODEL, [".".join(path)]) from None
        return None if cell is ABSENT else cell

    def _read_by_arrow(self, cell: Any, path: Path, slot: int, nan_is_null: bool) -> Any:
        with about(path):
            column = from_python([cell], self._plan.specs[slot].type)
            return self._inputs.conformed(column, slot, nan_is_null)[0].as_py()
