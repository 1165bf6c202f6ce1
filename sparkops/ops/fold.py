"""Fold."""

import datetime
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import missing, raw, wrap
from sparkops.ops.base import OfTimestamps, OfTrainingColumns, Op, RowFunction
from sparkops.ops.cross import Cross
from sparkops.ops.errors import ColumnError, checked_int, shown
from sparkops.ops.expression.scalars import micros
from sparkops.ops.types import Spec, is_number, rank, require, to_ddl, without_timestamps


def require_label(dtype: pa.DataType) -> None:
    if not (is_number(dtype) or dtype == pa.bool_()):
        raise ColumnError(f"is {to_ddl(dtype)}, but a label is a number or a boolean. LabelEncode or Cast it.")


def _as_key(cell: Any) -> Any:
    return micros(cell) if isinstance(cell, datetime.datetime) else cell


@dataclass(frozen=True)
class Fold(OfTrainingColumns, OfTimestamps):
    """Reads a label, and then the keys that identify its row. A row with a null or NaN label gives null.

    Any other gives the Cross of its keys, or 0 if one of them is null. A timestamp counts as its microseconds.
    """

    num_folds: int

    def __post_init__(self) -> None:
        self._store(num_folds=checked_int("numFolds", self.num_folds, 2, limits.FOLDS))

    def without(self, position: int, column: str) -> Op:
        return NoFold(column if position else None)

    def about_input(self, position: int) -> str:
        return " Rows to train on need their label and their foldCols."

    def output(self, *sources: Spec) -> Spec:
        label, *keys = sources
        require_label(label.type)
        for key in keys:
            require(key.type, not rank(key.type), "one value for each row", "Name other columns in foldCols.")
        return Spec(pa.int32())

    def apply(self, *columns: pa.Array) -> pa.Array:
        label, *keys = columns
        folds = Cross(self.num_folds).apply(*(key.cast(without_timestamps(key.type)) for key in keys))
        return wrap(raw(folds.fill_null(0)), missing(label))

    def on_row(self, *sources: Spec) -> RowFunction:
        cross = Cross(self.num_folds).on_row(*(Spec(without_timestamps(key.type)) for key in sources[1:]))
        return lambda label, *keys: None if label is None or label != label else cross(*map(_as_key, keys)) or 0


@dataclass(frozen=True)
class NoFold(Op, abstract=True):
    """What becomes of a Fold when a column is absent. That follows from the rows, so no model file names it."""

    absent_key: str | None
    """Without it no row may have a label. None if it is the label that is absent."""

    @property
    def complaint(self) -> str:
        return (
            f"holds a label, but the column {shown(self.absent_key)} is absent, so the row's fold is unknown. "
            "Give that column too, or leave the label out to score the row."
        )

    def output(self, *sources: Spec) -> Spec:
        return Spec(pa.int32())

    def apply(self, *columns: pa.Array) -> pa.Array:
        (label,) = columns
        if self.absent_key and not missing(label).all():
            raise ColumnError(self.complaint)
        return pa.nulls(len(label), pa.int32())

    def on_row(self, *sources: Spec) -> RowFunction:
        def no_fold(label: Any) -> None:
            if self.absent_key and label is not None and label == label:
                raise ColumnError(self.complaint)

        return no_fold
