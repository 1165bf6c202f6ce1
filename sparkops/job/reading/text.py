"""What CSV and JSON share: encodings, empty files and malformed rows."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine.versions import SparkVersion
from sparkops.job.config import Place
from sparkops.job.locations import Location, Resolver, literally
from sparkops.job.reading import lines
from sparkops.job.reading.files import LINE, FileInput

_BAD_ROW = "__sparkops_malformed"


@dataclass(frozen=True)
class Part:
    """Files that are read with one schema."""

    paths: list[str]
    schema: T.StructType | None = None
    options: dict[str, str] = field(default_factory=dict)


class TextInput(FileInput):
    def __init__(self, place: Place, resolver: Resolver, not_data: Sequence[Location]) -> None:
        super().__init__(place, resolver, not_data)
        self.parts = [Part([self.path])]
        self.shares_name_with_folder = False

    def default_options(self) -> dict[str, str]:
        return {"mode": "FAILFAST"}

    @property
    def is_wide(self) -> bool:
        """Whether ASCII takes several bytes a character, so that raw lines say nothing."""
        return self.place.encoding.startswith(("utf16", "utf32"))

    def load(self, part: Part, schema: T.StructType | str | None = None, **changes: str) -> DataFrame:
        reader, schema = self.reader(**part.options | changes), schema or part.schema
        return (reader.schema(schema) if schema else reader).load(part.paths)

    def scan(self, signs: Mapping[str, str], is_row: str = lines.IS_FILLED, term: str = "0") -> lines.Scan:
        """Raises for an empty input, and for one that is not in its encoding."""
        is_utf8 = f"encode({LINE}, 'UTF-8') = cast({LINE} as binary)"
        own = {
            "not UTF-8": f"not ({f'is_valid_utf8({LINE})' if SparkVersion.of(self.spark).validates_utf8 else is_utf8})"
        }
        if self.place.encoding != "utf8":
            own["not ASCII"] = f"length({LINE}) < octet_length({LINE})"
        scan = lines.Scan(self.lines, {} if self.is_wide else own | dict(signs), is_row, term)
        if scan.is_empty:
            message = f'The input "{self.place}" is empty.'
            if not self.place.schema:
                raise ValueError(f"{message} To write an output with no rows, set input.schema.")
            warnings.warn(message, stacklevel=1)
        if self.place.encoding == "utf8" and (place := scan.place_of("not UTF-8")):
            raise ValueError(
                f"{place}: this is not UTF-8 text. Set input.options.encoding to the one that it was saved in, "
                "such as windows-1252 or UTF-16, or save it as UTF-8."
            )
        suspects = scan.files if scan.saw("not ASCII") else []
        if valid := [file for file in suspects if "not ASCII" in file.first and "not UTF-8" not in file.first]:
            warnings.warn(
                f"{valid[0].place_of('not ASCII')}: this file is valid UTF-8, but input.options.encoding names "
                "another. If it is UTF-8, its letters are misread: save all the files in one encoding.",
                stacklevel=1,
            )
        return scan

    def first_malformed(self) -> tuple[str, str] | None:
        """The place and text of a row that Spark refuses. Its own error does not say."""
        for part in self.parts:
            schema = part.schema and T.StructType([*part.schema, T.StructField(_BAD_ROW, T.StringType())])
            rows = self.load(part, schema, mode="PERMISSIVE", columnnameofcorruptrecord=_BAD_ROW, enforceschema="true")
            if _BAD_ROW not in rows.columns:
                continue
            if rows.columns == [_BAD_ROW]:  # Spark refuses to read that column alone.
                rows = self.load(
                    part, f"{_BAD_ROW} string, other string", mode="PERMISSIVE", columnnameofcorruptrecord=_BAD_ROW
                )
            # Only the columns that are read get parsed, so all of them are.
            bad = rows.where(f"{_BAD_ROW} is not null").selectExpr(_BAD_ROW, "_metadata.file_path", "struct(*)").first()
            if bad:
                record, file = (bad[0].splitlines() or [""])[0], Location.of_uri(bad[1])
                return f"{file.shown}{self._line_of(file, record)}", record
        return None

    def _line_of(self, file: Location, record: str) -> str:
        text = self.as_text(literally(str(file))).selectExpr(
            LINE, "array(_metadata.file_block_start, monotonically_increasing_id()) at"
        )
        found = (
            text.where(F.col(LINE) == record)
            .agg(F.max("at") if self.is_header(record) else F.min("at"))
            .collect()[0][0]
        )
        return f", line {text.where(f'at <= array({found[0]}L, {found[1]}L)').count()}" if found else ""

    def is_header(self, record: str) -> bool:
        return False

    def explain(self, error: Exception) -> str | None:
        is_malformed = any(word in str(error) for word in ("MALFORMED_", "Malformed", "INVALID_JSON"))
        if not (bad := is_malformed and self.first_malformed()):
            return None
        place, record = bad
        cause = "repeats the header" if self.is_header(record) else "does not fit the columns or their types"
        return (
            f"{place}: this row {cause}: {record[:200]}\n"
            "Mend it, or set input.options.mode to DROPMALFORMED to drop such rows, "
            "or to PERMISSIVE to fill them with nulls."
        )
