"""A Column, as the input of an expression that is written as SQL text."""

from collections.abc import Callable, Sequence

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from sparkops.engine import sql_text as sql
from sparkops.ops.types import to_ddl

ColumnOrName = Column | str


class Operand:
    """A column, with the SQL for it when it has a plain name."""

    def __init__(self, column: Column, label: str, quoted: str | None = None) -> None:
        self.column, self.label, self.quoted = column, label, quoted

    @classmethod
    def of(cls, given: ColumnOrName) -> "Operand":
        if not isinstance(given, str):
            return cls(given, str(given).removeprefix("Column<'").removesuffix("'>")[:100])
        quoted = given if "`" in given else sql.name(*given.split("."))
        simple = "`" not in given and sql.parses_safely(given.split("."))
        return cls(F.col(given), given, quoted if simple else None)

    @property
    def type_name(self) -> Column:
        """A constant, so the optimizer keeps only one branch of a test on it. Any kind of text is `string`."""
        return F.regexp_replace(F.typeof(self.column), r"(string|(var)?char\(\d+\))( collate \w+)?", "string")

    def as_text(self) -> "Operand":
        text = over([self], lambda cells: sql.as_text(cells[0])) if self.quoted else _try_cast_to_text(self.column)
        return Operand(text, self.label, self.quoted and sql.as_text(self.quoted))

    def cast(self, dtype: pa.DataType) -> "Operand":
        """For a branch that must pass analysis whatever the type, and runs only when the cast is exact."""
        ddl = to_ddl(dtype)
        return Operand(self.column.cast(ddl), self.label, self.quoted and f"cast({self.quoted} as {ddl})")


def _try_cast_to_text(column: Column) -> Column:
    if hasattr(Column, "try_cast"):
        return column.try_cast("string")
    is_decimal = F.typeof(column).startswith("decimal")
    return F.when(is_decimal, over([Operand(column, "")], lambda cells: sql.as_text(cells[0]))).otherwise(
        column.cast("string")
    )


def over(operands: Sequence[Operand], body: Callable[[list[str]], str]) -> Column:
    """An expression written as SQL text, over Columns."""
    if all(operand.quoted for operand in operands):
        return F.expr(body([operand.quoted or "" for operand in operands]))
    struct = F.struct(*(operand.column.alias(f"c{at}") for at, operand in enumerate(operands)))
    function = sql.function(lambda row: body([f"{row}.c{at}" for at in range(len(operands))]))
    return F.call_function("transform", F.array(struct), F.expr(function))[0]
