"""Cast."""

import math
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import Flat, doubles, first_where, missing, nulls, raw, truth, wrap
from sparkops.ops.arrays.text import BLANKS, decimal_to_text, text_function, to_text, trim
from sparkops.ops.base import ElementWise, RowFunction
from sparkops.ops.errors import ColumnError, listing, nearest, one_of, shown
from sparkops.ops.types import Spec, element, refuse_timestamps, require, way_to_numbers

STORED_AS = {
    "int8": "int8",
    "int16": "int16",
    "int32": "int32",
    "int64": "int64",
    "uint8": "int16",
    "uint16": "int32",
    "bool": "bool",
    "string": "string",
    "float32": "float32",
    "float64": "float64",
}
FOR_INVALID = ("error", "null", "saturate")
_SYNONYMS = {
    **dict.fromkeys(("tinyint", "byte"), "int8"),
    **dict.fromkeys(("smallint", "short"), "int16"),
    **dict.fromkeys(("int", "integer"), "int32"),
    **dict.fromkeys(("bigint", "long"), "int64"),
    **dict.fromkeys(("boolean", "bool_"), "bool"),
    **dict.fromkeys(("str", "str_"), "string"),
    **dict.fromkeys(("float", "real"), "float32"),
    "double": "float64",
}

# Written so that Python, RE2 and Java read them alike. They match all of a trimmed, lower-case text.
WHOLE_NUMBER = r"[+-]?[0-9]+(\.0*)?"
FINITE_NUMBER = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?"
NON_FINITE = r"[+-]?(inf|infinity|nan)"
TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")
FLOAT32_MAX = float(np.finfo(np.float32).max)


class Converted(NamedTuple):
    """Values clamped to the target's range, with where that changed them and where there was no value to clamp."""

    values: Flat
    clamped: Flat
    unreadable: Flat


@dataclass(frozen=True)
class Cast(ElementWise):
    """Convert each element to another type. Nothing wraps."""

    to: str
    handle_invalid: str = "error"

    def __post_init__(self) -> None:
        name = str(self.to).strip().lower().removeprefix("dt_")
        name = _SYNONYMS.get(name, name)
        if name not in STORED_AS:
            hint = nearest(name, [*STORED_AS, *_SYNONYMS])
            raise ValueError(f"to must be one of {listing(STORED_AS)}, not {shown(self.to)}.{hint}")
        self._store(to=name, handle_invalid=one_of("handleInvalid", self.handle_invalid, FOR_INVALID))

    @cached_property
    def target(self) -> pa.DataType:
        return pa.type_for_alias(STORED_AS[self.to])

    @cached_property
    def range(self) -> tuple[int, int]:
        """The least and greatest value of an integer target."""
        bounds = np.iinfo(self.to)
        return bounds.min, bounds.max

    @property
    def complaint(self) -> str:
        return f', which is not a valid {self.to}. Set handleInvalid to "null" or "saturate", or choose another type.'

    def value_refused_in(self, message: str, subject: str) -> str | None:
        """The text that it refused, if this is its message. An executor's error reaches the driver only as text."""
        before, after = f'{subject} holds "', f'"{self.complaint}'
        return message[len(before) : -len(after)] if message.startswith(before) and message.endswith(after) else None

    @property
    def reads_text(self) -> bool:
        return self.to == "string"

    def accept(self, source: Spec) -> None:
        """It is there to change a column's type, so it takes other types than training saw."""
        refuse_timestamps(source.type)

    def likely_types(self) -> list[pa.DataType]:
        return [pa.string(), *super().likely_types()]

    def output(self, *sources: Spec) -> Spec:
        is_parsed = element(sources[0].type) == pa.string() and not self.reads_text
        return replace(super().output(*sources), is_parsed=is_parsed)

    def element_type(self, source: pa.DataType) -> pa.DataType:
        convertible = self.reads_text or element(source) != pa.date32()
        require(source, convertible, f"numbers, booleans or strings to become {self.to}", way_to_numbers(source))
        return self.target

    def on_values(self, values: pa.Array) -> pa.Array:
        given = values
        if values.type == pa.string():
            values = trim(values)
            values = pc.if_else(pc.equal(values, ""), None, values)
        if self.to == "string":
            return to_text(values)
        convert = self._to_bool if self.to == "bool" else self._to_float if "float" in self.to else self._to_integer
        with np.errstate(over="ignore", invalid="ignore"):
            result, clamped, unreadable = convert(values)
        null = nulls(values)
        invalid = (unreadable if self.handle_invalid == "saturate" else unreadable | clamped) & ~null
        if self.handle_invalid == "error" and invalid.any():
            raise ColumnError(f"holds {shown(first_where(given, invalid))}{self.complaint}")
        return wrap(result.astype(STORED_AS[self.to], copy=False), null | invalid)

    def _to_bool(self, values: pa.Array) -> Converted:
        nowhere = np.zeros(len(values), np.bool_)
        if values.type != pa.string():
            return Converted(doubles(values) != 0, nowhere, missing(values))
        words = pc.ascii_lower(values)
        true, false = (truth(pc.is_in(words, pa.array(known))) for known in (TRUE_WORDS, FALSE_WORDS))
        return Converted(true, nowhere, ~(true | false))

    def _to_float(self, values: pa.Array) -> Converted:
        unreadable = np.zeros(len(values), np.bool_)
        if pa.types.is_decimal(values.type):
            values = decimal_to_text(values)
        if values.type == pa.string():
            text = pc.ascii_lower(values)
            finite = _matches(text, FINITE_NUMBER)
            unreadable = ~(finite | _matches(text, NON_FINITE))
            result = raw(pc.if_else(wrap(unreadable), None, pc.ascii_ltrim(text, "+")).cast(self.target))
            result = np.where(np.isnan(result), result.dtype.type("nan"), result)  # "-nan" has a sign bit.
        else:
            finite = np.isfinite(raw(values))
            result = raw(values).astype(self.to)
        overflow = finite & np.isinf(result)
        most = np.finfo(result.dtype).max
        return Converted(np.where(overflow, np.copysign(most, result), result), overflow, unreadable)

    def _to_integer(self, values: pa.Array) -> Converted:
        if pa.types.is_decimal(values.type):
            values = pc.replace_substring_regex(decimal_to_text(values), r"\..*", "")
        if values.type == pa.string():
            wide = _read_int64(values)
        elif pa.types.is_floating(values.type):
            wide = _truncate(doubles(values))
        else:
            nowhere = np.zeros(len(values), np.bool_)
            wide = Converted(raw(values).astype(np.int64), nowhere, nowhere)
        result = wide.values.clip(*self.range)
        return Converted(result, wide.clamped | (result != wide.values), wide.unreadable)

    def on_value(self, source: pa.DataType) -> RowFunction:
        by_target: dict[str, RowFunction] = {"string": text_function(source), "bool": _one_bool}
        convert = by_target.get(self.to, self._one_float if "float" in self.to else self._one_integer)

        def cast(given: Any) -> Any:
            value = (given.strip(BLANKS) or None) if type(given) is str else given
            if value is None:
                return None
            if (result := convert(value)) is None and self.handle_invalid == "error":
                raise ColumnError(f"holds {shown(given)}{self.complaint}")
            return result

        return cast

    def _one_integer(self, value: Any) -> int | None:
        if type(value) is str:
            value = Decimal(value) if _reads_as(WHOLE_NUMBER, value) else math.nan
        least, most = self.range
        if least - 1 < value < most + 1:
            return int(value)
        return None if value != value or self.handle_invalid != "saturate" else least if value < 0 else most

    def _one_float(self, value: Any) -> float | None:
        if type(value) is str and not _reads_as(FINITE_NUMBER, value):
            return float(value) if _reads_as(NON_FINITE, value) else None
        result = float(value)
        if self.to == "float32":
            # Through a double, digits would be rounded twice.
            digits = str(value).lstrip("+") if type(value) in (str, Decimal, int) else result
            result = pa.scalar(digits).cast(self.target, safe=False).as_py()
        if not math.isinf(result) or (type(value) is float and math.isinf(value)):
            return result
        return math.copysign(np.finfo(self.to).max, result) if self.handle_invalid == "saturate" else None


def _one_bool(value: Any) -> bool | None:
    if type(value) is str:
        return True if value.lower() in TRUE_WORDS else False if value.lower() in FALSE_WORDS else None
    return None if value != value else value != 0


def _reads_as(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE))


def _matches(text: pa.Array, pattern: str) -> Flat:
    return truth(pc.match_substring_regex(text, rf"\A{pattern}\z"))


def _truncate(numbers: Flat) -> Converted:
    above, below = numbers >= 2.0**63, numbers < -(2.0**63)
    result = numbers.astype(np.int64)
    result[above], result[below] = 2**63 - 1, -(2**63)
    return Converted(result, above | below, np.isnan(numbers))


def _read_int64(text: pa.Array) -> Converted:
    if (truth(pc.ascii_is_decimal(text)) & (raw(pc.binary_length(text)) < 19) | nulls(text)).all():
        return Converted(raw(text.cast(pa.int64())), *np.zeros((2, len(text)), np.bool_))
    readable = _matches(text, WHOLE_NUMBER)
    negative = truth(pc.starts_with(text, "-"))
    digits = pc.ascii_ltrim(pc.replace_substring_regex(text, r"\..*", ""), "+-0")
    length = raw(pc.binary_length(digits))
    size = raw(pc.if_else(wrap(readable & (length > 0) & (length < 20)), digits, "0").cast(pa.uint64()))
    most = np.uint64(2**63 - 1) + negative.astype(np.uint64)
    clamped = (size > most) | (length >= 20)
    result = np.where(clamped, most, size).view(np.int64)
    return Converted(np.where(negative, -result, result), clamped, ~readable)
