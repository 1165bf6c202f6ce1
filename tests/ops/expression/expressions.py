"""What the tests of Expression share."""

import contextlib

import pyarrow as pa
from pyspark.sql import functions as F

import sparkops
from sparkops import ml
from sparkops.ops.types import from_ddl
from tests.helpers import exact, setting


def stage(expr, output="y", **params):
    return ml.Expression(expr=expr, outputCol=output, **params)


def pipeline(texts, **params):
    """It writes the columns y0, y1 and so on."""
    return ml.FeaturePipelineModel([stage(text, f"y{at}", **params) for at, text in enumerate(texts)])


def served(model, schema, folder):
    ml.export(model, folder, schema=schema, overwrite=True)
    return sparkops.load(folder)


def spark_columns(frame):
    """With timestamps as microseconds, since `collect` would put them in the machine's zone."""
    in_micros = {"timestamp": F.unix_micros, "array<timestamp>": lambda name: F.transform(name, F.unix_micros)}
    plain = [in_micros.get(ddl, F.col)(name) for name, ddl in frame.dtypes]
    return [exact(each) for each in zip(*frame.select(*plain).collect(), strict=True)]


def arrow_column(values):
    if pa.types.is_list(values.type) and pa.types.is_timestamp(values.type.value_type):
        values = values.cast(pa.list_(pa.int64()))
    return exact((values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values).to_pylist())


@contextlib.contextmanager
def settings(spark, values):
    with contextlib.ExitStack() as stack:
        for key, value in values.items():
            stack.enter_context(setting(spark, f"spark.sql.{key}", value))
        yield


def frame_and_table(spark, schema, rows):
    """The frame is not a constant to Spark, so that it generates code for it as it would for a file."""
    frame = spark.createDataFrame(rows, schema).coalesce(1)
    columns = zip(*rows, strict=True)
    return frame, pa.table(
        [pa.array(cells, from_ddl(ddl)) for cells, (_, ddl) in zip(columns, frame.dtypes, strict=True)], frame.columns
    )


def result_or_error(serve, request):
    try:
        return serve(request)
    except ValueError as error:
        return error


def raising_in_spark(frame, stages):
    """For each stage, the numbers of the rows for which it raises, all from one job.

    `try_to_binary` catches an error in its operand, unless Spark has computed a repeated part of that beforehand.
    """
    caught = [f"try_to_binary(string(hash({each.getOutputCol()})), 'utf-8') is null" for each in stages]
    with settings(frame.sparkSession, {"subexpressionElimination.enabled": False, "codegen.wholeStage": False}):
        rows = ml.FeaturePipelineModel(stages).transform(frame).selectExpr(*caught).collect()
    return [[at for at, raises in enumerate(column) if raises] for column in zip(*rows, strict=True)]


def everywhere(texts, frame, table, folder, **params):
    """For each text its column, which must be the same in Spark's expressions, on a table and on rows."""
    model, names = pipeline(texts, engine="native", **params), [f"y{at}" for at in range(len(texts))]
    plan = served(model, frame.schema, folder)
    whole, rows = plan.transform(table), plan.transform(table.to_pylist())
    in_spark = dict(zip(texts, spark_columns(model.transform(frame).select(names)), strict=True))
    for text, name in zip(texts, names, strict=True):
        assert arrow_column(whole[name]) == in_spark[text], text
        assert arrow_column(pa.array([row[name] for row in rows], whole[name].type)) == in_spark[text], text
    return in_spark


def from_spark(texts, frame):
    """For each text, the column that Spark itself computes."""
    result = frame.selectExpr(*(f"{text} as y{at}" for at, text in enumerate(texts)))
    return dict(zip(texts, spark_columns(result), strict=True))
