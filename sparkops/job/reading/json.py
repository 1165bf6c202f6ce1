"""JSON Lines, and files that hold one JSON value."""

import re
from collections.abc import Collection, Iterator

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql
from sparkops.engine.versions import SparkVersion
from sparkops.engine.workarounds import JVM_ERRORS
from sparkops.job.locations import Location
from sparkops.job.reading import types
from sparkops.job.reading.files import LINE, with_file
from sparkops.job.reading.text import POSITION, Sign, TextInput
from sparkops.job.reading.types import both, matches

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_WITHOUT_STRINGS = f"regexp_replace({LINE}, {sql.text(_STRING)}, '0')"
_BRACKET = sql.text(r"[\[\]{}]")
_LONG_FRACTION = Sign(
    matches(LINE, r"[:,] *-?[0-9]{16,}[.]0+ *[,}]"),
    "a double would lose digits of a number. Set input.options.prefersDecimal to true.",
)


def _second_value() -> Sign:
    """Spark reads the first value of a line, and drops the rest."""
    with_no_comma = matches(_WITHOUT_STRINGS, r"[}\]][^,\[\]{}]*+[{\[]")
    is_list = f"json_array_length(concat('[', rtrim(', ', {LINE}), ']')) > 1"
    test = both(matches(LINE, r'\}[^\[\]{}"]*+\{|\]\s*+,?\s*+\['), f"{with_no_comma} or {is_list}")
    return Sign(test, "this line holds a second JSON value. Put each object on a line of its own.")


def _number_out_of_range() -> Sign:
    """Spark makes infinity or zero of it."""
    number = sql.text(r"(?<![0-9.])[0.]*+[1-9][0-9.]*+[eE][+-]?[0-9]{3,}")
    numbers = f"try_cast(regexp_extract_all({_WITHOUT_STRINGS}, {number}, 0) as array<double>)"
    test = both(matches(LINE, "[eE][+-]?[0-9]{3}"), f"arrays_overlap({numbers}, array(0D, double('inf')))")
    return Sign(test, "a number is too large or too small for a double. Put it in quotes, as text.")


def _half_a_character() -> Sign:
    """Spark makes "?" of a surrogate that is not one of a pair."""
    escape, backslash_or_pair = sql.text(r"\u"), sql.text(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..")
    is_left = matches(f"regexp_replace({LINE}, {backslash_or_pair}, '_')", r"\\u[dD][89a-fA-F]")
    problem = r"an escape such as \ud83d is half of a character. Complete it or remove it."
    return Sign(both(f"contains({LINE}, {escape})", is_left), problem)


def _other_spelling(names: Collection[str], where: str) -> Sign:
    """Spark's parser matches a key to a column letter for letter, and drops one that differs in case."""
    exact, lower = (", ".join(map(sql.text, sorted(each))) for each in (names, {name.lower() for name in names}))
    # Values are matched too, so that a quote is never taken for the wrong end of a string.
    keys = f"regexp_extract_all({LINE}, {sql.text(_STRING + r'(?= *:)|' + _STRING)}, 1)"
    return Sign(
        f"exists({keys}, {sql.function(lambda key: f'{key} not in ({exact}) and lower({key}) in ({lower})')})",
        f"a key is in another letter case than {where}. Spell it one way, or keep both as columns with "
        "spark-submit --conf spark.sql.caseSensitive=true.",
    )


def _is_long_number(cell: str, guess: T.DataType) -> str | None:
    return matches(cell, types.LONG_NUMBER) if guess == T.DoubleType() else None


class JsonInput(TextInput):
    def default_options(self) -> dict[str, str]:
        # Spark finds line breaks by itself only in UTF-8.
        is_told = self.place.encoding != "utf8" and not self.place.is_on("multiline")
        return super().default_options() | ({"linesep": "\n"} if is_told else {})

    def read(self) -> DataFrame:
        self.first_row()
        schema = self.declared or self._inferred()
        folders = [field.name for field in self.folder_columns.values()]
        quoted = [sql.text(f'"{name}"') for name in folders if self.declared]
        has_folders_key = Sign(" or ".join(f"contains({LINE}, {key})" for key in quoted) or "false")
        seen = self.scan([*self._signs(schema), has_folders_key])
        if self.is_on("multiline"):
            self._require_one_value_in_each_file()
        # A declared schema does not tell which keys the files have.
        keys = schema.names if not self.declared else folders if seen[has_folders_key] else []
        if shared := [name for name in keys if name.lower() in self.folder_columns]:
            as_text = T.StructType([T.StructField(name, T.StringType()) for name in shared])
            self.require_folders_to_agree(with_file(self.load_own(as_text)), shared)
        if self.declared:
            self.require_values_kept(schema)
        else:
            self.keep_values(self.without_folders(schema), _is_long_number)
        # Inference has already stopped at a value that does not fit, unless the mode let it pass.
        may_fail = self.declared or self.options["mode"].upper() != "FAILFAST"
        return self.rows([field.name for field in self.own_fields if may_fail and field.dataType != T.StringType()])

    def _inferred(self) -> T.StructType:
        try:
            return self.load_own().schema
        except JVM_ERRORS as error:
            twice = re.search(r"\[COLUMN_ALREADY_EXISTS\] The column `(.*?)` already", str(error))
            self.scan([_other_spelling([twice[1].lower()], f'"{twice[1].lower()}" elsewhere')] if twice else [])
            if not twice:
                raise
        raise ValueError(f'An object in "{self.place}" has the key "{twice[1]}" twice. Rename one.')

    def _signs(self, schema: T.StructType) -> Iterator[Sign]:
        yield from (_number_out_of_range(), _half_a_character())
        if not self.is_on("multiline"):
            yield _second_value()
        paths = [path for path, _ in types.leaves(self.without_folders(schema))]
        # Inference itself refuses two spellings at the top level.
        if paths and (self.declared or any(len(path) > 1 for path in paths)):
            names = {name for path in paths for name in path}
            yield _other_spelling(names, "in input.schema" if self.declared else "elsewhere")
        if not (self.declared or self.is_on("prefersdecimal") or SparkVersion.of(self.spark).keeps_json_digits):
            yield _LONG_FRACTION

    def _require_one_value_in_each_file(self) -> None:
        """No string spans lines, so a value starts wherever a bracket opens with none open before it."""
        brackets = self.lines.selectExpr(
            "_metadata.file_path as file",
            f"{POSITION} as line",
            f"posexplode(regexp_extract_all({_WITHOUT_STRINGS}, {_BRACKET}, 0)) as (at, bracket)",
        )
        step = "if(bracket in ('{', '['), 1, -1)"
        depth = f"sum({step}) over (partition by file order by line, at rows unbounded preceding)"
        starts = brackets.selectExpr("file", f"{step} = 1 and {depth} = 1 as starts").where("starts")
        if found := starts.groupBy("file").count().where("count > 1").orderBy("file").first():
            raise ValueError(
                f"{Location.of_uri(found[0]).shown} holds several JSON values, and with multiLine Spark reads only the "
                "first. Remove input.options.multiLine if each is on one line. Otherwise put them in one array."
            )

    def explain(self, error: Exception) -> str | None:
        message = super().explain(error)
        hint = " For a file that is one JSON value, set input.options.multiLine to true."
        return message and message + ("" if self.place.is_on("multiline") else hint)
