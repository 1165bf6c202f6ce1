"""Tests of a parsed CSV row, as SQL. None of them gives null."""

import re
from collections.abc import Sequence

from sparkops.engine import sql_text as sql
from sparkops.job.reading.csv_dialect import AROUND_NAME
from sparkops.job.reading.csv_headers import Header, comparable


def header_of(columns: Sequence[str]) -> Header:
    """Spark calls a column with no name _c3."""
    return comparable([re.sub(r"^_c\d+$", "", name) for name in columns])


def is_empty(columns: Sequence[str]) -> str:
    # Unlike a long chain of `and`, `coalesce` is flat. It too stops at the first value.
    return f"coalesce({', '.join(f'if({sql.name(name)} is null, null, true)' for name in columns)}) is null"


def repeats_header(columns: Sequence[str], *, refuse_other_order: bool) -> str:
    header = header_of(columns)
    named = [column for column, name in zip(columns, header, strict=True) if name]
    if not named:
        return "false"
    names = ", ".join(map(sql.text, header))
    cells = ", ".join(f"coalesce(lower(btrim({sql.name(name)}, {sql.text(AROUND_NAME)})), '')" for name in columns)
    otherwise = "false"
    if refuse_other_order:
        failure = sql.fail(
            "Input: a second header has the columns in another order: ",
            f"concat_ws(',', {cells})",
            ". Split the file there, into one folder. If it is data, set input.options.enforceSchema to true.",
        )
        otherwise = f"if(array_sort(array({cells})) = array_sort(array({names})), {failure}, false)"
    may_be = f"lower(btrim({sql.name(named[-1])})) in ({names})"  # Spares nearly every row the other tests.
    return f"if({may_be}, if(array({cells}) = array({names}), true, {otherwise}), false)"


def is_decoded(text_columns: Sequence[str]) -> str:
    """Fails for U+FFFD, which Java puts for a byte that the encoding does not have."""
    row = f"concat_ws(',', array({', '.join(map(sql.name, text_columns))}))"
    advice = ". Set input.options.encoding to the one that it was saved in."
    failure = sql.fail("Input: a row is not in the encoding that the config names: ", f"left({row}, 200)", advice)
    return f"if(contains({row}, {sql.text(chr(0xFFFD))}), {failure}, true)"
