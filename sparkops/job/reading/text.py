"""What CSV and JSON share: a scan of the raw lines, types that change no value, and malformed rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.engine.versions import SparkVersion
from sparkops.job.locations import Location, literally
from sparkops.job.reading import types
from sparkops.job.reading.files import FILE, LINE, FileInput, with_file
from sparkops.ops.errors import shown
from sparkops.plan.schema import Path

POSITION = "array(_metadata.file_block_start, monotonically_increasing_id())"
_BAD_ROW = "__sparkops_malformed"
_NAME_THE_ENCODING = "Set input.options.encoding to the one that it was saved in, such as windows-1252 or UTF-16LE."


@dataclass(frozen=True)
class Sign:
    """Something to look for in the raw lines."""

    test: str
    """SQL about `LINE`."""
    problem: str = ""
    """If there is one, the job stops with it."""
    matters: Callable[[int], bool] = bool
    """Given how many rows of a file have the sign."""


def has_value(columns: Sequence[str]) -> str:
    """True or null. Unlike a long chain of `or`, `coalesce` is flat. It too stops at the first value."""
    return f"coalesce({', '.join(f'if({sql.name(name)} is null, null, true)' for name in columns)})"


class TextInput(FileInput):
    schema = T.StructType()
    """The columns to read, once they are known."""
    is_row = f"trim({LINE}) != ''"

    def default_options(self) -> dict[str, str]:
        return {"mode": "FAILFAST"}

    @property
    def is_wide(self) -> bool:
        """Whether a line break takes several bytes, which Spark cuts in half unless it reads a file in one piece."""
        return self.place.encoding.startswith(("utf16", "utf32"))

    @property
    def own_fields(self) -> list[T.StructField]:
        return self.without_folders(self.schema).fields

    def as_text(self, path: str, **changes: str) -> DataFrame:
        if self.place.encoding == "utf8":
            return super().as_text(path, **changes)
        # Spark's text reader knows no other encoding, so each line is read as a CSV row of one cell.
        one_cell = {"sep": "\uffff", "quote": "", "header": "false", "multiline": str(self.is_wide)}
        return self.reader(**one_cell | changes).format("csv").schema(f"{LINE} string").load(path)

    def parts(self, schema: T.StructType, **changes: str) -> Iterator[DataFrame]:
        """The rows, in as many frames as the files have orders of columns."""
        yield self.load(schema, (), **changes)

    def with_files(self, schema: T.StructType, **changes: str) -> DataFrame:
        """`FILE` slows a scan even if it is dropped again, so only checks ask for it."""
        return functools.reduce(DataFrame.unionByName, map(with_file, self.parts(schema, **changes)))

    def first_row(self) -> tuple[Location, bytes] | None:
        row = with_file(self.lines).where(self.is_row).select(FILE, F.col(LINE).cast("binary")).first()
        if not row and not self.declared:
            raise ValueError(f'The input "{self.place}" is empty. To write an output with no rows, set input.schema.')
        if row and row[1].count(0) > len(row[1]) / 3:  # UTF-16 with no byte order mark may be valid UTF-8.
            raise ValueError(f"{Location.of_uri(row[0]).shown}, line 1: this is not UTF-8 text. {_NAME_THE_ENCODING}")
        return (Location.of_uri(row[0]), bytes(row[1])) if row else None

    def scan(self, signs: Sequence[Sign]) -> dict[Sign, dict[Location, int]]:
        """Stops at a problem. Otherwise gives, for each sign, the files that have it and in how many rows."""
        tests = {sign: types.both(sign.test, self.is_row) for sign in (self._not_in_encoding(), *signs)}
        # Telling files apart is slow, so it is done for these few lines alone.
        marked = with_file(self.lines).where(" or ".join(tests.values()))
        counts = sorted(marked.groupBy(FILE).agg(*(F.count_if(F.expr(test)) for test in tests.values())).collect())
        seen = {}
        for at, (sign, test) in enumerate(tests.items(), start=1):
            seen[sign] = {Location.of_uri(row[0]): row[at] for row in counts if sign.matters(row[at])}
            if sign.problem and seen[sign]:
                place, line = self._find_line(next(iter(seen[sign])), test)
                raise ValueError(f"{place}: {sign.problem}" + (f"\nThe line is: {line}" if line.isprintable() else ""))
        return seen

    def _not_in_encoding(self) -> Sign:
        if self.place.encoding != "utf8":  # Java reads a byte that the encoding does not have as U+FFFD.
            test = "false" if self.is_wide else f"contains({LINE}, {sql.text(chr(0xFFFD))})"
            return Sign(test, f"this is not in the encoding that the config names. {_NAME_THE_ENCODING}")
        is_valid = f"encode({LINE}, 'UTF-8') = cast({LINE} as binary)"
        is_valid = f"is_valid_utf8({LINE})" if SparkVersion.of(self.spark).validates_utf8 else is_valid
        return Sign(f"not ({is_valid})", f"this is not UTF-8 text. {_NAME_THE_ENCODING}")

    def _find_line(self, file: Location, test: str, *, last: bool = False) -> tuple[str, str]:
        """The place and the start of the first line that passes the test."""
        lines = self.as_text(literally(str(file))).selectExpr(LINE, f"{POSITION} as at")
        found = lines.where(test).orderBy("at", ascending=not last).select("at", F.col(LINE).cast("binary")).first()
        if not found:
            return file.shown, ""
        number = lines.where(f"at <= array({found[0][0]}L, {found[0][1]}L)").count()
        unit = "line" if self.place.encoding == "utf8" else "non-blank line"
        return f"{file.shown}, {unit} {number}", found[1].decode(errors="replace")[:200]

    def _failing(self, schema: T.StructType, test: types.Test) -> tuple[DataFrame, dict[Path, str]]:
        """The rows with text for the types that have a test, and the tests that some value fails. It takes a scan."""
        paths = [path for path, leaf in types.leaves(self.without_folders(schema)) if test("cell", leaf)]
        tests = {path: types.anywhere_in(sql.name(path[0]), schema[path[0]].dataType, path[1:], test) for path in paths}
        rows = self.with_files(types.with_text(schema, paths)) if paths else self.lines
        found = rows.agg(*(F.bool_or(F.expr(each)) for each in tests.values())).collect()[0] if paths else ()
        return rows, {path: each for (path, each), fails in zip(tests.items(), found, strict=True) if fails}

    def keep_values(self, guessed: T.StructType, test: types.Test) -> None:
        """Takes the guessed types, but text wherever a value fails the test."""
        self.schema = guessed
        self.schema = types.with_text(guessed, self._failing(guessed, test)[1])

    def require_values_kept(self, declared: T.StructType) -> None:
        self.schema = declared
        rows, failing = self._failing(declared, lambda cell, dtype: types.is_changed(cell, dtype, self.options))
        for path, is_changed in failing.items():
            uri, value = rows.where(is_changed).selectExpr(FILE, sql.as_text(sql.name(path[0]))).head(1)[0]
            raise ValueError(
                f'{Location.of_uri(uri).shown}: the column "{".".join(path)}" holds {shown(value)}, which '
                f"{dict(types.leaves(declared))[path].simpleString()} would change. In input.schema, give it a type "
                "that holds the value, or string. If the text is written another way, set input.options.locale (en-US "
                "for 1,250 and de-DE for 1,5), dateFormat or timestampFormat."
            )

    def rows(self, always_parsed: Sequence[str]) -> DataFrame:
        """Spark finds a row malformed only by the columns that a query needs. This makes every query need these."""
        frame = functools.reduce(DataFrame.unionByName, self.parts(self.schema))
        return frame.where(f"coalesce({has_value(always_parsed)}, true)") if always_parsed else frame

    def is_header(self, record: str) -> bool:
        return False

    def explain(self, error: Exception) -> str | None:
        """Spark's own error does not say where a malformed row is."""
        if not any(word in str(error) for word in ("MALFORMED_", "Malformed", "INVALID_JSON")):
            return None
        # Spark refuses to read the column of malformed rows alone.
        fields = list(self.schema or [T.StructField("other", T.StringType())])
        schema = T.StructType([*fields, T.StructField(_BAD_ROW, T.StringType())])
        rows = self.with_files(schema, mode="PERMISSIVE", columnnameofcorruptrecord=_BAD_ROW, enforceschema="true")
        # Only the columns that are read get parsed, so all of them are.
        if not (bad := rows.where(f"{_BAD_ROW} is not null").selectExpr(_BAD_ROW, FILE, "struct(*)").first()):
            return None
        record = (bad[0].splitlines() or [""])[0]
        place, _ = self._find_line(Location.of_uri(bad[1]), f"{LINE} = {sql.text(record)}", last=self.is_header(record))
        cause = "repeats the header" if self.is_header(record) else "does not fit the columns or their types"
        return (
            f"{place}: this row {cause}: {record[:200]}\n"
            "Mend it, or set input.options.mode to DROPMALFORMED to drop such rows, "
            "or to PERMISSIVE to fill them with nulls."
        )
