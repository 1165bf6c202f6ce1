"""Undoing those of Spark's guesses at a type that lose something. Such a column stays text."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.plan.schema import Path

# A double keeps only 15 digits of an id.
LONG_NUMBER = r"^\s*-?([0-9]{16,}(\.0*)?|[0-9]{17,}\.[0-9]+)\s*$"
# A leading zero or plus sign marks a code. Java also reads "12d" as a number, and "12e999" as infinity.
CODE = r"^\s*[+-]?0[0-9]|^\s*\+|[dDfF]\s*$|[eE]\+?(3[1-9][0-9]|[4-9][0-9]{2}|[0-9]{4,})\s*$"
# Spark fills in what is missing, such as today's date for "12:30", and keeps six digits of a second.
NOT_A_WHOLE_TIME = r"^(?!\s*[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([ T]|\s*$))|\.[0-9]{6}0*[1-9]"


def is_time(dtype: T.DataType) -> bool:
    return dtype.typeName().startswith(("date", "time"))


def survives(folder_value: str, guess: T.DataType) -> bool:
    """Whether a partition's value, read as Spark's guess, is still the one in its folder's name."""
    if folder_value == "__HIVE_DEFAULT_PARTITION__":
        return True
    if isinstance(guess, T.NumericType):
        shortest = repr(float(folder_value)) if re.fullmatch(r"-?[0-9]+\.[0-9]+", folder_value) else None
        is_whole = re.fullmatch("0|-?[1-9][0-9]{0,14}" if guess == T.DoubleType() else "0|-?[1-9][0-9]*", folder_value)
        return bool(is_whole) or folder_value == shortest
    return not (is_time(guess) and re.search(NOT_A_WHOLE_TIME, folder_value))


def leaves(dtype: T.DataType, path: Path = ()) -> Iterator[tuple[Path, T.DataType]]:
    """The scalar types inside structs and arrays, with the names that lead to them."""
    if isinstance(dtype, T.StructType):
        for field in dtype:
            yield from leaves(field.dataType, (*path, field.name))
    elif isinstance(dtype, T.ArrayType):
        yield from leaves(dtype.elementType, path)
    else:
        yield path, dtype


def with_text(schema: T.StructType, paths: Collection[Path]) -> T.StructType:
    def of(dtype: T.DataType, path: Path) -> T.DataType:
        if isinstance(dtype, T.StructType):
            return struct(dtype, path)
        if isinstance(dtype, T.ArrayType):
            return T.ArrayType(of(dtype.elementType, path), dtype.containsNull)
        return T.StringType() if path in paths else dtype

    def struct(dtype: T.StructType, path: Path) -> T.StructType:
        return T.StructType(
            [T.StructField(f.name, of(f.dataType, (*path, f.name)), f.nullable, f.metadata) for f in dtype]
        )

    return struct(schema, ())


def _matches(cell: str, dtype: T.DataType, path: Path, pattern: str) -> str:
    if isinstance(dtype, T.ArrayType):
        return f"exists({cell}, {sql.function(lambda item: _matches(item, dtype.elementType, path, pattern))})"
    if isinstance(dtype, T.StructType):
        return _matches(f"{cell}.{sql.name(path[0])}", dtype[path[0]].dataType, path[1:], pattern)
    return f"{cell} rlike {sql.text(pattern)}"


def without_lossy_guesses(
    guessed: T.StructType, signs: Mapping[Path, str], load: Callable[[T.StructType], DataFrame]
) -> T.StructType:
    """`guessed`, with text wherever a value matches its pattern in `signs`. It takes one scan."""
    if not signs:
        return guessed
    tests = (_matches(sql.name(path[0]), guessed[path[0]].dataType, path[1:], sign) for path, sign in signs.items())
    lossy = load(with_text(guessed, signs)).agg(*(F.bool_or(F.expr(test)) for test in tests)).collect()[0]
    return with_text(guessed, {path for path, found in zip(signs, lossy, strict=True) if found})
