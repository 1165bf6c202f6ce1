"""JSON Lines, and files that hold one JSON value."""

import re
from collections.abc import Collection
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.engine.versions import SparkVersion
from sparkops.engine.workarounds import JVM_ERRORS
from sparkops.job.locations import Location
from sparkops.job.reading import types
from sparkops.job.reading.files import LINE
from sparkops.job.reading.lines import both
from sparkops.job.reading.text import TextInput

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_WITHOUT_STRINGS = f"regexp_replace({LINE}, {sql.text(_STRING)}, '0')"
_BRACKET = sql.text(r"[\[\]{}]")
_SPELL_ONE_WAY = "Spell it one way, or keep both as columns with spark-submit --conf spark.sql.caseSensitive=true."


def _has_second_value() -> str:
    """Spark reads the first value of a line, and drops the rest."""
    end_then_start, with_no_comma = sql.text(r'\}[^\[\]{}"]*+\{|\]\s*+,?\s*+\['), sql.text(r"[}\]][^,\[\]{}]*+[{\[]")
    is_list = f"json_array_length(concat('[', rtrim(', ', {LINE}), ']')) > 1"
    return both(f"{LINE} rlike {end_then_start}", f"{_WITHOUT_STRINGS} rlike {with_no_comma} or {is_list}")


def _has_other_spelling(names: Collection[str]) -> str:
    """Spark's parser matches a key to a column letter for letter, and drops one that differs in case."""
    exact, lower = (", ".join(map(sql.text, sorted(each))) for each in (names, {name.lower() for name in names}))
    # Values are matched too, so that a quote is never taken for the wrong end of a string.
    keys = f"regexp_extract_all({LINE}, {sql.text(_STRING + r'(?= *:)|' + _STRING)}, 1)"
    return f"exists({keys}, {sql.function(lambda key: f'{key} not in ({exact}) and lower({key}) in ({lower})')})"


class JsonInput(TextInput):
    def default_options(self) -> dict[str, str]:
        # Spark finds line breaks by itself only in UTF-8.
        is_told = self.place.encoding != "utf8" and not self.place.is_on("multiline")
        return super().default_options() | ({"linesep": "\n"} if is_told else {})

    def read(self) -> DataFrame:
        (part,) = self.parts
        try:
            schema = self.load(part, self.place.schema).schema
        except JVM_ERRORS as error:
            self._explain_inference(str(error))
            raise
        self._scan(schema)
        if not self.place.schema:
            doubles = (path for path, dtype in types.leaves(schema) if dtype == T.DoubleType())
            signs = {path: types.LONG_NUMBER for path in doubles if path[0] not in self.partitions}
            schema = types.without_lossy_guesses(schema, signs, lambda text: self.load(part, text))
        self.parts = [replace(part, schema=self.with_partitions_kept(schema))]
        return self.load(self.parts[0])

    def _explain_inference(self, text: str) -> None:
        twice = re.search(r"\[COLUMN_ALREADY_EXISTS\] The column `(.*?)` already", text)
        scan = self.scan({"spelling": _has_other_spelling([twice[1].lower()])} if twice else {})
        if twice and (place := scan.place_of("spelling")):
            raise ValueError(
                f'{place}: the key "{twice[1]}" is in another letter case than elsewhere. {_SPELL_ONE_WAY}'
            )
        if twice:
            raise ValueError(f'An object in "{self.place}" has the key "{twice[1]}" twice. Rename one.')

    def _scan(self, schema: T.StructType) -> None:
        paths = [path for path, _ in types.leaves(schema) if path[0] not in self.partitions]
        names = {name for path in paths for name in path}
        is_multiline = self.place.is_on("multiline")
        signs = {} if is_multiline else {"second value": _has_second_value()}
        # Inference itself refuses two spellings at the top level.
        if names and (self.place.schema or any(len(path) > 1 for path in paths)):
            signs["spelling"] = _has_other_spelling(names)
        if not (
            self.place.schema or self.place.is_on("prefersdecimal") or SparkVersion.of(self.spark).keeps_json_digits
        ):
            signs["long fraction"] = f"{LINE} rlike {sql.text(r'[:,] *-?[0-9]{16,}[.]0+ *[,}]')}"
        scan = self.scan(signs)
        if place := scan.place_of("second value"):
            raise ValueError(f"{place}: this line holds a second JSON value. Put each object on a line of its own.")
        if is_multiline and (file := self._file_with_several_values()):
            raise ValueError(
                f"{file.shown} holds several JSON values, and with multiLine Spark reads only the first. "
                "Remove input.options.multiLine if each is on one line. Otherwise put them in one array."
            )
        if place := scan.place_of("spelling"):
            if not self.place.schema:
                raise ValueError(f"{place}: a key is in another letter case than elsewhere. {_SPELL_ONE_WAY}")
            raise ValueError(
                f"{place}: a key is in another letter case than in input.schema, so it would be lost. Spell it as the "
                "schema does, or name both there and run with spark-submit --conf spark.sql.caseSensitive=true."
            )
        if place := scan.place_of("long fraction"):
            raise ValueError(
                f"{place}: a number has more digits than a double keeps. Set input.options.prefersDecimal to true."
            )

    def _file_with_several_values(self) -> Location | None:
        """No string spans lines, so a value starts wherever a bracket opens with none open before it."""
        brackets = self.lines.selectExpr(
            "_metadata.file_path as file",
            "array(_metadata.file_block_start, monotonically_increasing_id()) as line",
            f"posexplode(regexp_extract_all({_WITHOUT_STRINGS}, {_BRACKET}, 0)) as (at, bracket)",
        )
        step = "if(bracket in ('{', '['), 1, -1)"
        depth = f"sum({step}) over (partition by file order by line, at rows unbounded preceding)"
        starts = brackets.selectExpr("file", f"{step} = 1 and {depth} = 1 as starts").where("starts")
        found = starts.groupBy("file").count().where("count > 1").orderBy("file").first()
        return Location.of_uri(found[0]) if found else None

    def explain(self, error: Exception) -> str | None:
        message = super().explain(error)
        hint = " For a file that is one JSON value, set input.options.multiLine to true."
        return message and message + ("" if self.place.is_on("multiline") else hint)
