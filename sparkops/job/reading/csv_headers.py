"""The headers of a folder's CSV files, which Spark takes to be all alike."""

from collections import Counter
from collections.abc import Sequence

from pyspark.sql import types as T

from sparkops.job.locations import Location, literally
from sparkops.job.reading.lines import Scan
from sparkops.job.reading.text import Part, TextInput
from sparkops.job.session import setting
from sparkops.ops.errors import listing

Header = tuple[str, ...]


def comparable(names: Sequence[str]) -> Header:
    return tuple(name.strip().lower() for name in names)


def advice(columns: Sequence[str]) -> str:
    """What to check when a file does not have the expected shape."""
    return (
        f"The CSV columns found are {listing(columns)}. If those are wrong, set input.options: sep for another "
        "separator, header (true or false), comment for a title that starts with a mark such as #, "
        "multiLine for line breaks inside quotes, escape, or encoding. Remove any other title above the header."
    )


def _header_of(source: TextInput, file: Location) -> Header:
    part = Part([literally(str(file))])
    row = source.load(part, header="false", inferschema="false", mode="PERMISSIVE", nullvalue="").first()
    header = tuple(cell or "" for cell in row or ())
    if any("\0" in name for name in header):
        raise ValueError(f"{file.shown} is not UTF-8 text. Set input.options.encoding, such as to UTF-16LE.")
    case_matters = setting(source.spark, "spark.sql.caseSensitive") == "true"
    counts = Counter(map(str.strip, header) if case_matters else comparable(header))
    if twice := [name for name, count in counts.items() if name and count > 1]:
        raise ValueError(
            f"{file.shown}: the header has {listing(twice)} twice. Rename one, or name the columns in input.schema "
            "and set input.options.header and enforceSchema to true.\n" + advice(header)
        )
    if set(comparable(header)) & set(comparable(list(source.partitions))):
        source.shares_name_with_folder = True
    return header


def parts_by_header(source: TextInput, scan: Scan) -> list[Part]:
    """Spark reads every file by the first one's header."""
    by_position = len(source.files) == 1 or source.place.is_on("enforceschema")
    if by_position or (scan.saw_once_in_each_file("header") and not source.is_on("multiline")):
        header = _header_of(source, source.files[0])
        if by_position:
            return source.parts
        # Each file has the header. Spark's own check, which is free, makes sure that it is at the top.
        if all(name and name != source.options.get("nullvalue") for name in header):
            # To find the names itself, Spark would start a task for each file.
            text = [T.StructField(name, T.StringType()) for name in header]
            folders = [field for field in source.lines.schema if field.name in source.partitions]
            is_known = not (source.is_on("inferschema") or source.shares_name_with_folder)
            return [Part([source.path], T.StructType(text + folders) if is_known else None, {"enforceschema": "false"})]
    groups = _files_by_header(source, scan)
    if len(groups) == 1:
        return source.parts
    base = {"basepath": _above_partitions(source, groups[0][0])} if source.partitions else {}
    return [Part([literally(str(file)) for file in group], options=base) for group in groups]


def _files_by_header(source: TextInput, scan: Scan) -> list[list[Location]]:
    """Of the files that start with the same line, only one is opened here."""
    headers: dict[int | None, Header] = {}
    groups: dict[Header, list[Location]] = {}
    first = scan.files[0]
    for file in scan.files:
        if file.first_row not in headers:
            header = _header_of(source, file.location)
            headers[file.first_row], usual = header, headers.get(first.first_row, header)
            if comparable(header) != comparable(usual) and (
                sorted(comparable(header)) != sorted(comparable(usual)) or "" in header
            ):
                raise ValueError(
                    f"{file.location.shown} starts with {listing(header)}, but {first.location.shown} with "
                    f"{listing(usual)}. If one has no header, name the columns as strings in input.schema, and the "
                    "other's header is skipped. If only the names differ, set input.options.enforceSchema to true "
                    "to read by position. To leave files out, set input.options.pathGlobFilter."
                )
        groups.setdefault(comparable(headers[file.first_row]), []).append(file.location)
    return list(groups.values())


def _above_partitions(source: TextInput, file: Location) -> str:
    folder = file.parent
    while any(source.folder_value(folder.child(file.name), name) for name in source.partitions):
        folder = folder.parent
    return str(folder)
