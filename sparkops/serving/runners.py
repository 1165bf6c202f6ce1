"""Choosing the form of a plan that suits a call: rows to score lack the optional inputs that rows to train on have."""

import functools
from typing import Any

from sparkops.ops import limits
from sparkops.ops.arrays import allowance
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Path
from sparkops.serving import tables
from sparkops.serving.frames import FrameRunner
from sparkops.serving.inputs import Inputs, LoadOptions, about
from sparkops.serving.objects import ABSENT, as_row, find
from sparkops.serving.rows import RowRunner

_MOST_FORMS = 32


class Runners:
    def __init__(self, plan: Plan, options: LoadOptions) -> None:
        self._plan, self._options, self._optional = plan, options, tuple(plan.optional_inputs())
        self._required_names = {path[0] for path in plan.inputs} - {path[0] for path in self._optional}
        self._without = functools.lru_cache(_MOST_FORMS)(self._made_without)
        self._without(())
        self._to_score = self._without(self._optional)[0]

    def _made_without(self, absent: tuple[Path, ...]) -> tuple[RowRunner, FrameRunner]:
        inputs = Inputs(self._plan.without(absent) if absent else self._plan, self._options)
        return RowRunner(inputs), FrameRunner(inputs, self._optional)

    def for_table(self, table: Any) -> FrameRunner:
        """A list of dicts has a column if any of its rows has."""
        types = {path: self._plan.specs[self._plan.inputs[path]].type for path in self._optional}
        return self._without(tuple(path for path, dtype in types.items() if not tables.holds(table, path, dtype)))[1]

    def _for_row(self, row: dict[str, Any]) -> RowRunner:
        if self._required_names.issuperset(row):
            return self._to_score
        return self._without(tuple(path for path in self._optional if _lacks(row, path)))[0]

    def run_row(self, row: Any, nan_is_null: bool) -> dict[str, Any]:
        row = row if type(row) is dict else dict(as_row(row))
        before = allowance.left.set(limits.ROW_GROWTH)
        try:
            return (self._for_row(row) if self._optional else self._to_score).run(row, nan_is_null)
        finally:
            allowance.left.reset(before)

    def run_rows(self, rows: list[Any], nan_is_null: bool, *, overwrite: bool = False) -> list[dict[str, Any]]:
        """`overwrite` lets a row hold an output's name, for a caller that returns none of the row's own values."""
        results: list[dict[str, Any]] = []
        before = allowance.left.set(limits.ROW_GROWTH)
        try:
            for given in rows:
                row = given if type(given) is dict else dict(as_row(given))
                runner = self._for_row(row) if self._optional else self._to_score
                results.append(runner.run(row, nan_is_null, overwrite))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{error} It is in row {len(results)}.") from None
        finally:
            allowance.left.reset(before)
        return results


def _lacks(row: dict[str, Any], path: Path) -> bool:
    with about(path):
        return find(row, path) is ABSENT
