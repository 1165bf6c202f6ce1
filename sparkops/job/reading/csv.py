"""CSV."""

import re
from collections.abc import Iterator

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.locations import Location
from sparkops.job.reading import types
from sparkops.job.reading.csv_dialect import Dialect, as_name
from sparkops.job.reading.csv_headers import HEADERS_DIFFER, advice, header_of, require_one_header
from sparkops.job.reading.files import FILE, LINE
from sparkops.job.reading.text import Sign, TextInput, has_value
from sparkops.job.reading.types import both, matches
from sparkops.plan.schema import MissingColumn

# Given a schema, Spark does not expect in the file a column that a folder names, so there it has another name.
_OWN = "__sparkops_own_"


class CsvInput(TextInput):
    def default_options(self) -> dict[str, str]:
        self.dialect = Dialect(self.place.options)
        # Quotes are doubled, as RFC 4180 and spreadsheets have it. Spark checks each file's header.
        defaults = {"header": str(not self.place.schema), "escape": '"', "enforceschema": "false"}
        defaults["ignoreleadingwhitespace"] = str(self.dialect.can_trim)
        defaults |= {"multiline": "true"} if self.is_wide and "linesep" not in self.place.options else {}
        return super().default_options() | defaults

    @property
    def _columns(self) -> list[str]:
        return [field.name for field in self.own_fields]

    def read(self) -> DataFrame:
        if comment := self.options.get("comment"):
            self.is_row += f" and not startswith({LINE}, {sql.text(comment)})"
        first = self.first_row()
        given = self.dialect.separator.join((self.declared or self.schema).names)
        names = self.dialect.names_in(first[1] if first and self.is_on("header") else given)
        is_empty = Sign(self.dialect.may_be_empty)
        is_header = Sign(self.dialect.has_cells(names), matters=lambda count: count > self.is_on("header"))
        seen = self.scan([*self._problems(names), is_empty, is_header])
        self._has_empty_rows, self._repeats_header = bool(seen[is_empty]), bool(seen[is_header])
        if self.declared:
            self.require_values_kept(self.declared)
        elif first:
            self._find_columns(first[0], is_header.test)
        return self.rows(self._columns).drop(*(name for name in self._columns if name.startswith(_OWN)))

    def _problems(self, names: list[str]) -> Iterator[Sign]:
        has_names = self.dialect.has_cells(names, in_any_order=True)
        if not self.is_on("enforceschema"):
            yield Sign(
                both(has_names, f"not {self.dialect.has_cells(names)}"),
                "this header has the columns in another order. For each order, run a job on its own files, with "
                "input.options.pathGlobFilter and output.mode append. If it is data, set enforceSchema to true.",
            )
        if "multiline" not in self.options:
            yield Sign(
                self.dialect.has_open_quote,
                "a quoted cell does not end on this line. Set input.options.multiLine to true if cells hold line "
                "breaks, or escape to '\\' if that comes before a quote in a cell, or quote to '' if quotes mean "
                "nothing here. With multiLine set to false, the line is read as it is.",
            )
        elif self.is_on("multiline") and "quote" not in self.options:
            yield Sign(  # A quote that is never closed takes the rest of the file for one cell.
                self.dialect.has_odd_quotes,
                "the file has an odd number of quotes, so a quoted cell may never end. Close it, or set "
                "input.options.quote to '' if quotes mean nothing here, or to '\"' to read the file as it is.",
                matters=lambda count: count % 2 == 1,
            )
        if not self.is_on("keeptotals"):
            yield Sign(
                both(self.dialect.starts_with(["total", "total:", "totals", "grand total", "sum"]), f"not {has_names}"),
                "this looks like a row of totals. Remove it or, if it is data, set input.options.keepTotals to true.",
                matters=lambda count: count == 1,  # A column of categories has the word many times.
            )

    def _find_columns(self, first: Location, is_header: str) -> None:
        header = header_of(self, first)
        names = [name.strip() or f"_c{at}" for at, name in enumerate(header)]
        names = [_OWN + name if name.lower() in self.folder_columns else name for name in names]
        if names != header and not self.is_on("enforceschema"):
            self.options["enforceschema"] = "true"  # Spark would take these names for a mismatch.
            if self.is_on("header") and len(self.files) > 1:
                require_one_header(self, is_header)
        self.schema = T.StructType([T.StructField(name, T.StringType()) for name in names])
        if shared := {name: name.removeprefix(_OWN) for name in names if name.startswith(_OWN)}:
            cells = (F.col(sql.name(own)).alias(name) for own, name in shared.items())
            self.require_folders_to_agree(self.load(self.schema).select(FILE, *cells), list(shared.values()))
        if self.is_on("inferschema"):
            guesses = zip(names, self.load_own().schema, strict=False)
            fields = [T.StructField(name, guess.dataType) for name, guess in guesses]
            self.keep_values(T.StructType(fields), self._is_misguessed)

    def _is_misguessed(self, cell: str, guess: T.DataType) -> str | None:
        if isinstance(guess, T.NumericType):
            pattern = f"{types.CODE}|{types.LONG_NUMBER}" if guess == T.DoubleType() else types.CODE
            return f"{matches(cell, pattern)} or {types.is_changed(cell, guess, self.options) or 'false'}"
        has_format = any(key.endswith("format") for key in self.options)
        return matches(cell, types.NOT_A_WHOLE_TIME) if types.is_time(guess) and not has_format else None

    def rows_to_skip(self) -> dict[str, Column]:
        columns, skips = [name for name in self._columns if not name.startswith(_OWN)], {}
        if len(columns) < 2:  # There an empty row is a blank line, and any value may be the column's name.
            return {}
        # These tests slow every later scan, so they are left out where the raw lines rule such rows out.
        if self._has_empty_rows or self.options["mode"].upper() == "PERMISSIVE":
            skips["with no value in any column"] = f"{has_value(columns)} is null"
        if self._repeats_header and all(field.dataType == T.StringType() for field in self.own_fields):
            cells = ", ".join(f"coalesce({as_name(sql.name(name))}, '')" for name in columns)
            names = ", ".join(as_name(sql.text(re.sub(r"^_c\d+$", "", name))) for name in columns)
            skips["that repeat the header"] = f"array({cells}) = array({names})"
        return {reason: F.expr(test) for reason, test in skips.items()}

    def explain(self, error: Exception) -> str | None:
        message = str(error) if _lacks_column(error) else super().explain(error)
        if found := re.search(r"(Header(?: length)?: .*?)\s+CSV file: (\S+)", str(error), re.DOTALL):
            difference = " ".join(found[1].split())
            message = f"{Location.of_uri(found[2]).shown}: the header does not fit. {difference}.\n{HEADERS_DIFFER}"
        return message and f"{message}\n{advice([name.removeprefix(_OWN) for name in self._columns])}"


def _lacks_column(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, MissingColumn) or _lacks_column(error.__context__))
