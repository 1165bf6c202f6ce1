"""Writing Spark SQL expressions as text.

One parsed string costs one call into the JVM, where the same expression built from Columns costs hundreds.
Users' text reaches SQL only through `text`, `quoted` and `name`.
"""

import contextvars
import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.vectors import TOO_LONG
from sparkops.ops.types import to_ddl

Body = Callable[..., str]
_bound = contextvars.ContextVar("bound variables", default=0)


def name(*path: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in path)


def parses_safely(names: Iterable[str]) -> bool:
    """Even between backticks, Spark substitutes `${...}`, and a setting makes any other symbol a regex."""
    return all(re.fullmatch(r"\w+", name, re.ASCII) for name in names)


def text(value: str) -> str:
    """A string literal. Hex means the same under every parser setting, and is never substituted."""
    if value.isascii() and value.isprintable() and not set(value) & set("'\\$"):
        return f"'{value}'"
    return f"cast(X'{value.encode().hex()}' as string)"


def quoted(value: str) -> str:
    """A string literal for DDL, which takes no expression."""
    return "'" + re.sub(r"['\\$]", lambda found: f"\\u{ord(found[0]):04x}", value) + "'"


def double(value: float) -> str:
    return f"({value!r}D)" if math.isfinite(value) else f"double('{value!r}')"


def literal(value: Any, dtype: pa.DataType) -> str:
    if dtype == pa.string():
        return text(value)
    if dtype == pa.date32():
        return f"date({text(value.isoformat())})"
    if dtype == pa.float64() and isinstance(value, float):
        return double(value)
    return f"cast({double(value) if isinstance(value, float) else text(_digits(value))} as {to_ddl(dtype)})"


def _digits(number: Any) -> str:
    return format(number, "f") if isinstance(number, Decimal) else repr(number)


def numbers(values: Iterable[Any], ddl: str) -> str:
    """A constant array, with None for null. As one string it is three nodes to the analyzer, whatever its length."""
    listed = ",".join(map(_digits if ddl.startswith("decimal") else repr, values))
    return f"try_cast(split('{listed.replace('inf', 'Infinity')}', ',') as array<{ddl}>)"


def empty_array(ddl: str) -> str:
    """A setting makes `array()` an array of text."""
    return f"array_repeat(cast(null as {ddl}), 0)"


def surely_lacks_nulls(array: str, of: pa.DataType) -> str:
    """For integers, and far faster than a lambda: a search that fails gives null, not false, if it passed a null.

    It looks for the type's least value, so an array that holds that is in doubt too.
    """
    return f"(array_contains({array}, {literal(-(1 << (of.bit_width - 1)), of)}) <=> false)"


def function(body: Body, arity: int = 1) -> str:
    """A lambda. Variables are named by their depth, so that a repeated query reuses Spark's compiled code."""
    variables = [f"_so{_bound.get() + at}" for at in range(arity)]
    outside = _bound.set(_bound.get() + arity)
    try:
        return f"{variables[0] if arity == 1 else '(' + ', '.join(variables) + ')'} -> {body(*variables)}"
    finally:
        _bound.reset(outside)


def each(tensor: str, depth: int, body: Body) -> str:
    """Apply `body` to everything `depth` axes inside `tensor`."""
    if not depth:
        return body(tensor)
    return f"transform({tensor}, {function(lambda inner: each(inner, depth - 1, body))})"


def let(value: str, body: Body) -> str:
    """Evaluate `value` once, however often `body` uses it."""
    return f"transform(array({value}), {function(body)})[0]"


def where(array: str, condition: Body) -> str:
    return f"filter({array}, {function(condition)})"


def flat(tensor: str, depth: int) -> str:
    """All elements of a tensor with `depth` axes, in order, without its null slices."""
    for _ in range(depth - 1):
        tensor = f"flatten({where(tensor, lambda item: f'{item} is not null')})"
    return tensor


def fail(before: str, value: str | None = None, after: str = "") -> str:
    return f"raise_error({f'concat({text(before)}, {value}, {text(after)})' if value else text(before + after)})"


def refuse(before: str, value: str, dtype: pa.DataType, after: str) -> str:
    """An error that shows the value, with text quoted and cut short."""
    quote, shown = ('"', f"substr({value}, 1, 100)") if dtype == pa.string() else ("", f"string({value})")
    return fail(before + quote, shown, quote + after)


def as_double(value: str, dtype: pa.DataType) -> str:
    """Decimals go through text, which is correctly rounded on every JDK."""
    return f"cast({f'cast({value} as string)' if pa.types.is_decimal(dtype) else value} as double)"


def micros(value: str, dtype: pa.DataType) -> str:
    """Since 1970. A time with no zone goes by its parts, since a cast would take the session's zone."""
    if dtype.tz:
        return f"unix_micros({value})"
    minutes = f"(unix_date(date({value})) * 1440L + hour({value}) * 60 + minute({value}))"
    return f"({minutes} * 60000000L + bigint(date_part('SECOND', {value}) * 1000000))"


def as_text(value: str) -> str:
    """As Cast writes it, for anything but a float. Only `try_cast` writes a decimal plainly with ANSI mode off."""
    return f"try_cast({value} as string)"


def scatter(places: str, value_at: Body, size: str, blank: str) -> str:
    """An array of `size` blanks, with `value_at(i)` at the i-th of the ascending `places`. It takes linear time."""

    def run_up_to(place: str, at: str) -> str:
        return (
            f"concat(array_repeat({blank}, {place} - coalesce(get({places}, {at} - 1), -1) - 1), array({value_at(at)}))"
        )

    tail = f"array_repeat({blank}, {size} - coalesce(array_max({places}), -1) - 1)"
    return f"concat(flatten(transform({places}, {function(run_up_to, 2)})), {tail})"


def vector_size(vector: str) -> str:
    return f"if({vector} is null, null, if({vector}.type = 0, {vector}.size, size({vector}.values)))"


def within_dense_limit(size: str, subject: str, array: str) -> str:
    too_long = fail(f"{subject} holds a Vector of size ", f"string({size})", TOO_LONG)
    return f"if({size} > {limits.DENSE_VECTOR}, {too_long}, {array})"


def dense(vector: str, subject: str) -> str:
    """An unwrapped Vector as an array."""
    size = f"{vector}.size"
    spread = scatter(f"{vector}.indices", lambda at: f"{vector}.values[{at}]", size, "0D")
    return f"if({vector}.type = 0, {within_dense_limit(size, subject, spread)}, {vector}.values)"
