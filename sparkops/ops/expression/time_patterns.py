"""The forms that a time may have as text, as regular expressions that RE2, Java and Python read alike."""

import re
from typing import NamedTuple

from sparkops.ops.errors import shown

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
DEFAULTS = {"year": "1970", "month": "1", "day": "1", "hour": "0", "minute": "0", "second": "0"}


class Pattern(NamedTuple):
    regex: str
    """For the whole text, with a named group for each field and no other group that captures."""
    places: dict[str, tuple[int, int]]
    """Where a field begins and how long it is, in characters, for those that are always in one place."""

    @property
    def fields(self) -> list[str]:
        return re.findall(r"\(\?P<(\w+)>", self.regex)


def _in_any_case(*words: str) -> str:
    """The three engines disagree on what `(?i)` matches beyond ASCII."""
    return "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)


_SHORT, _UP_TO_23, _UP_TO_59 = "[0-9]{1,2}", "[01]?[0-9]|2[0-3]", "[0-5]?[0-9]"
_DAY = rf"\+?(?P<year>[0-9]{{4}})(?:-(?P<month>{_SHORT})(?:-(?P<day>{_SHORT})REST)?)?"
_CLOCK = (
    rf"(?:[ T](?P<hour>{_UP_TO_23})(?::(?P<minute>{_UP_TO_59})"
    rf"(?::(?P<second>{_UP_TO_59})(?:\.(?P<fraction>[0-9]*))?ZONE)?)?)?"
)
# These two take what Spark's cast takes, but for a time with no date, which Spark puts on the day that it runs.
ISO_DATE = Pattern(_DAY.replace("REST", "(?:[ T](?s:.*))?"), {})
ISO_TIME = Pattern(_DAY.replace("REST", _CLOCK.replace("ZONE", "(?: *(?P<zone>[A-Z+-][A-Za-z0-9_/:+-]{0,40}))?")), {})
ISO_LOCAL_TIME = Pattern(_DAY.replace("REST", _CLOCK.replace("ZONE", "")), {})

_HOURS, _MINUTES = "[+-](?:0[0-9]|1[0-8])", "[0-5][0-9]"
# For each run of letters: its field, what it matches, and its length if that is fixed.
_LETTERS: dict[str, tuple[str, str, int | None]] = {
    "yyyy": ("year", "[0-9]{4}", 4),
    "yy": ("short_year", "[0-9]{2}", 2),
    "M": ("month", _SHORT, None),
    "MM": ("month", "[0-9]{2}", 2),
    "MMM": ("month_name", _in_any_case(*(name[:3] for name in MONTHS)), 3),
    "MMMM": ("month_name", _in_any_case(*MONTHS), None),
    "d": ("day", _SHORT, None),
    "dd": ("day", "[0-9]{2}", 2),
    "H": ("hour", _UP_TO_23, None),
    "HH": ("hour", "[01][0-9]|2[0-3]", 2),
    "h": ("clock_hour", "0?[1-9]|1[0-2]", None),
    "hh": ("clock_hour", "0[1-9]|1[0-2]", 2),
    "a": ("half", _in_any_case("am", "pm"), 2),
    "m": ("minute", _UP_TO_59, None),
    "mm": ("minute", _MINUTES, 2),
    "s": ("second", _UP_TO_59, None),
    "ss": ("second", _MINUTES, 2),
    **{"S" * most: ("fraction", f"[0-9]{{1,{most}}}", None) for most in range(1, 10)},
    "X": ("zone", f"Z|{_HOURS}(?:{_MINUTES})?", None),
    "XX": ("zone", f"Z|{_HOURS}{_MINUTES}", None),
    "XXX": ("zone", f"Z|{_HOURS}:{_MINUTES}", None),
    "Z": ("zone", f"{_HOURS}{_MINUTES}", 5),
}
_SAME_PART = {"short_year": "year", "month_name": "month", "clock_hour": "hour"}
_NOT_DIGITS = ("month_name", "half", "zone")
_KNOWN = "yyyy, yy, M to MMMM, d, dd, H, HH, h, hh, a, m, mm, s, ss, S, X to XXX and Z"


def pattern_of(pattern: str) -> Pattern:
    """From one of Spark's datetime patterns."""
    regex, places, parts = "", {}, set()
    start: int | None = 0
    open_ended = ""  # The letters just before, if their number of digits varies.
    for letters in (found[0] for found in re.finditer(r"([A-Za-z])\1*|'[^']+'(?!')|(?s:.)", pattern)):
        field, matched, length = _LETTERS.get(letters, ("", "", None))
        if field and (part := _SAME_PART.get(field, field)) not in parts:
            parts.add(part)
            regex, begins_with_digit = f"{regex}(?P<{field}>{matched})", field not in _NOT_DIGITS
            if start is not None and length:
                places[field] = start, length
        elif re.fullmatch(r"[A-Za-z]+|['\[\]{}#]", letters):
            raise ValueError(f"takes a pattern of {_KNOWN}, each part once, not {shown(letters)}.")
        else:
            literal = letters.strip("'")
            regex += "".join(f"\\x{{{ord(letter):x}}}" for letter in literal)
            length, begins_with_digit = len(literal), literal[0].isdigit()
        if open_ended and begins_with_digit:
            raise ValueError(f"cannot tell where {shown(open_ended)} ends in its pattern. Use two letters, as in MM.")
        open_ended = letters if length is None and field not in _NOT_DIGITS else ""
        start = None if start is None or length is None else start + length
    result = Pattern(regex, places)
    if not parts:
        raise ValueError(f"takes a pattern with at least one of {_KNOWN}.")
    if "half" in parts and "clock_hour" not in result.fields:
        raise ValueError('takes "a" in a pattern only together with "h" or "hh".')
    return result
