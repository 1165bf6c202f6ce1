"""Reading the input with Spark's readers, set so that no row is silently dropped, nulled or retyped."""

from collections.abc import Collection
from urllib.parse import unquote

from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine import sql
from sparkops.job.config import Place
from sparkops.ops.errors import listing

_BAD_ROW = "__sparkops_malformed"
# A leading zero marks a code, and a double keeps only 15 digits of an id.
_CODE, _LONG_ID = r"^\s*[+-]?0[0-9]|^\s*\+|[dDfF]\s*$", r"^\s*-?[0-9]{16,}(\.0*)?\s*$"


def _options(source: Place) -> dict[str, str]:
    defaults = {"mode": "FAILFAST"} if source.format in ("csv", "json") else {}
    if source.format == "csv":
        # Quotes are doubled, as RFC 4180 and spreadsheets have it. A header is checked against a given schema.
        defaults |= {"header": str(not source.schema), "escape": '"', "enforceschema": str(not source.schema)}
    return defaults | source.options


def _reader(spark: SparkSession, source: Place, **changes: str) -> DataFrameReader:
    reader = spark.read.options(**_options(source) | changes)
    return reader.format(source.format) if source.format else reader


def read(spark: SparkSession, source: Place) -> DataFrame:
    if source.table:
        return _reader(spark, source).table(source.table)
    if source.schema:
        frame = _reader(spark, source).schema(source.schema).load(source.path)
    else:
        frame = _reader(spark, source).load(source.path)
        if source.format == "json" or source.options.get("inferschema", "").lower() == "true":
            frame = _reader(spark, source).schema(_without_lossy_guesses(spark, source, frame.schema)).load(source.path)
    if source.format == "csv" and any(name != name.strip() for name in frame.columns):
        return frame.toDF(*(name.strip() for name in frame.columns))
    return frame


def _without_lossy_guesses(spark: SparkSession, source: Place, guessed: T.StructType) -> T.StructType:
    """Spark's inferred schema, with text for the columns in which a number would lose something."""
    patterns = {}
    for field in guessed:
        signs = [_LONG_ID] if field.dataType == T.DoubleType() else []
        signs += [_CODE] if source.format == "csv" and isinstance(field.dataType, T.NumericType) else []
        if signs:
            patterns[field.name] = "|".join(signs)
    if not patterns:
        return guessed

    def with_text(names: Collection[str]) -> T.StructType:
        return T.StructType([T.StructField(f.name, T.StringType()) if f.name in names else f for f in guessed])

    text = _reader(spark, source).schema(with_text(patterns)).load(source.path)
    lossy = text.agg(*(F.bool_or(F.col(sql.name(name)).rlike(sign)) for name, sign in patterns.items())).collect()[0]
    return with_text([name for name, found in zip(patterns, lossy, strict=True) if found])


def is_empty_row(frame: DataFrame) -> Column:
    """True for a CSV row of nothing but separators, as spreadsheets leave behind."""
    return ~F.array_contains(F.array(*(F.col(sql.name(name)).isNotNull() for name in frame.columns)), True)


def csv_advice(columns: list[str]) -> str:
    """What to check when a CSV file does not have the expected shape."""
    return (
        f"The CSV columns found are {listing(columns)}. If those are wrong, set input.options: sep for another "
        "separator, header (true or false), comment for a title that starts with a mark such as #, "
        "multiLine for line breaks inside quotes, or encoding. Remove any other title above the header."
    )


def first_malformed(spark: SparkSession, source: Place, schema: T.StructType | None) -> str | None:
    """Where the first row that Spark refused is. Its own error does not say."""
    reader = _reader(spark, source, mode="PERMISSIVE", columnnameofcorruptrecord=_BAD_ROW, enforceschema="true")
    if schema is not None:
        reader = reader.schema(T.StructType([*schema, T.StructField(_BAD_ROW, T.StringType())]))
    rows = reader.load(source.path)
    if _BAD_ROW not in rows.columns:
        return None
    if rows.columns == [_BAD_ROW]:
        return f'"{source.path}" has no line that is a JSON object. For one JSON value, set input.options.multiLine.'
    # Only the columns that are read get parsed, so all of them are.
    bad = rows.where(f"{_BAD_ROW} is not null").selectExpr(_BAD_ROW, "_metadata.file_path", "struct(*)").first()
    if bad is None:
        return None
    record, file = (bad[0].splitlines() or [""])[0], unquote(bad[1])
    return (
        f"{file.removeprefix('file:')}{_line_of(spark, file, record)}: "
        f"this row does not fit the columns or their types: {record[:200]}\n"
        "Mend it, or set input.options.mode to DROPMALFORMED to drop such rows or PERMISSIVE to fill them with nulls."
    )


def _line_of(spark: SparkSession, file: str, record: str) -> str:
    lines = spark.read.text(file).selectExpr(
        "value", "array(_metadata.file_block_start, monotonically_increasing_id()) at"
    )
    found = lines.where(F.col("value") == record).agg(F.min("at")).collect()[0][0]
    return f", line {lines.where(f'at <= array({found[0]}L, {found[1]}L)').count()}" if found else ""
