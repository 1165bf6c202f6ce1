"""CSV."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.failures import in_brief
from sparkops.job.locations import Location
from sparkops.job.reading import csv_rows, types
from sparkops.job.reading.csv_dialect import AROUND_NAME, Dialect
from sparkops.job.reading.csv_headers import Header, advice, comparable, parts_by_header
from sparkops.job.reading.files import LINE
from sparkops.job.reading.lines import Scan, both
from sparkops.job.reading.text import Part, TextInput
from sparkops.ops.errors import shown
from sparkops.plan.schema import Path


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

    @property
    def _columns(self) -> list[str]:
        return [field.name for field in self._fields]

    def read(self) -> DataFrame:
        self._seen = scan = self._scan()
        if self.is_on("header") and not self.place.schema:
            self.parts = parts_by_header(self, scan)
        for part in self.parts if self.shares_name_with_folder else ():
            self._require_folders_to_agree(part)
        self.parts = [replace(part, schema=self._schema_of(part)) for part in self.parts]
        if len(self.parts) > 1:
            self._agree_on_types()
        # Given a schema, Spark does not expect in the file a column that a folder names.
        needs_own = self.shares_name_with_folder and not self.is_on("inferschema")
        frame = self._union([self.load(replace(part, schema=None) if needs_own else part) for part in self.parts])
        self._fields = [field for field in frame.schema if field.name not in self.partitions]
        text = [field.name for field in self._fields if field.dataType == T.StringType()]
        return frame.where(csv_rows.is_decoded(text)) if text and not self.place.encoding.startswith("utf") else frame

    def _union(self, frames: list[DataFrame]) -> DataFrame:
        """By name, with the first one's names trimmed."""
        first, *others = frames
        names = [name.strip() for name in first.columns]
        result = first if names == first.columns else first.toDF(*names)
        for other in others:
            own = dict(zip(comparable(other.columns), other.columns, strict=True))
            result = result.union(other.select(*(F.col(sql.name(own[name])) for name in comparable(names))))
        return result

    def _scan(self) -> Scan:
        dialect, signs = Dialect.of(self.options), {}
        # With multiLine, a quote that is never closed takes the rest of the file for one cell.
        counts_quotes = self.is_on("multiline") and "quote" not in self.options and dialect.escape == dialect.quote
        if "multiline" not in self.options or counts_quotes:
            signs["open quote"] = dialect.ends_inside_quotes
        first_row = self.lines.where(dialect.is_row).select(F.col(LINE).cast("binary")).first()
        header = bytes(first_row[0]) if first_row and self.is_on("header") else b""
        names = header.decode(errors="replace").split(dialect.separator) if header else []
        signs["empty"] = dialect.may_be_empty
        signs["like header"] = dialect.starts_with_cell([*names, *self.declared] or ["_c0"])
        is_header = f"cast({LINE} as binary) = X'{header.hex()}'"
        if "ignoreleadingwhitespace" not in self.options and dialect.separator != " ":
            signs["space"] = both(dialect.has_space_after_separator, f"not ({is_header})")  # Names are trimmed.
        if not self.is_on("keeptotals"):
            signs["totals"] = dialect.starts_with_cell(["total", "total:", "totals", "grand total", "sum"])
        if len(self.files) > 1:
            signs["header"] = is_header
        scan = self.scan(signs, dialect.is_row, dialect.quote_count if counts_quotes else "0")
        self._report(scan, counts_quotes)
        return scan

    def _report(self, scan: Scan, counts_quotes: bool) -> None:
        suspects = scan.files if counts_quotes and scan.saw("open quote") else []
        if odd := [file for file in suspects if file.total % 2 and "open quote" in file.first]:
            raise ValueError(
                f"{odd[0].location.shown} has an odd number of quotes, so a quoted cell may never end. Close it, or "
                "set input.options.quote to '' if quotes mean nothing here, or to '\"' to read the file as it is."
            )
        if not counts_quotes and (place := scan.place_of("open quote")):
            raise ValueError(
                f"{place}: a quoted cell does not end on this line. Set input.options.multiLine to true if cells hold "
                "line breaks, or escape to '\\' if that comes before a quote in a cell, or quote to '' if quotes "
                "mean nothing here. With multiLine set to false, the line is read as it is."
            )
        if place := scan.place_of("space"):
            raise ValueError(
                f"{place}: a space follows the separator, and would make another label of the value. Set "
                "input.options.ignoreLeadingWhiteSpace to true to drop such spaces, or to false to keep them."
            )
        # Once in a file, and not in its header. A column of categories would have the word many times.
        for file in scan.files if scan.saw("totals") else []:
            if file.first.get("totals") == file.last.get("totals", 0) > 1:
                raise ValueError(
                    f"{file.place_of('totals')}: this looks like a row of totals. Remove it or, if it is data, set "
                    "input.options.keepTotals to true."
                )

    def _require_folders_to_agree(self, part: Part) -> None:
        """Where a file and its folder's name both give a column, Spark takes the folder's value."""
        own = self.load(replace(part, schema=None), recursivefilelookup="true", inferschema="false")
        for name in (name for name in own.columns if comparable([name])[0] in comparable(list(self.partitions))):
            cells = own.select(F.col("_metadata.file_path").alias("file"), F.col(sql.name(name)).alias("value"))
            for uri, *ends in cells.groupBy("file").agg(F.min("value"), F.max("value")).collect():
                in_folder = self.folder_value(file := Location.of_uri(uri), name.strip())
                if other := [value for value in ends if value not in (None, in_folder)]:
                    raise ValueError(
                        f'{file.shown} holds {shown(other[0])} in the column "{name}", but its folder\'s name says '
                        f"{shown(in_folder)}. Set input.options.recursiveFileLookup to true to take the file's values."
                    )

    def _schema_of(self, part: Part) -> T.StructType:
        schema = self.load(part, self.place.schema).schema
        if self.is_on("inferschema") and not self.place.schema:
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
            kinds.setdefault(comparable([field.name]), set()).add("number" if is_narrow else field.dataType)
        for at, part in enumerate(self.parts):
            assert part.schema
            mixed = [(field.name,) for field in part.schema if len(kinds[comparable([field.name])]) > 1]
            self.parts[at] = replace(part, schema=types.with_text(part.schema, mixed))

    def rows_to_skip(self) -> dict[str, Column]:
        if len(self._fields) < 2:  # There an empty row is a blank line, and any value may be the column's name.
            return {}
        # These tests slow every later scan, so they are left out where the raw lines rule such rows out.
        seen, skips = self._seen, {}
        if seen.saw("empty") or self.is_wide or self.options["mode"].upper() == "PERMISSIVE":
            skips["with no value in any column"] = csv_rows.is_empty(self._columns)
        may_repeat = not seen.saw_once_in_each_file("like header") if self.is_on("header") else seen.saw("like header")
        if (may_repeat or self.is_wide) and all(field.dataType == T.StringType() for field in self._fields):
            skips["that repeat the header"] = csv_rows.repeats_header(
                self._columns, refuse_other_order=not self.place.is_on("enforceschema")
            )
        return {reason: F.expr(test) for reason, test in skips.items()}

    def is_header(self, record: str) -> bool:
        cells = record.split(Dialect.of(self.options).separator)
        return comparable([cell.strip(AROUND_NAME) for cell in cells]) == csv_rows.header_of(self._columns)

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
            return f"{message}\n{advice(self._columns)}"
        return message
