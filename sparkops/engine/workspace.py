"""A DataFrame with scratch columns."""

import itertools
from collections.abc import Iterable, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql
from sparkops.ops.types import is_vector
from sparkops.plan.schema import Path

_numbers = itertools.count()


class Workspace:
    """Adds columns beside the user's and drops them at the end, so that the user's own are never rewritten."""

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        self.fields: list[T.StructField] = list(frame.schema.fields)
        """The user's columns, which stay first in `frame`."""
        self.scratch: list[str] = []

    def holds_udt(self) -> bool:
        return '"type":"udt"' in self.frame.schema.json()

    def new_names(self, count: int) -> list[str]:
        names = [f"__sparkops_{next(_numbers)}" for _ in range(count)]
        self.scratch += names
        return names

    def add_sql(self, expressions: Sequence[str]) -> list[str]:
        names = self.new_names(len(expressions))
        if names:
            self.frame = self.frame.selectExpr("*", *map("{} as {}".format, expressions, names))
        return names

    def add(self, columns: Sequence[Column]) -> list[str]:
        names = self.new_names(len(columns))
        if names:
            self.frame = self.frame.select(
                "*", *(column.alias(name) for column, name in zip(columns, names, strict=True))
            )
        return names

    def read(self, columns: Iterable[tuple[Path, pa.DataType]]) -> list[str]:
        """SQL for each of the user's columns, with Vectors unwrapped."""
        references, awkward = [], {}
        for at, (path, dtype) in enumerate(columns):
            references.append(quoted := sql.name(*path))
            if is_vector(dtype) or not sql.parses_safely(quoted):
                awkward[at] = F.unwrap_udt(F.col(quoted)) if is_vector(dtype) else F.col(quoted)
        for at, name in zip(awkward, self.add(list(awkward.values())), strict=True):
            references[at] = name
        return references

    def finish(self, outputs: dict[str, Column] | None = None) -> DataFrame:
        frame = self.frame.withColumns(outputs) if outputs else self.frame
        return frame.drop(*self.scratch) if self.scratch else frame
