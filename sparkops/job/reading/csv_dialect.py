"""Tests of a raw CSV line, as SQL, for the separator and quotes that the options name."""

import re
from collections.abc import Iterable, Mapping

from sparkops.engine import sql_text as sql
from sparkops.job.reading.files import LINE
from sparkops.job.reading.types import both, matches

_MARK = "\ufeff"  # It starts a header that `cat` has put in the middle of a file.


def _in_pattern(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


class Dialect:
    def __init__(self, options: Mapping[str, str]) -> None:
        self.separator = options.get("sep") or options.get("delimiter") or ","
        if "\\" in self.separator:  # Spark takes the two characters \t for a tab.
            self.separator = self.separator.encode("ascii", "backslashreplace").decode("unicode_escape", "ignore")
        self.quote, self.escape = options.get("quote", '"'), options.get("escape", '"')
        self.null = options.get("nullvalue", "")
        # Spark would trim the start of a separator such as " | " from an empty cell, and then miss the separator.
        self.can_trim = len(self.separator) == 1 or self.separator[0] > " "

    @property
    def may_be_empty(self) -> str:
        """True at least where the first cell is null."""
        starts = {self.separator, " ", "\t", self.quote * 2, self.null, self.null and self.quote + self.null}
        return " or ".join(f"startswith({LINE}, {sql.text(start)})" for start in sorted(starts - {""}))

    def names_in(self, line: str) -> list[str]:
        """As `as_name` gives them."""
        return re.split(f" *{re.escape(self.separator)} *", line.replace('"', "").replace(_MARK, "").strip(" ").lower())

    def starts_with(self, names: Iterable[str]) -> str:
        """Whether the first cell is one of the names."""
        first = as_name(f"substring_index({LINE}, {sql.text(self.separator)}, 1)")
        return f"{first} in ({', '.join(map(sql.text, names))})"

    def has_cells(self, names: list[str], *, in_any_order: bool = False) -> str:
        cells = f"split({as_name(LINE)}, {sql.text(f' *{_in_pattern(self.separator)} *')})"
        cells, names = (f"array_sort({cells})", sorted(names)) if in_any_order else (cells, names)
        return both(self.starts_with(names), f"{cells} = array({', '.join(map(sql.text, names))})")

    @property
    def has_odd_quotes(self) -> str:
        line = LINE
        if self.escape not in ("", self.quote):
            for escaped in (self.escape, self.quote):
                line = f"replace({line}, {sql.text(self.escape + escaped)}, '')"
        return f"(octet_length({line}) - octet_length(replace({line}, {sql.text(self.quote)}, ''))) % 2 = 1"

    @property
    def has_open_quote(self) -> str:
        """A quote opens only at the start of a cell, so the one in `5" disk` does not."""
        opens = matches(LINE, f"(^|{_in_pattern(self.separator)}) *{_in_pattern(self.quote)}")
        return both(f"contains({LINE}, {sql.text(self.quote)})", both(self.has_odd_quotes, opens))


def as_name(cell: str) -> str:
    return f"lower(trim(replace(replace({cell}, '\"', ''), {sql.text(_MARK)}, '')))"  # `btrim` is slower.
