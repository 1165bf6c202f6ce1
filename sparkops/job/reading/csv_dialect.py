"""Tests of a raw CSV line, as SQL, for the separator and quotes that the options name."""

from collections.abc import Iterable, Mapping

from sparkops.engine import sql_text as sql
from sparkops.job.reading.files import LINE
from sparkops.job.reading.types import both, matches

# What may surround a name in a header that `cat` has put in the middle of a file.
AROUND_NAME = ' "\ufeff'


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
        can_trim = len(self.separator) == 1 or self.separator[0] > " "
        self.trims = options.get("ignoreleadingwhitespace", str(can_trim)).lower() == "true"

    @property
    def may_be_empty(self) -> str:
        """True at least where the first cell is null."""
        starts = {self.separator, " ", "\t", self.quote * 2, self.null, self.null and self.quote + self.null}
        return " or ".join(f"startswith({LINE}, {sql.text(start)})" for start in sorted(starts - {""}))

    def names_in(self, line: str) -> tuple[str, ...]:
        return tuple(cell.replace('"', "").strip(AROUND_NAME).lower() for cell in line.split(self.separator))

    def starts_with(self, names: Iterable[str]) -> str:
        """Whether the first cell is one of the names, in any letter case."""
        first = _as_name(f"substring_index({LINE}, {sql.text(self.separator)}, 1)")
        return f"{first} in ({', '.join(map(sql.text, names))})"

    def has_cells_of(self, header: str) -> str:
        """In any order and letter case."""
        names = sorted(self.names_in(header))
        cells = f"split({_as_name(LINE)}, {sql.text(f' *{_in_pattern(self.separator)} *')})"
        return both(self.starts_with(names), f"array_sort({cells}) = array({', '.join(map(sql.text, names))})")

    @property
    def has_odd_quotes(self) -> str:
        line = LINE
        if self.escape not in ("", self.quote):
            for escaped in (self.escape, self.quote):
                line = f"replace({line}, {sql.text(self.escape + escaped)}, '')"
        return f"(octet_length({line}) - octet_length(replace({line}, {sql.text(self.quote)}, ''))) % 2 = 1"

    @property
    def has_escaped_quote(self) -> str:
        """Where quotes are doubled, one that follows a backslash would end the cell or come before another."""
        mark, after = "\\" + self.quote, _in_pattern(self.quote + self.separator[0])
        return both(f"contains({LINE}, {sql.text(mark)})", matches(LINE, f"{_in_pattern(mark)}[^{after}]"))

    @property
    def has_open_quote(self) -> str:
        """A quote opens only at the start of a cell, so the one in `5" disk` does not."""
        if not self.quote:
            return "false"
        quote, escape, separator = map(_in_pattern, (self.quote, self.escape or self.quote, self.separator))
        opened = (" *+" if self.trims else "") + quote
        inside = f"(?:[^{quote}{escape}]++|{quote}{quote}{'' if escape == quote else f'|{escape}.?'})*+"
        rest = f"[^{separator}]*+" if len(self.separator) == 1 else f"(?:(?!{separator}).)*+"
        pattern = f"(?s)^(?:(?:{opened}{inside}{quote}|(?!{opened})){rest}{separator})*+{opened}{inside}$"
        # The pattern is slow. A last quote that follows a cell's text leaves nothing open, as in most lines.
        end = f"substring_index({LINE}, {sql.text(self.quote)}, -2)"
        before = {self.separator[-1], self.escape, " " * self.trims} - {self.quote, ""}
        may_open = [f"startswith({end}, {sql.text(self.quote)})"]
        may_open += (f"contains({end}, {sql.text(letter + self.quote)})" for letter in sorted(before))
        return both(f"contains({LINE}, {sql.text(self.quote)})", both(" or ".join(may_open), matches(LINE, pattern)))


def _as_name(cell: str) -> str:
    return f"lower(trim(replace(replace({cell}, '\"', ''), {sql.text(chr(0xFEFF))}, '')))"  # `btrim` is slower.
