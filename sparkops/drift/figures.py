"""One column's figures: today's counts beside the baseline's."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.drift.columns import Column
from sparkops.ops.arrays.buffers import Flat
from sparkops.ops.types import element
from sparkops.plan.baseline import Bins, Distribution
from sparkops.plan.binding import Plan
from sparkops.stats.bins import Counts

_LEAST_SHARE = 1e-4
_MOST_LETTERS = 60


def quoted(value: Any) -> str:
    """So that a stray space or line break shows."""
    if not isinstance(value, str):
        return str(value)
    return json.dumps(value[:_MOST_LETTERS] + "..." * (len(value) > _MOST_LETTERS), ensure_ascii=False)


def percent(share: float | None) -> str:
    return "" if share is None else "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _ranges(boundaries: Sequence[Any], dtype: pa.DataType) -> list[str]:
    is_whole = pa.types.is_integer(dtype) or dtype == pa.date32()

    def text(number: Any) -> str:
        if pa.types.is_temporal(dtype):
            return str(np.datetime64(min(number, 2**63 - 1), "D" if is_whole else "us")).partition(".")[0]
        return str(number) if is_whole else f"{number:.6g}"

    def between(low: Any, high: Any) -> str:
        last = text(high - 1 if is_whole else high)
        return last if text(low) == last else f"{text(low)} to {last}"

    if not boundaries:
        return ["any value"]
    inner = itertools.starmap(between, itertools.pairwise(boundaries))
    return [f"below {text(boundaries[0])}", *inner, f"above {text(boundaries[-1] - is_whole)}"]


def bin_names(plan: Plan, column: Column, bins: Bins) -> list[str]:
    spec, boundaries = plan.specs[column.slot], bins.boundaries or ()
    if bins.values is not None:
        return [*map(quoted, bins.values), "other values", "null"]
    if not column.maker:
        return [*_ranges(boundaries, element(spec.type)), "null"]
    first, names = column.maker.step.op.first_label_id, []
    labels = None if first is None else column.maker.step.op.labels_as(plan.sources(column.maker)[0].type)
    for low, high in itertools.pairwise([0, *boundaries, spec.ids or 0]):
        if labels is None or (high - low > 1 and not first):
            names.append(f"id {low}" if high - low == 1 else f"ids {low} to {high - 1}")
        elif low < (first or 0) or not len(labels):
            names.append("unseen")
        else:
            names.append(quoted(labels[int(low) - (first or 0)].as_py()) if high - low == 1 else "other labels")
    return [*names, "null"]


def _shares(counts: Sequence[int]) -> Flat:
    return np.asarray(counts, np.float64) / max(sum(counts), 1)


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    bins: Sequence[str]
    """Their names. Where there is a bin for unseen values, it is the first."""
    baseline: Sequence[int]
    today: Counts
    has_unseen: bool
    has_rows: bool

    @classmethod
    def of(cls, plan: Plan, column: Column, baseline: Distribution, today: Counts, rows: int) -> "ColumnDrift":
        names = bin_names(plan, column, baseline.bins)
        return cls(column.name, names, baseline.counts, today, bool(column.first_label_id), bool(rows))

    @cached_property
    def shares(self) -> list[tuple[str, float, float]]:
        """Each bin, with its share in the baseline and today."""
        return list(zip(self.bins, _shares(self.baseline).tolist(), _shares(self.today.by_bin).tolist(), strict=True))

    @cached_property
    def figures(self) -> dict[str, float | None]:
        p, q = (np.maximum(_shares(counts), _LEAST_SHARE) for counts in (self.today.by_bin, self.baseline))
        today, baseline = self.today.by_bin, self.baseline

        def rate(part: int, whole: Sequence[int]) -> float | None:
            return part / sum(whole) if any(whole) else None

        return {
            # Summed exactly, or the order of the bins would decide which of two tied columns is listed as worse.
            "psi": math.fsum((p - q) * np.log(p / q)) if self.has_rows else None,
            "null_rate": rate(today[-1], today),
            "baseline_null_rate": rate(baseline[-1], baseline),
            "unseen_rate": rate(today[0], today[:-1]) if self.has_unseen else None,
            "baseline_unseen_rate": rate(baseline[0], baseline[:-1]) if self.has_unseen else None,
        }

    def moved_most(self, most: int) -> list[tuple[str, float, float]]:
        moved = sorted(self.shares, key=lambda each: -abs(each[2] - each[1]))
        return [each for each in moved[:most] if each[1] != each[2]]
