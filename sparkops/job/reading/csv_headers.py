"""The headers of a folder's CSV files, which Spark takes to be all alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyspark.sql import functions as F

from sparkops.job.locations import Location, literally
from sparkops.job.reading.files import FILE, LINE, folder_value, with_file
from sparkops.job.reading.text import TextInput
from sparkops.job.session import setting
from sparkops.ops.errors import listing

Header = tuple[str, ...]


@dataclass(frozen=True)
class FileGroup:
    """Files that have their columns in one order. By default, all of them."""

    paths: Sequence[str] = ()
    order: Sequence[int] = ()
    """For each column, its position in the first part."""
    options: dict[str, str] = field(default_factory=dict)


def comparable(names: Sequence[str]) -> Header:
    return tuple(name.strip().lower() for name in names)


def names_of(header: Header) -> list[str]:
    return [name.strip() or f"_c{at}" for at, name in enumerate(header)]


def advice(columns: Sequence[str]) -> str:
    """What to check when a file does not have the expected shape."""
    return (
        f"The CSV columns found are {listing(columns)}. If those are wrong, set input.options: sep for another "
        "separator, header (true or false), comment for a title that starts with a mark such as #, "
        "multiLine for line breaks inside quotes, escape, or encoding. Remove any other title above the header."
    )


def _header_of(source: TextInput, file: Location) -> Header:
    reader = source.reader(
        header="false", inferschema="false", mode="PERMISSIVE", nullvalue="", recursivefilelookup="true"
    )
    cells = [cell or "" for cell in reader.load(literally(str(file))).first() or ()]
    header = tuple(cell if source.is_on("header") else "" for cell in cells)
    case_matters = setting(source.spark, "spark.sql.caseSensitive") == "true"
    counts = Counter(map(str.strip, header) if case_matters else comparable(header))
    if twice := [name for name, count in counts.items() if name and count > 1]:
        raise ValueError(
            f"{file.shown}: the header has {listing(twice)} twice. Rename one, or name the columns in input.schema "
            "and set input.options.header and enforceSchema to true.\n" + advice(header)
        )
    return header


def parts_by_header(source: TextInput, first: Location, is_in_each_file: bool) -> tuple[Header, list[FileGroup]]:
    """The header that names the columns, and the parts. `is_in_each_file` is about the first line of `first`."""
    header = _header_of(source, first)
    if len(source.files) == 1 or source.place.is_on("enforceschema") or not source.is_on("header"):
        return header, [FileGroup()]
    is_plain = list(header) == names_of(header) and source.folder_columns.keys().isdisjoint(comparable(header))
    if is_plain and is_in_each_file and not source.is_on("multiline"):
        # Spark's own check, which is free, makes sure that the header is at the top.
        return header, [FileGroup(options={"enforceschema": "false"})]
    groups: dict[Header, list[Location]] = {}
    for at, files in enumerate(_files_by_first_row(source)):
        own = _header_of(source, files[0])
        if not at:
            header, first = own, files[0]
        names, usual = comparable(own), comparable(header)
        if names != usual and (sorted(names) != sorted(usual) or len(set(names) - {""}) < len(names)):
            raise ValueError(
                f"{files[0].shown} starts with {listing(own)}, but {first.shown} with {listing(header)}. If one has "
                "no header, name the columns as strings in input.schema, and the other's header is skipped. If only "
                "the names differ, set input.options.enforceSchema to true to read by position. To leave files out, "
                "set input.options.pathGlobFilter."
            )
        groups.setdefault(names, []).extend(files)
    if len(groups) == 1:
        return header, [FileGroup()]
    top = first.parent
    while any(folder_value(top.child(first.name), name) for name in source.folder_columns):
        top = top.parent
    base = {"basepath": str(top)} if source.folder_columns else {}
    return header, [
        FileGroup([literally(str(file)) for file in files], [comparable(header).index(name) for name in names], base)
        for names, files in groups.items()
    ]


def _files_by_first_row(source: TextInput) -> list[list[Location]]:
    """It takes a scan. Only numbers are aggregated, since text would make Spark sort the lines."""
    lines = with_file(source.lines).where(source.is_row)
    blocks = lines.groupBy(FILE, F.col("_metadata.file_block_start")).agg(F.first(F.xxhash64(LINE))).collect()
    first_rows = {uri: row for uri, _, row in sorted(blocks, reverse=True)}
    groups: dict[int, list[Location]] = {}
    for uri, row in sorted(first_rows.items()):
        groups.setdefault(row, []).append(Location.of_uri(uri))
    return list(groups.values())
