"""Finding the values that a type would change. A guessed type then gives way to text, and a declared one is refused."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar, cast

from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.plan.schema import Path

# A double keeps only 15 digits of an id.
LONG_NUMBER = r"^\s*-?([0-9]{16,}(\.0*)?|[0-9]{17,}\.[0-9]+)\s*$"
# A leading zero or plus sign marks a code.
CODE = r"^\s*[+-]?0[0-9]|^\s*\+"
_NANOSECONDS = r"\.[0-9]{6}0*[1-9]"
# Spark fills in what is missing, such as today's date for "12:30", and keeps six digits of a second.
NOT_A_WHOLE_TIME = rf"^(?!\s*[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}}([ T]|\s*$))|{_NANOSECONDS}"
_NOT_JUST_A_DATE = r"^(?!\s*[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([ T][0:.]*Z?)?\s*$)"

_Type = TypeVar("_Type", bound=T.DataType)
Test = Callable[[str, T.DataType], str | None]
"""SQL that tests a cell's text, if this type needs a test."""


def matches(cell: str, pattern: str) -> str:
    return f"{cell} rlike {sql.text(pattern)}"


def both(quick: str, slow: str) -> str:
    """As `and`, whose second test Spark would work out for every row if a part of it occurs twice."""
    return f"if({quick}, {slow}, false)"


def is_changed(cell: str, dtype: T.DataType, options: Mapping[str, str]) -> str | None:
    """Whether Spark's parser accepts the text, and gives another value than it says."""
    value = f"try_cast({cell} as {dtype.simpleString()})"
    if isinstance(dtype, T.FloatType | T.DoubleType):
        # Java reads "1e999" as infinity, "1e-999" as zero, and "70F" as a number.
        is_lost = f"abs({value}) = double('inf') or ({value} = 0 and {matches(cell, '^[^eE]*[1-9]')})"
        return both(matches(cell, "[0-9]"), f"{is_lost} or ({value} is not null and {matches(cell, '[dDfF] *$')})")
    if isinstance(dtype, T.DecimalType):
        return _is_changed_as_decimal(cell, dtype, options.get("locale"))
    if isinstance(dtype, T.ByteType):  # JSON's parser makes -56 of 200.
        return f"try_cast({cell} as int) between 128 and 255"
    if isinstance(dtype, T.DateType) and "dateformat" not in options:  # JSON's parser takes "20260102" for days.
        return both(matches(cell, _NOT_JUST_A_DATE), f"{value} is not null or {matches(cell, '^[0-9]+$')}")
    if isinstance(dtype, T.TimestampType | T.TimestampNTZType):
        if any(key.startswith("timestamp") for key in options):
            return matches(cell, _NANOSECONDS)
        return both(matches(cell, NOT_A_WHOLE_TIME), f"{value} is not null")
    return None


def _is_changed_as_decimal(cell: str, dtype: T.DecimalType, locale: str | None) -> str:
    """Spark rounds to the scale, and drops the marks between thousands wherever they stand."""
    if locale:
        half = f"from_csv('1,5', 'x decimal(3,1)', map('sep', ';', 'locale', {sql.text(locale)})).x"
        cell = f"if({half} = 1.5, translate({cell}, ',.', '.,'), {cell})"
    number = f"replace({cell}, ',', '')"
    # With no locale, "1,250" may be either number.
    whole = "[0-9]{1,3}(,[0-9]{2,3})*,[0-9]{3}|[0-9]*" if locale else "[0-9]*"
    is_plain = matches(cell, rf"^\s*[+-]?({whole})(\.[0-9]{{0,{dtype.scale}}}0*)?\s*$")
    kept = f"try_cast({number} as {dtype.simpleString()})"
    is_exact_power = f"{matches(cell, '[eE]')} and double(string({kept})) <=> try_cast({cell} as double)"
    return f"{kept} is not null and not ({is_plain} or {is_exact_power})"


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
    """The scalar types inside structs, arrays and maps, with the names that lead to them."""
    if isinstance(dtype, T.StructType):
        for field in dtype:
            yield from leaves(field.dataType, (*path, field.name))
    elif isinstance(dtype, T.ArrayType | T.MapType):
        yield from leaves(dtype.elementType if isinstance(dtype, T.ArrayType) else dtype.valueType, path)
    else:
        yield path, dtype


def with_text(dtype: _Type, paths: Collection[Path], path: Path = ()) -> _Type:
    result: T.DataType = T.StringType() if path in paths else dtype
    if isinstance(dtype, T.StructType):
        result = T.StructType([T.StructField(f.name, with_text(f.dataType, paths, (*path, f.name))) for f in dtype])
    elif isinstance(dtype, T.ArrayType):
        result = T.ArrayType(with_text(dtype.elementType, paths, path))
    elif isinstance(dtype, T.MapType):
        result = T.MapType(dtype.keyType, with_text(dtype.valueType, paths, path))
    return cast(_Type, result)


def anywhere_in(cell: str, dtype: T.DataType, path: Path, test: Test) -> str:
    """Whether the test holds for any of the scalars that `path` leads to."""
    if isinstance(dtype, T.MapType):
        return anywhere_in(f"map_values({cell})", T.ArrayType(dtype.valueType), path, test)
    if isinstance(dtype, T.ArrayType):
        return f"exists({cell}, {sql.function(lambda item: anywhere_in(item, dtype.elementType, path, test))})"
    if isinstance(dtype, T.StructType):
        return anywhere_in(f"{cell}.{sql.name(path[0])}", dtype[path[0]].dataType, path[1:], test)
    return test(cell, dtype) or "false"
