"""What `compare` returns."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sparkops.drift import report
from sparkops.drift.checks import Limits
from sparkops.drift.columns import Column, compared
from sparkops.drift.errors import DriftError
from sparkops.drift.figures import ColumnDrift, percent
from sparkops.plan.baseline import Distribution
from sparkops.plan.binding import Plan
from sparkops.plan.describe import text_table
from sparkops.stats.bins import Counts


class Drift:
    """How some rows differ from a model's baseline. It prints as a table, and shows as the report in a notebook.

    >>> from sparkops.ml import ExportedModel, Vocabulary, export
    >>> train = spark.sql("select explode(array('Rome', 'Rome', 'Oslo', 'Oslo')) as city")
    >>> export(Vocabulary(inputCol="city", outputCol="id").fit(train), "out/drifting", baseline=train)
    >>> drift = ExportedModel(path="out/drifting").compare(train.replace("Oslo", "OSLO"))
    >>> drift.rows[1]["column"], drift.rows[1]["unseen_rate"]
    ('id', 0.5)
    >>> drift.check(max_psi=None, max_unseen_rate=0.6)
    >>> drift.save_report("out/drift.html")
    """

    def __init__(
        self, plan: Plan, columns: Sequence[tuple[Column, Distribution]], counts: Sequence[Counts], rows: int
    ) -> None:
        self.row_count = rows
        """How many rows were compared."""
        self._baseline_rows = plan.baseline.rows if plan.baseline else 0
        self._known_names = [column.name for column, _ in compared(plan)]
        self._columns = [ColumnDrift.of(plan, *pair, own, rows) for pair, own in zip(columns, counts, strict=True)]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """For each column: column, psi, null_rate, baseline_null_rate, unseen_rate and baseline_unseen_rate."""
        return [{"column": column.name, **column.figures} for column in self._columns]

    def check(
        self,
        max_psi: float | None = Limits.max_psi,
        max_unseen_rate: float | None = Limits.max_unseen_rate,
        max_null_rate: float | None = Limits.max_null_rate,
        min_rows: int | None = Limits.min_rows,
        *,
        columns: Mapping[str, Mapping[str, float | None]] | None = None,
    ) -> None:
        """Raise `sparkops.DriftError` if a figure is past its limit. None turns a limit off.

        `columns` gives some columns limits of their own, as in `{"day": {"max_psi": None}}`.
        """
        limits = self._checked(Limits(max_psi, max_unseen_rate, max_null_rate, min_rows, columns or {}))
        if error := limits.error(self.row_count, self._columns, "columns={!r}".format):
            raise error

    def save_report(
        self,
        path: str | os.PathLike[str],
        *,
        max_psi: float | None = Limits.max_psi,
        max_unseen_rate: float | None = Limits.max_unseen_rate,
        max_null_rate: float | None = Limits.max_null_rate,
        min_rows: int | None = Limits.min_rows,
        columns: Mapping[str, Mapping[str, float | None]] | None = None,
    ) -> None:
        """Write one HTML file, in which the columns that fail `check` with the same limits are marked."""
        limits = self._checked(Limits(max_psi, max_unseen_rate, max_null_rate, min_rows, columns or {}))
        report.save(self._html(limits), os.fspath(path))

    def _checked(self, limits: Limits) -> Limits:
        limits.check_names(self._known_names)
        return limits

    def _html(self, limits: Limits) -> str:
        return report.fragment(self._columns, limits, self.row_count, self._baseline_rows)

    def _repr_html_(self) -> str:
        return self._html(Limits())

    def __repr__(self) -> str:
        def cells(column: ColumnDrift) -> list[str]:
            psi, *rates = column.figures.values()
            return [column.name, "" if psi is None else f"{psi:.3f}", *map(percent, rates)]

        header = ["column", "PSI", "null rate", "in baseline", "unseen rate", "in baseline"]
        return text_table([header, *(cells(column) for column, _ in Limits().judge(self._columns))], indent="")


def judge(drift: Drift, limits: Limits, report_path: str | None, spell: Callable[[Any], str]) -> DriftError | None:
    """`save_report` and `check` in one, for a caller that words the advice itself: see `Limits.error`."""
    if report_path:
        report.save(drift._html(limits), report_path)
    return limits.error(drift.row_count, drift._columns, spell)
