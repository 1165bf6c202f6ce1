"""Tests of a raw CSV line, as SQL, for the separator and quotes that the options name."""

from dataclasses import dataclass
from typing import Self

from sparkops.engine import sql
from sparkops.job.reading.files import LINE
from sparkops.job.reading.lines import IS_FILLED


def _in_pattern(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    escape: str
    comment: str
    trims_cells: bool

    @classmethod
    def of(cls, options: dict[str, str]) -> Self:
        separator = options.get("sep") or options.get("delimiter") or ","
        if "\\" in separator:  # Spark takes the two characters \t for a tab.
            separator = separator.encode("ascii", "backslashreplace").decode("unicode_escape", "ignore")
        trims = options.get("ignoreleadingwhitespace", "").lower() == "true"
        return cls(separator, options.get("quote", '"'), options["escape"], options.get("comment", ""), trims)

    @property
    def is_row(self) -> str:
        is_comment = f"startswith({LINE}, {sql.text(self.comment)})" if self.comment else "false"
        return f"{IS_FILLED} and not {is_comment}"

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
        return f"{self.has_quote} and {LINE} rlike {sql.text(pattern)}"

    @property
    def quote_count(self) -> str:
        return f"octet_length({LINE}) - octet_length(replace({LINE}, {sql.text(self.quote)}, ''))"

    @property
    def has_space_after_separator(self) -> str:
        """Only before the first quote, since prose in quotes has many."""
        spaced = sql.text(f"{self.separator} ")
        outside = f"substring_index({LINE}, {sql.text(self.quote)}, 1)" if self.quote else LINE
        return f"contains({outside}, {spaced})"
