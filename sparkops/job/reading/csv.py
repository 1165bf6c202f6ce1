"""CSV."""

import re
from collections.abc import Iterator, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.job.locations import Location
from sparkops.job.reading import types
from sparkops.job.reading.csv_dialect import AROUND_NAME, Dialect
from sparkops.job.reading.csv_headers import FileGroup, advice, comparable, names_of, parts_by_header
from sparkops.job.reading.files import FILE, LINE
from sparkops.job.reading.text import Sign, TextInput, has_value
from sparkops.job.reading.types import both, matches
from sparkops.plan.schema import MissingColumn

# Given a schema, Spark does not expect in the file a column that a folder names, so there it has another name.
_OWN = "__sparkops_own_"


class CsvInput(TextInput):
    _parts: Sequence[FileGroup] = (FileGroup(),)

    def default_options(self) -> dict[str, str]:
        self.dialect = Dialect(self.place.options)
        # Quotes are doubled, as RFC 4180 and spreadsheets have it. A header is checked against a given schema.
        infers = str(not self.place.schema)
        defaults = {"header": infers, "escape": '"', "enforceschema": infers}
        defaults["ignoreleadingwhitespace"] = str(self.dialect.trims)
        defaults |= {"multiline": "true"} if self.is_wide and "linesep" not in self.place.options else {}
        return super().default_options() | defaults

    @property
    def _columns(self) -> list[str]:
        return [field.name for field in self.own_fields]

    def read(self) -> DataFrame:
        if comment := self.options.get("comment"):
            self.is_row += f" and not startswith({LINE}, {sql.text(comment)})"
        first = self.first_row()
        header = first[1] if first and self.is_on("header") else b""
        names = header.decode(errors="replace") or self.dialect.separator.join((self.declared or self.schema).names)
        has_names = self.dialect.has_cells_of(names)
        is_first, is_empty = Sign(f"cast({LINE} as binary) = X'{header.hex()}'"), Sign(self.dialect.may_be_empty)
        is_repeated = Sign(has_names, matters=lambda count: count > self.is_on("header"))
        seen = self.scan([*self._problems(has_names), is_first, is_empty, is_repeated])
        self._has_empty_rows, self._repeats_header = bool(seen[is_empty]), bool(seen[is_repeated])
        if self.declared:
            self.require_values_kept(self.declared)
        elif first:
            self._find_columns(first[0], len(seen[is_first]) == len(self.files))
        return self.rows(self._columns).drop(*(name for name in self._columns if name.startswith(_OWN)))

    def parts(self, schema: T.StructType, **changes: str) -> Iterator[DataFrame]:
        for part in self._parts:
            fields = [schema[at] for at in part.order] + schema.fields[len(part.order) :]
            yield self.load(T.StructType(fields), part.paths, **part.options | changes)

    def _problems(self, is_header: str) -> Iterator[Sign]:
        if self.dialect.quote and "escape" not in self.place.options:
            yield Sign(
                self.dialect.has_escaped_quote,
                "a quote follows a backslash inside a cell. Set input.options.escape to '\\' if that is how the file "
                "writes a quote, or to '\"' to read the line as it is.",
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
                both(self.dialect.starts_with(["total", "total:", "totals", "grand total", "sum"]), f"not {is_header}"),
                "this looks like a row of totals. Remove it or, if it is data, set input.options.keepTotals to true.",
                matters=lambda count: count == 1,  # A column of categories has the word many times.
            )

    def _find_columns(self, first: Location, header_is_in_each_file: bool) -> None:
        header, self._parts = parts_by_header(self, first, header_is_in_each_file)
        names = [_OWN + name if name.lower() in self.folder_columns else name for name in names_of(header)]
        self.schema = T.StructType([T.StructField(name, T.StringType()) for name in names])
        if shared := {name: name.removeprefix(_OWN) for name in names if name.startswith(_OWN)}:
            cells = (F.col(sql.name(own)).alias(name) for own, name in shared.items())
            self.require_folders_to_agree(self.with_files(self.schema).select(FILE, *cells), list(shared.values()))
        if self.is_on("inferschema"):
            guesses: list[set[T.DataType]] = [set() for _ in names]
            for part in self._parts:
                inferred = self.reader(**part.options).load(list(part.paths) or self.path).schema
                for at, field in zip(part.order or range(len(names)), inferred, strict=False):
                    guesses[at].add(T.StringType() if names[at] in shared else field.dataType)
            fields = [T.StructField(name, _common_type(kinds)) for name, kinds in zip(names, guesses, strict=True)]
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
            skips["that repeat the header"] = _is_header(columns, not self.place.is_on("enforceschema"))
        return {reason: F.expr(test) for reason, test in skips.items()}

    def is_header(self, record: str) -> bool:
        return self.dialect.names_in(record) == _header_for(self._columns)

    def explain(self, error: Exception) -> str | None:
        message = super().explain(error)
        if found := re.search(r"(Header(?: length)?: .*?)\s+CSV file: (\S+)", str(error), re.DOTALL):
            message = (
                f"{Location.of_uri(found[2]).shown}: the header does not fit. {' '.join(found[1].split())}. "
                "Make them agree, or set input.options.enforceSchema to true to read by position."
            )
        elif _lacks_column(error):
            message = str(error)
        return message and f"{message}\n{advice([name.removeprefix(_OWN) for name in self._columns])}"


def _lacks_column(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, MissingColumn) or _lacks_column(error.__context__))


def _common_type(kinds: set[T.DataType]) -> T.DataType:
    """For a column that was guessed apart in files with different headers."""
    numbers: list[T.DataType] = [T.IntegerType(), T.LongType(), T.DoubleType()]
    if kinds <= set(numbers):
        return max(kinds, key=numbers.index)
    return kinds.pop() if len(kinds) == 1 else T.StringType()


def _header_for(columns: Sequence[str]) -> tuple[str, ...]:
    return comparable([re.sub(r"^_c\d+$", "", name) for name in columns])


def _is_header(columns: Sequence[str], refuses_other_order: bool) -> str:
    header = _header_for(columns)
    names = ", ".join(map(sql.text, header))
    cells = ", ".join(f"coalesce(lower(btrim({sql.name(name)}, {sql.text(AROUND_NAME)})), '')" for name in columns)
    failure = sql.fail(
        "Input: a second header has the columns in another order: ",
        f"concat_ws(',', {cells})",
        ". Split the file there, into one folder. If it is data, set input.options.enforceSchema to true.",
    )
    is_refused = f"array_sort(array({cells})) = array_sort(array({names}))" if refuses_other_order else "false"
    return f"if(array({cells}) = array({names}), true, if({is_refused}, {failure}, false))"
