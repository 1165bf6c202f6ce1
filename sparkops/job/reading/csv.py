"""CSV."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql
from sparkops.job.failures import in_brief
from sparkops.job.locations import Location, literally
from sparkops.job.reading import types
from sparkops.job.reading.csv_dialect import AROUND_NAME, Dialect
from sparkops.job.reading.files import LINE
from sparkops.job.reading.input import warn
from sparkops.job.reading.lines import Scan
from sparkops.job.reading.text import Part, TextInput
from sparkops.job.session import setting
from sparkops.ops.errors import listing
from sparkops.plan.schema import Path

Header = tuple[str, ...]


def _key(header: Sequence[str]) -> Header:
    return tuple(name.strip().lower() for name in header)


class CsvInput(TextInput):
    _fields: Sequence[T.StructField] = ()
    """The columns that are in the files, once they are known."""
    _seen: Scan

    def default_options(self) -> dict[str, str]:
        # Quotes are doubled, as RFC 4180 and spreadsheets have it. A header is checked against a given schema.
        infers = str(not self.place.schema)
        defaults = {"header": infers, "escape": '"', "enforceschema": infers}
        # Line by line, Spark would cut two-byte line breaks in half.
        defaults |= {"multiline": "true"} if self.is_wide and "linesep" not in self.place.options else {}
        return super().default_options() | defaults

    def _is_on(self, option: str) -> bool:
        return self.options.get(option, "").lower() == "true"

    def read(self) -> DataFrame:
        self._seen = scan = self._scan()
        if self._is_on("header") and not self.place.schema:
            self.parts = self._parts_by_header(scan)
        self.parts = [replace(part, schema=self._schema_of(part)) for part in self.parts]
        if len(self.parts) > 1:
            self._agree_on_types()
        frames = [self._trimmed(self.load(part)) for part in self.parts]
        names = frames[0].columns
        frame = (
            functools.reduce(DataFrame.union, map(functools.partial(_in_order, names), frames))
            if frames[1:]
            else frames[0]
        )
        self._fields = [field for field in frame.schema if field.name not in self.partitions]
        return frame if self.place.encoding.startswith("utf") else frame.where(self._is_decoded())

    def _scan(self) -> Scan:
        dialect, signs = Dialect.of(self.options), {}
        # With multiLine, a quote that is never closed takes the rest of the file for one cell.
        counts_quotes = self._is_on("multiline") and "quote" not in self.options and dialect.escape == dialect.quote
        if "multiline" not in self.options or counts_quotes:
            signs["open quote"] = dialect.ends_inside_quotes
        if counts_quotes:
            signs["quote"] = dialect.has_quote
        if "ignoreleadingwhitespace" not in self.options and dialect.separator != " ":
            signs["space"] = dialect.has_space_after_separator
        first_row = self.lines.where(dialect.is_row).select(F.col(LINE).cast("binary")).first()
        header = bytes(first_row[0]) if first_row and self._is_on("header") else b""
        names = header.decode(errors="replace").split(dialect.separator) if header else []
        signs["empty"], signs["like header"] = (
            dialect.may_be_empty,
            dialect.may_be_header([*names, *self.declared, "_c0"]),
        )
        if len(self.files) > 1:
            signs["header"] = f"cast({LINE} as binary) = X'{header.hex()}'"
        scan = self.scan(signs, dialect.is_row, dialect.quote_count if counts_quotes else "0")
        suspects = scan.files if counts_quotes and scan.saw("open quote") else []
        for each in (file for file in suspects if file.total % 2 and "open quote" in file.first):
            message = (
                f"{each.location.shown} has an odd number of quotes, so a quoted cell may never end. Close it, or set "
                "input.options.quote to '' if quotes mean nothing here, or to '\"' to read the file as it is."
            )
            if each.last["open quote"] == each.last["quote"]:
                raise ValueError(message)
            warn(message)  # It may be a quote inside a cell, as in 5" disk.
        if not counts_quotes and (place := scan.place_of("open quote")):
            raise ValueError(
                f"{place}: a quoted cell does not end on this line. Set input.options.multiLine to true if cells hold "
                "line breaks, or escape to '\\' if that comes before a quote in a cell, or quote to '' if quotes "
                "mean nothing here. With multiLine set to false, the line is read as it is."
            )
        if scan.saw("space"):
            warn(
                f'In "{self.place}" a space follows the separator, and is read as part of the value. Set '
                "input.options.ignoreLeadingWhiteSpace to true to drop such spaces, or to false to keep them."
            )
        return scan

    def _header_of(self, file: Location) -> Header:
        part = Part([literally(str(file))])
        row = self.load(part, header="false", inferschema="false", mode="PERMISSIVE", nullvalue="").first()
        header = tuple(cell or "" for cell in row or ())
        if any("\0" in name for name in header):
            raise ValueError(f"{file.shown} is not UTF-8 text. Set input.options.encoding, such as to UTF-16LE.")
        case_matters = setting(self.spark, "spark.sql.caseSensitive") == "true"
        counts = Counter(map(str.strip, header) if case_matters else _key(header))
        if twice := [name for name, count in counts.items() if name and count > 1]:
            raise ValueError(
                f"{file.shown}: the header has {listing(twice)} twice. Rename one, or name the columns in input.schema "
                "and set input.options.header and enforceSchema to true.\n" + _advice(header)
            )
        return header

    def _parts_by_header(self, scan: Scan) -> list[Part]:
        """Spark reads every file by the first one's header."""
        by_position = len(self.files) == 1 or self.place.is_on("enforceschema")
        if by_position or (scan.saw_once_in_each_file("header") and not self._is_on("multiline")):
            header = self._header_of(self.files[0])
            if by_position:
                return self.parts
            # Each file has the header. Spark's own check, which is free, makes sure that it is at the top.
            if all(name and name != self.options.get("nullvalue") for name in header):
                # To find the names itself, Spark would start a task for each file.
                text = [T.StructField(name, T.StringType()) for name in header]
                folders = [field for field in self.lines.schema if field.name in self.partitions]
                is_known = not self._is_on("inferschema") and set(_key(header)).isdisjoint(_key(list(self.partitions)))
                return [
                    Part([self.path], T.StructType(text + folders) if is_known else None, {"enforceschema": "false"})
                ]
        groups = self._files_by_header(scan)
        if len(groups) == 1:
            return self.parts
        base = {"basepath": self._above_partitions(groups[0][0])} if self.partitions else {}
        return [Part([literally(str(file)) for file in group], options=base) for group in groups]

    def _files_by_header(self, scan: Scan) -> list[list[Location]]:
        """Of the files that start with the same line, only one is opened here."""
        headers: dict[int | None, Header] = {}
        groups: dict[Header, list[Location]] = {}
        first = scan.files[0]
        for file in scan.files:
            if file.first_row not in headers:
                header = self._header_of(file.location)
                headers[file.first_row], usual = header, headers.get(first.first_row, header)
                if _key(header) != _key(usual) and (sorted(_key(header)) != sorted(_key(usual)) or "" in header):
                    raise ValueError(
                        f"{file.location.shown} starts with {listing(header)}, but {first.location.shown} with "
                        f"{listing(usual)}. If one has no header, name the columns as strings in input.schema, and the "
                        "other's header is skipped. If only the names differ, set input.options.enforceSchema to true "
                        "to read by position. To leave files out, set input.options.pathGlobFilter."
                    )
            groups.setdefault(_key(headers[file.first_row]), []).append(file.location)
        return list(groups.values())

    def _above_partitions(self, file: Location) -> str:
        folder = file.parent
        while any(self.folder_value(folder.child(file.name), name) for name in self.partitions):
            folder = folder.parent
        return str(folder)

    def _schema_of(self, part: Part) -> T.StructType:
        schema = self.load(part, self.place.schema).schema
        if self._is_on("inferschema") and not self.place.schema:
            signs: dict[Path, str] = {
                (f.name,): sign for f in schema if f.name not in self.partitions and (sign := self._sign(f.dataType))
            }
            schema = types.without_lossy_guesses(schema, signs, lambda text: self.load(part, text))
        return self.with_partitions_kept(schema)

    def _sign(self, guess: T.DataType) -> str | None:
        """The pattern of a value that this type would change."""
        if isinstance(guess, T.NumericType):
            # Spark drops the commas from a decimal, which makes 15 of "1,5".
            signs = [types.CODE] + ([] if "locale" in self.options else [","])
            return "|".join(signs + ([types.LONG_NUMBER] if guess == T.DoubleType() else []))
        has_format = any(key.endswith("format") for key in self.options)
        return types.NOT_A_WHOLE_TIME if types.is_time(guess) and not has_format else None

    def _agree_on_types(self) -> None:
        """A union would turn one part's text into the other's numbers."""
        kinds: dict[Header, set[object]] = {}
        for field in (field for part in self.parts for field in part.schema or ()):
            is_narrow = field.dataType in (T.IntegerType(), T.DoubleType())
            kinds.setdefault(_key([field.name]), set()).add("number" if is_narrow else field.dataType)
        for at, part in enumerate(self.parts):
            assert part.schema
            mixed = [(field.name,) for field in part.schema if len(kinds[_key([field.name])]) > 1]
            self.parts[at] = replace(part, schema=types.with_text(part.schema, mixed))

    def _trimmed(self, frame: DataFrame) -> DataFrame:
        names = [name.strip() for name in frame.columns]
        return frame if names == frame.columns else frame.toDF(*names)

    def _is_decoded(self) -> Column:
        """Java puts U+FFFD for a byte that the encoding does not have."""
        cells = ", ".join([sql.name(f.name) for f in self._fields if f.dataType == T.StringType()] or ["''"])
        row, advice = f"concat_ws(',', {cells})", ". Set input.options.encoding to the one that it was saved in."
        failure = sql.fail("Input: a row is not in the encoding that the config names: ", f"left({row}, 200)", advice)
        return F.expr(f"if(contains({row}, {sql.text(chr(0xFFFD))}), {failure}, true)")

    def rows_to_skip(self) -> dict[str, Column]:
        if len(self._fields) < 2:  # There an empty row is a blank line, and any value may be the column's name.
            return {}
        cells = [sql.name(field.name) for field in self._fields]
        # These tests slow every later scan, so they are left out where the raw lines rule such rows out.
        seen, skips = self._seen, {}
        if seen.saw("empty") or self.is_wide or self.options["mode"].upper() == "PERMISSIVE":
            # Unlike a long chain of `and`, `coalesce` is flat. It too stops at the first value.
            has_value = ", ".join(f"if({cell} is null, null, true)" for cell in cells)
            skips["with no value in any column"] = f"coalesce({has_value}) is null"
        may_repeat = not seen.saw_once_in_each_file("like header") if self._is_on("header") else seen.saw("like header")
        if (may_repeat or self.is_wide) and all(field.dataType == T.StringType() for field in self._fields):
            skips["that repeat the header"] = self._repeats_header(cells)
        return {reason: F.expr(test) for reason, test in skips.items()}

    @property
    def _names_in_header(self) -> Header:
        """Spark calls a column with no name _c3."""
        return _key([re.sub(r"^_c\d+$", "", field.name) for field in self._fields])

    def _repeats_header(self, cells: list[str]) -> str:
        names = list(map(sql.text, self._names_in_header))
        found = [f"coalesce(lower(btrim({cell}, {sql.text(AROUND_NAME)})), '')" for cell in cells]
        header, row = (f"array({', '.join(each)})" for each in (names, found))
        reordered = sql.fail(
            "Input: a second header has the columns in another order: ",
            f"array_join({row}, ',')",
            ". Split the file there, into one folder. If it is data, set input.options.enforceSchema to true.",
        )
        is_reordered = "false" if self.place.is_on("enforceschema") else f"array_sort({row}) = array_sort({header})"
        # The first test spares nearly every row the others.
        at = max((at for at, name in enumerate(names) if name != "''"), default=None)
        if at is None:
            return "false"
        may_be = f"lower(btrim({cells[at]})) in ({', '.join(names)})"
        return f"if({may_be}, if({row} = {header}, true, if({is_reordered}, {reordered}, false)), false)"

    def is_header(self, record: str) -> bool:
        cells = record.split(Dialect.of(self.options).separator)
        return _key([cell.strip(AROUND_NAME) for cell in cells]) == self._names_in_header

    def explain(self, error: Exception) -> str | None:
        message, text = super().explain(error), str(error)
        if "CSV header" in text:
            found = re.search(r"Header: (.*)\n\s*Schema: (.*)\n(?:.*\n)?CSV file: (\S+)", text)
            if found:
                message = (
                    f"{Location.of_uri(found[3]).shown} starts with {found[1]}, but the columns are {found[2]}. "
                    "Make them agree, or set input.options.enforceSchema to true to read by position."
                )
        if self._fields and (message or "does not exist" in text or "CSV header" in text):
            message = message or in_brief(error).partition(" The columns are")[0]
            return f"{message}\n{_advice([field.name for field in self._fields])}"
        return message


def _in_order(names: Sequence[str], frame: DataFrame) -> DataFrame:
    own = {name.lower(): name for name in frame.columns}
    return frame.select(*(F.col(sql.name(own[name.lower()])).alias(name) for name in names))


def _advice(columns: Sequence[str]) -> str:
    """What to check when a file does not have the expected shape."""
    return (
        f"The CSV columns found are {listing(columns)}. If those are wrong, set input.options: sep for another "
        "separator, header (true or false), comment for a title that starts with a mark such as #, "
        "multiLine for line breaks inside quotes, escape, or encoding. Remove any other title above the header."
    )
