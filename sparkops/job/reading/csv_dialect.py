"""Tests of a raw CSV line, as SQL, for the separator and quotes that the options name."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from sparkops.engine import sql_text as sql
from sparkops.job.reading.files import LINE
from sparkops.job.reading.lines import IS_EARLY, IS_FILLED, both

# What may surround a name in a header that `cat` has put in the middle of a file.
AROUND_NAME = ' "\ufeff'


def _in_pattern(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str
    comment: str
    trims_cells: bool
    null: str

    @classmethod
    def of(cls, options: dict[str, str]) -> Self:
        separator = options.get("sep") or options.get("delimiter") or ","
        if "\\" in separator:  # Spark takes the two characters \t for a tab.
            separator = separator.encode("ascii", "backslashreplace").decode("unicode_escape", "ignore")
        trims = options.get("ignoreleadingwhitespace", "").lower() == "true"
        return cls(
            separator,
            options.get("quote", '"'),
            options["escape"],
            options.get("comment", ""),
            trims,
            options.get("nullvalue", ""),
        )

    @property
    def is_row(self) -> str:
        is_comment = f"startswith({LINE}, {sql.text(self.comment)})" if self.comment else "false"
        return f"{IS_FILLED} and not {is_comment}"

    @property
    def may_be_empty(self) -> str:
        """True at least where the first cell is null."""
        starts = {self.separator, " ", "\t", self.quote * 2} | (
            {self.null, self.quote + self.null} if self.null else set()
        )
        return " or ".join(f"startswith({LINE}, {sql.text(start)})" for start in sorted(starts - {""}))

    def starts_with_cell(self, names: Iterable[str]) -> str:
        """True at least where the first cell is one of the names, in any letter case."""
        starts = {name.partition(self.separator)[0].replace('"', "").strip(AROUND_NAME).lower() for name in names}
        cell = f"substring_index({LINE}, {sql.text(self.separator)}, 1)"
        trimmed = f"trim(replace(replace({cell}, '\"', ''), {sql.text(chr(0xFEFF))}, ''))"  # `btrim` is slower.
        return f"lower({trimmed}) in ({', '.join(map(sql.text, sorted(starts)))})"

    @property
    def has_quote(self) -> str:
        return f"contains({LINE}, {sql.text(self.quote)})"

    @property
    def ends_inside_quotes(self) -> str:
        """A quote opens only at the start of a cell, so the one in `5" disk` does not."""
        if not self.quote:
            return "false"
        quote, escape, separator = map(_in_pattern, (self.quote, self.escape or self.quote, self.separator))
        escaped = "" if escape == quote else f"|{escape}.?"
        opened = (" *+" if self.trims_cells else "") + quote
        inside = f"(?:[^{quote}{escape}]++|{quote}{quote}{escaped})*+"
        rest = f"[^{separator}]*+" if len(self.separator) == 1 else f"(?:(?!{separator}).)*+"
        pattern = f"(?s)^(?:(?:{opened}{inside}{quote}|(?!{opened})){rest}{separator})*+{opened}{inside}$"
        # The pattern is slow. A last quote that follows a cell's text leaves nothing open, as in most lines.
        end = f"substring_index({LINE}, {sql.text(self.quote)}, -2)"
        before = {
            self.separator[-1],
            self.escape or self.separator[-1],
            " " if self.trims_cells else self.separator[-1],
        }
        may_open = [f"startswith({end}, {sql.text(self.quote)})"]
        may_open += (f"contains({end}, {sql.text(letter + self.quote)})" for letter in sorted(before - {self.quote}))
        return both(self.has_quote, both(" or ".join(may_open), f"{LINE} rlike {sql.text(pattern)}"))

    @property
    def quote_count(self) -> str:
        return f"octet_length({LINE}) - octet_length(replace({LINE}, {sql.text(self.quote)}, ''))"

    @property
    def has_space_after_separator(self) -> str:
        """In a sample of the lines, and only before the first quote, since prose in quotes has many."""
        spaced = sql.text(f"{self.separator} ")
        outside = f"substring_index({LINE}, {sql.text(self.quote)}, 1)" if self.quote else LINE
        return both(IS_EARLY, f"contains({outside}, {spaced})")
