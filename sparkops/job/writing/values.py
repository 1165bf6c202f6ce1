"""The options with which text formats keep every value, and a refusal of those values that would still change."""

from collections.abc import Iterator, Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql_text as sql

Options = Mapping[str, str]
USE_UTF8 = "Remove output.options.encoding, to write UTF-8."
_CSV = {"header": "true", "escape": '"', "ignoreleadingwhitespace": "false", "ignoretrailingwhitespace": "false"}


def _time_formats(fraction: str) -> dict[str, str]:
    local = f"yyyy-MM-dd'T'HH:mm:ss.{fraction}"
    return {"timestampformat": f"{local}XXXXX", "timestampntzformat": local}


def default_options(format: str | None, columns_in_file: int) -> dict[str, str]:
    """Spark's own drop spaces, microseconds, and a JSON column that is always null."""
    if format == "csv":
        # Without quotes, a null in the only column is a blank line.
        return _CSV | _time_formats("SSSSSS") | ({"quoteall": "true"} if columns_in_file == 1 else {})
    return {"ignorenullfields": "false"} | _time_formats("SSSSSS") if format == "json" else {}


def refusing(name: str, value: str, refusals: Sequence[tuple[str, str]]) -> Column:
    """`value`, unless the test of a refusal is true. Its text continues `holds "x", which`."""
    shown = f"coalesce(concat('\"', left(string({sql.name(name)}), 100), '\"'), 'null')"
    failures = (
        (test, sql.fail(f'Output: column "{name}" holds ', shown, f", which {text}")) for test, text in refusals
    )
    return F.expr(f"case {' '.join(f'when {test} then {failure}' for test, failure in failures)} else {value} end")


def guarded(
    frame: DataFrame, format: str | None, options: Options, folders: Sequence[str], given: Options
) -> DataFrame:
    """`folders` are the partition columns. `given` are the options that the config sets."""

    def column(field: T.StructField) -> Column:
        cell, is_folder = sql.name(field.name), field.name.lower() in map(str.lower, folders)
        if field.dataType == T.BinaryType() and (is_folder or format == "csv"):
            raise ValueError(f'Output: column "{field.name}" is binary, which text cannot hold. Set output.columns.')
        if is_folder:
            refusals = [*_lost_in_a_folder(cell, field.dataType)]
        elif format == "csv":
            is_alone = len(frame.columns) - len(folders) == 1
            refusals = [*_lost_in_text(cell, field, options), *_lost_in_csv(cell, field, options, given, is_alone)]
        elif format == "json":
            refusals = [*_lost_in_text(cell, field, options)]
        elif format == "orc" and field.dataType in (T.DateType(), T.TimestampType()):
            refusals = [(f"date({cell}) between '1582-10-05' and '1582-10-14'", "ORC's calendar lacks. Write Parquet.")]
        else:
            refusals = [*_lost_in_hive_text(cell, options)] if field.dataType == T.StringType() else []
        return (
            refusing(field.name, cell, refusals).alias(field.name, metadata=field.metadata) if refusals else F.col(cell)
        )

    return frame.select(*map(column, frame.schema))


def _lost_in_a_folder(cell: str, dtype: T.DataType) -> Iterator[tuple[str, str]]:
    advice = "a folder's name cannot hold. Change the value, or take the column out of output.partition_by."
    if dtype == T.StringType():
        yield f"{cell} in ('', '__HIVE_DEFAULT_PARTITION__')", advice
    if dtype == T.TimestampType():  # The name has no offset, so the hour that is repeated in autumn is ambiguous.
        yield f"timestamp(string({cell})) != {cell}", advice


def _lost_in_text(cell: str, field: T.StructField, options: Options) -> Iterator[tuple[str, str]]:
    ddl, encoding = field.dataType.simpleString(), options.get("encoding") or options.get("charset") or "utf-8"
    if "timestamp" in ddl and (unset := [key for key in _time_formats("") if key not in options]):
        # Only a table that exists can lack these options.
        formats = (_time_formats(fraction) | dict(options) for fraction in ("SSSSSS", "SSS'000'"))
        maps = (", ".join(sql.text(part) for key in unset for part in (key, each[key])) for each in formats)
        test = " != ".join(f"to_json(struct({cell}), map({each}))" for each in maps)
        yield test, "the table would cut to milliseconds. Give it a timestampFormat, or write to a new table."
    if "string" in ddl and not encoding.lower().startswith("utf"):
        test = f"decode(encode(string({cell}), {sql.text(encoding)}), {sql.text(encoding)}) != string({cell})"
        yield test, f"{encoding} cannot spell. {USE_UTF8}"


def _lost_in_csv(
    cell: str, field: T.StructField, options: Options, given: Options, is_alone: bool
) -> Iterator[tuple[str, str]]:
    null, quotes = options.get("nullvalue", ""), options.get("quoteall", "").lower() == "true"
    where = "in output.options, or in the options of a table that exists"
    if is_alone and not quotes:
        yield (
            f"trim(coalesce(string({cell}), {sql.text(null)})) = ''",
            f"is a blank line. Set quoteAll to true {where}.",
        )
    if field.dataType != T.StringType():
        return
    yield f"{cell} = {sql.text(null)}", f"CSV reads back as null. Set nullValue, such as to NULL, {where}."
    for side, edge in (("Leading", "left"), ("Trailing", "right")):
        key, is_space = f"ignore{side.lower()}whitespace", f"{cell} != '' and {edge}({cell}, 1) <= ' '"
        if key not in options:
            yield is_space, f"the table would trim. Set its option ignore{side}WhiteSpace, or write to a new table."
        elif side == "Leading" and not quotes and key not in given and options[key].lower() == "false":
            yield is_space, f"the job reads back without the space. Set quoteAll to true {where}."


def _lost_in_hive_text(cell: str, options: Options) -> Iterator[tuple[str, str]]:
    if separator := options.get("field.delim"):
        marks = ["\n", "\r", *([] if "escape.delim" in options else [separator])]
        test = " or ".join(f"contains({cell}, {sql.text(mark)})" for mark in marks)
        yield test, "would split a row of this text table. Write to a table of ORC or Parquet files."
