"""Reading times from text, for an array and for one value."""

import datetime
import functools
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparkops.ops.arrays.buffers import Flat, nulls, raw, truth
from sparkops.ops.expression import times
from sparkops.ops.expression.time_patterns import DEFAULTS, MONTHS, Pattern
from sparkops.ops.expression.times import DAY, SECOND

EPOCH_DAY = datetime.date(1970, 1, 1).toordinal()
_MONTHS = [name[:3] for name in MONTHS]
_OFFSET = re.compile(
    r"(?:UTC|GMT|UT)?([+-])(?:(\d\d?)|(\d\d?):(\d\d?)|(\d\d?):(\d\d):(\d\d)|(\d\d)(\d\d)(\d\d)?)", re.ASCII
)
# The names that Java adds to those of the time zone database.
_JAVA_ZONES = {
    **{"Z": "UTC", "UT": "UTC", "EST": "Etc/GMT+5", "MST": "Etc/GMT+7", "HST": "Etc/GMT+10"},
    **{"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires"},
    **{"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka"},
    **{"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai"},
    **{"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis"},
    **{"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan"},
    **{"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico"},
    **{"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh"},
}
ONLY_IN_JAVA, _ONLY_IN_PYTHON = "SystemV/", "ROC"


@functools.lru_cache(1024)
def _zone_of(text: str) -> str | int | None:
    """A zone's name, or its offset in microseconds, or None if Spark would not know it."""
    if found := _OFFSET.fullmatch(text):
        hours, minutes, seconds = [*map(int, filter(None, found.groups()[1:])), 0, 0][:3]
        total = (hours * 60 + minutes) * 60 + seconds
        return int(f"{found[1]}{total}") * SECOND if max(minutes, seconds) < 60 and total <= 18 * 3600 else None
    name = _JAVA_ZONES.get(text, text)
    return name if name == "UTC" or (name in times.zone_names() and name != _ONLY_IN_PYTHON) else None


def read(text: pa.Array, pattern: Pattern, zone: str | None) -> tuple[Flat, Flat]:
    """Instants, or without `zone` the days as written, and where the text is no time."""
    found = pc.extract_regex(text, rf"\A{pattern.regex}\z")
    fields = {field.name: part.fill_null("") for field, part in zip(found.type, found.flatten(), strict=True)}

    def number(name: str) -> Flat:
        default = DEFAULTS.get(name, "0")
        if name not in fields:
            return np.full(len(text), int(default))
        return raw(pc.if_else(pc.equal(fields[name], ""), default, fields[name]).cast(pa.int64()))

    year = 2000 + number("short_year") if "short_year" in fields else number("year")
    month, day = number("month"), number("day")
    if "month_name" in fields:
        names = pc.ascii_lower(pc.utf8_slice_codeunits(fields["month_name"], 0, 3))
        month = raw(pc.index_in(names, pa.array(_MONTHS)).fill_null(0)) + 1
    days = ((year - 1970) * 12 + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
    invalid = nulls(found) | (times.DATE_PARTS["month"](days) != month) | (times.DATE_PARTS["day"](days) != day)
    if zone is None:
        return days, invalid
    hour = number("hour") + number("clock_hour") % 12
    if "half" in fields:
        hour += 12 * truth(pc.equal(pc.ascii_lower(fields["half"]), "pm"))
    if "fraction" in fields:
        fields["fraction"] = pc.utf8_slice_codeunits(pc.utf8_rpad(fields["fraction"], 6, "0"), 0, 6)
    local = days * DAY + ((hour * 60 + number("minute")) * 60 + number("second")) * SECOND + number("fraction")
    if "zone" not in fields:
        return times.instants_of(local, zone), invalid
    instants, is_unknown = _in_own_zones(local, fields["zone"], zone)
    return instants, invalid | is_unknown


def _in_own_zones(local: Flat, written: pa.Array, default: str) -> tuple[Flat, Flat]:
    distinct = written.dictionary_encode()
    zones = [_zone_of(text) if text else default for text in distinct.dictionary.to_pylist()]
    codes = raw(distinct.indices)
    instants = local - np.array([zone if isinstance(zone, int) else 0 for zone in zones], np.int64)[codes]
    for code, zone in enumerate(zones):
        if isinstance(zone, str):
            instants[codes == code] = times.instants_of(local[codes == code], zone)
    return instants, np.array([zone is None for zone in zones], np.bool_)[codes]


def reader(pattern: Pattern, zone: str | None) -> Callable[[str], int | None]:
    """`read` for one text. It raises `ValueError` for a day that Python's calendar does not have."""
    regex = re.sub(r"\\x\{(\w+)\}", lambda found: re.escape(chr(int(found[1], 16))), pattern.regex)
    match = re.compile(regex).fullmatch

    def read_one(text: str) -> int | None:
        if not (found := match(text)):
            return None
        fields = found.groupdict("")
        year, month, day, hour, minute, second = [int(fields.get(name) or given) for name, given in DEFAULTS.items()]
        year = 2000 + int(fields["short_year"]) if "short_year" in fields else year
        month = _MONTHS.index(fields["month_name"][:3].lower()) + 1 if "month_name" in fields else month
        days = datetime.date(year, month, day).toordinal() - EPOCH_DAY
        if zone is None:
            return days
        if "clock_hour" in fields:
            hour = int(fields["clock_hour"]) % 12 + 12 * (fields.get("half", "").lower() == "pm")
        micros = int(fields.get("fraction", "")[:6].ljust(6, "0"))
        local = days * DAY + ((hour * 60 + minute) * 60 + second) * SECOND + micros
        own = _zone_of(fields["zone"]) if fields.get("zone") else zone
        return None if own is None else times.instant_of(local, own) if isinstance(own, str) else local - own

    return read_one
