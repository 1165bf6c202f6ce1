"""Reading the input with Spark's readers, set and checked so that nothing is lost or changed without a word."""

from collections.abc import Sequence

from sparkops.job.config import Place
from sparkops.job.locations import Location, Resolver
from sparkops.job.reading.columnar import ColumnarInput
from sparkops.job.reading.csv import CsvInput
from sparkops.job.reading.input import Input, TableInput
from sparkops.job.reading.json import JsonInput
from sparkops.job.reading.missed import require_none_missed

__all__ = ["Input", "open_input", "settings_for"]

_ALWAYS_KNOWN_ENCODINGS = ("utf8", "utf16", "utf16le", "utf16be", "utf32", "iso88591", "usascii")


def settings_for(source: Place) -> dict[str, str]:
    """The Spark settings that the job needs."""
    needed = {"spark.sql.parser.quotedRegexColumnNames": "false"}  # A header is no pattern.
    if source.encoding not in _ALWAYS_KNOWN_ENCODINGS:
        needed["spark.sql.legacy.javaCharsets"] = "true"  # Without it, Spark 4 reads only seven encodings.
    return needed


def open_input(source: Place, resolver: Resolver, not_data: Sequence[Location]) -> Input:
    """Finds the files. `not_data` are the job's own files and folders, wherever they are."""
    if source.table or source.format == "delta":
        return TableInput(source, resolver)
    opened = {"csv": CsvInput, "json": JsonInput}.get(str(source.format), ColumnarInput)(source, resolver)
    require_none_missed(opened, not_data)
    return opened
