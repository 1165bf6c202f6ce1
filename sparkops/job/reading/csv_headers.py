"""The header of CSV files, which Spark takes to be alike in all of them."""

from collections import Counter
from collections.abc import Sequence

from pyspark.sql import functions as F

from sparkops.job.locations import Location, literally
from sparkops.job.reading.files import FILE, with_file
from sparkops.job.reading.text import TextInput
from sparkops.job.session import setting
from sparkops.ops.errors import listing

HEADERS_DIFFER = (
    "If a file has no header, name the columns as strings in input.schema, and the others' headers are skipped. If "
    "only the names differ, set input.options.header and enforceSchema to true to read by position. To leave files "
    "out, set input.options.pathGlobFilter."
)


def advice(columns: Sequence[str]) -> str:
    """What to check when a file does not have the expected shape."""
    return (
        f"The CSV columns found are {listing(columns)}. If those are wrong, set input.options: sep for another "
        "separator, header (true or false), comment for a title that starts with a mark such as #, "
        "multiLine for line breaks inside quotes, escape, or encoding. Remove any other title above the header."
    )


def header_of(source: TextInput, file: Location) -> list[str]:
    """Without a header, each name is empty."""
    as_row = {"header": "false", "inferschema": "false", "mode": "PERMISSIVE", "nullvalue": ""}
    cells = source.reader(**as_row, recursivefilelookup="true").load(literally(str(file))).first() or ()
    header = [cell if cell and source.is_on("header") else "" for cell in cells]
    case_matters = setting(source.spark, "spark.sql.caseSensitive") == "true"
    counts = Counter(name.strip() if case_matters else name.strip().lower() for name in header)
    if twice := [name for name, count in counts.items() if name and count > 1]:
        raise ValueError(
            f"{file.shown}: the header has {listing(twice)} twice. Rename one, or name the columns in input.schema "
            "and set input.options.header and enforceSchema to true.\n" + advice(header)
        )
    return header


def require_one_header(source: TextInput, is_header: str) -> None:
    """It takes a scan, so it is for names that Spark's own check cannot compare."""
    lines = with_file(source.lines).where(source.is_row)
    blocks = lines.groupBy(FILE, F.col("_metadata.file_block_start")).agg(F.first(F.expr(is_header))).collect()
    starts_with_header = {uri: found for uri, _, found in sorted(blocks, reverse=True)}
    if others := sorted(Location.of_uri(uri).shown for uri, found in starts_with_header.items() if not found):
        raise ValueError(f"The header of {listing(others, 3)} differs from the other files'. {HEADERS_DIFFER}")
