"""Every row-wise op gives the reference's values and types on every engine and in serving."""

import contextlib
import os
import pickle
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import SparseVector, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

import sparkops
from sparkops import ml
from sparkops.ml.base import RowWise
from sparkops.ops import Op
from sparkops.ops.base import FromSparkML
from tests.contract import generated, reference
from tests.contract.cases import CELLS, GROUPS, NAMES, STORED
from tests.helpers import NAN, exact, frame_of, setting

ALL = [case for cases in GROUPS.values() for case in cases]


@pytest.fixture(scope="module")
def folder(spark, tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "cells"
    ddl = ", ".join(f"{name} {ddl}" for ddl, name in NAMES.items() if ddl != "vector")
    schema = spark.createDataFrame([], f"row int, {ddl}").schema.add(T.StructField(NAMES["vector"], VectorUDT()))
    rows = list(zip(range(generated.ROWS), *CELLS.values(), strict=True))
    spark.createDataFrame(rows, schema).coalesce(1).write.parquet(str(path))
    return path


@pytest.fixture(scope="module")
def frame(spark, folder):
    cells = spark.read.parquet(str(folder))
    return cells.union(cells.where("row < 0"))  # With an empty partition.


def model_of(cases, engine="auto"):
    return ml.FeaturePipelineModel([case.stage(f"y{at}", engine) for at, case in enumerate(cases)])


def assert_values(cases, rows):
    assert len(rows) == generated.ROWS
    for at, case in enumerate(cases):
        for row, expected in zip(rows, case.expected(), strict=True):
            given = None if isinstance(case.inputs, list) else CELLS[case.inputs][row["row"]]
            assert exact(row[f"y{at}"]) == exact(expected), (case, row["row"], given)


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize(
    ("engine", "ansi"), [("jvm", True), ("native", True), ("native", False), ("arrow", False), ("pandas", True)]
)
def test_engines(spark, frame, group, engine, ansi):
    cases = [case for case in GROUPS[group] if case.runs_on(engine)]
    if not cases:
        pytest.skip("This backend has none of these ops.")
    with setting(spark, "spark.sql.ansi.enabled", ansi):
        result = model_of(cases, engine).transform(frame)
        rows = result.collect()
    assert_values(cases, rows)
    types = dict(result.dtypes)
    assert [types[f"y{at}"] for at in range(len(cases))] == [case.output_type for case in cases]
    assert result.schema.fields[: len(frame.columns)] == frame.schema.fields
    for ddl, name in NAMES.items():
        assert exact([row[name] for row in rows]) == exact(CELLS[ddl])


UNUSUAL_SETTINGS = {
    "spark.sql.caseSensitive": True,
    "spark.sql.parser.quotedRegexColumnNames": True,
    "spark.sql.parser.escapedStringLiterals": True,
    "spark.sql.ansi.enabled": True,
    "spark.sql.ansi.doubleQuotedIdentifiers": True,
    "spark.sql.ansi.enforceReservedKeywords": True,
    "spark.sql.session.timeZone": "Pacific/Kiritimati",
    "spark.sql.datetime.java8API.enabled": True,
    "spark.sql.execution.arrow.maxRecordsPerBatch": 1,
    "spark.sql.execution.pandas.convertToArrowArraySafely": True,
    "spark.sql.jsonGenerator.ignoreNullFields": False,
    "spark.sql.legacy.createEmptyCollectionUsingStringType": True,
    "spark.sql.decimalOperations.allowPrecisionLoss": False,
}


def test_unusual_settings_change_nothing(spark, frame, engine):
    cases = [case for case in ALL if case.runs_on(engine)]
    with contextlib.ExitStack() as stack:
        for key, value in UNUSUAL_SETTINGS.items():
            stack.enter_context(setting(spark, key, value))
        result = model_of(cases, engine).transform(frame.withColumn("price (usd)", F.col("row")))
        rows = result.collect()
    assert_values(cases, rows)
    assert [row["price (usd)"] for row in rows] == list(range(generated.ROWS))


def test_all_ops_together_with_auto(frame):
    assert_values(ALL[::3], model_of(ALL[::3]).transform(frame).collect())


@pytest.mark.parametrize("engine", ["auto", "jvm"])
def test_each_op_alone(frame, engine):
    """A narrow projection is compiled whole, which the wide ones above are not."""
    for case in {(case.kind, case.define): case for case in reversed(ALL) if case.runs_on(engine)}.values():
        assert_values([case], case.stage("y0", engine).transform(frame).select("row", "y0").collect())


@pytest.mark.parametrize("group", GROUPS)
def test_serving(frame, folder, group, tmp_path):
    cases = GROUPS[group]
    ml.export(model_of(cases), tmp_path, schema=frame.schema)
    plan, table = sparkops.load(tmp_path), pq.read_table(folder)
    assert [plan.outputs[f"y{at}"] for at in range(len(cases))] == [case.output_type for case in cases]

    slices = [table.slice(0, 0), table.slice(0, 3), table.slice(3, 1), table.slice(4, 30), table.slice(34)]
    assert_values(cases, [row for part in slices for row in plan.transform(part).to_pylist()])
    assert_values(cases, [plan.transform_row(row) for row in table.to_pylist()])
    from_pandas = plan.transform(table.to_pandas(types_mapper=pd.ArrowDtype))
    assert_values(cases, pa.table({name: pa.array(from_pandas[name]) for name in from_pandas}).to_pylist())


CAST_SOURCES = [ddl for ddl in generated.VALUES if ddl != "date"]


def refused_by_cast(ddl, to):
    """A blank text is null, and never invalid."""
    given = (x for x in generated.VALUES[ddl] if str(x).strip(reference.BLANK))
    return [x for x in given if reference.cast(x, ddl, to, "null") is None]


@pytest.mark.parametrize("to", STORED)
def test_a_strict_cast_passes_what_is_valid(spark, engine, to):
    sources = [ddl for ddl in CAST_SOURCES if to != "string" or engine != "native" or ddl not in ("float", "double")]
    columns = []
    for ddl in sources:
        refused = set(map(repr, refused_by_cast(ddl, to)))
        columns.append([None if repr(x) in refused else x for x in CELLS[ddl]])
    names = [NAMES[ddl] for ddl in sources]
    valid = spark.createDataFrame(list(zip(*columns, strict=True)), ", ".join(map("{} {}".format, names, sources)))
    rows = ml.Cast(inputCols=names, outputCols=names, to=to, engine=engine).transform(valid.coalesce(1)).collect()
    expected = [[reference.cast(x, ddl, to, "null") for x in own] for ddl, own in zip(sources, columns, strict=True)]
    assert exact(list(zip(*rows, strict=True))) == exact(expected)


@pytest.mark.parametrize("to", [to for to in STORED if to != "string"])
def test_a_strict_cast_refuses_the_rest(spark, to, tmp_path):
    complaint = rf'Cast: column "x" holds (?s:.+), which is not a valid {to}\. Set handleInvalid'
    for ddl in CAST_SOURCES:
        stage, refused = ml.Cast(inputCol="x", outputCol="y", to=to), refused_by_cast(ddl, to)
        if not refused:
            continue
        cells = frame_of(spark, ddl, refused[:1]).coalesce(1)
        ml.export(stage, tmp_path, schema=cells.schema, overwrite=True)
        plan = sparkops.load(tmp_path)
        for engine in ("native", "auto"):
            with pytest.raises(Exception, match=complaint):
                stage.setEngine(engine).transform(cells).collect()
        for value in refused:
            with pytest.raises(ValueError, match=complaint) as by_kernel:
                plan.transform(pa.table({"x": [value]}))
            with pytest.raises(ValueError, match=re.escape(str(by_kernel.value))):
                plan.transform_row({"x": value})


HOLED = {"x": None, "v": None, "a": None, "n": 1.0, "t": None}
HUGE = {"type": 0, "size": 2**31 - 1, "indices": [], "values": []}


@pytest.mark.parametrize(
    ("stage", "row", "message"),
    [
        (ml.Bucketize(inputCol="a", outputCol="y", boundaries=[0]), {"a": [1.0, NAN]}, '"a" holds NaN'),
        (ml.Bucketize(inputCol="v", outputCol="y", boundaries=[0]), {"v": HUGE}, "Vector of size 2147483647, past"),
        (ml.OneHot(inputCol="a", outputCol="y", size=3), {"a": [1.0, 2.5]}, "holds 2.5, which is not an id"),
        (ml.Cross(inputCols=["a", "a"], outputCol="y", numBuckets=9), {"a": [1.0] * 400}, "160,000 combinations"),
        (
            ml.Cross(inputCols=["t", "a"], outputCol="y", numBuckets=9),
            {"t": "é" * 4097, "a": [1.0] * 8192},
            "more text",
        ),
        (ml.Assemble(inputCols=["n", "x"], outputCol="y", handleNull="error"), {}, '"x" holds null. Impute'),
        (ml.Assemble(inputCols=["n", "a"], outputCol="y", handleNull="zero"), {}, '"a" holds a null array'),
        (ml.Assemble(inputCols=["n", "v"], outputCol="y", handleNull="nan"), {}, '"v" holds a null Vector'),
        (ml.Assemble(inputCols=["n", "v"], outputCol="y"), {"v": HUGE}, "together they make 2,147,483,648"),
    ],
)
def test_a_refusal_is_worded_as_the_kernels(spark, stage, row, message, tmp_path):
    schema = T.StructType().add("x", "double").add("n", "double").add("a", T.ArrayType(T.DoubleType()))
    ml.export(stage, tmp_path, schema=schema.add("v", VectorUDT()).add("t", "string"))
    plan = sparkops.load(tmp_path)
    with pytest.raises(ValueError, match=message) as by_kernel:
        plan.transform(pa.Table.from_pylist([HOLED | row]))
    with pytest.raises(ValueError, match=re.escape(str(by_kernel.value))):
        plan.transform_row(HOLED | row)
    if os.environ.get("SPARKOPS_JVM") != "0":
        cells = HOLED | row | ({"v": SparseVector(HUGE["size"], {})} if "v" in row else {})
        with pytest.raises(Exception, match=re.escape(str(by_kernel.value))):
            stage.copy().setEngine("jvm").transform(spark.createDataFrame([cells], schema)).collect()


def test_native_is_refused_where_there_is_none(frame):
    for case in ALL:
        if not case.native:
            with pytest.raises(ValueError, match="no native expression"):
                case.stage("y", "native").transform(frame)


def test_every_op_and_row_wise_stage_has_cases():
    stages = {kind for kind in map(vars(ml).get, ml.__all__) if isinstance(kind, type) and issubclass(kind, RowWise)}
    assert {case.kind for case in ALL} == stages
    ours = {name for name, kind in Op.by_name.items() if not issubclass(kind, FromSparkML)}  # test_stock.py has those.
    assert {step.op.name for case in ALL for step in case.stage("y")._steps()} == {*ours, "tests.times"}


def test_every_stage_can_be_pickled():
    stages = [kind() for kind in map(vars(ml).get, ml.__all__) if isinstance(kind, type)]
    assert list(map(repr, pickle.loads(pickle.dumps(stages)))) == list(map(repr, stages))


def test_every_row_wise_stage_saves_and_loads(frame, tmp_path):
    cases = list({(case.kind, case.index): case for case in ALL}.values())
    model_of(cases).save(tmp_path / "model")
    assert_values(cases, ml.FeaturePipelineModel.load(tmp_path / "model").transform(frame).collect())


@pytest.mark.parametrize("group", GROUPS)
def test_each_result_has_a_baseline_that_its_own_rows_match(frame, folder, group, tmp_path):
    cases = list({(case.kind, case.output_type): case for case in GROUPS[group]}.values())
    ml.export(model_of(cases), tmp_path, baseline=frame)
    drift = sparkops.load(tmp_path).compare(pq.read_table(folder))
    assert {row["column"] for row in drift.rows} >= {f"y{at}" for at in range(len(cases))}
    assert {row["column"]: row[key] for row in drift.rows for key in ("psi", "length_psi") if row[key]} == {}
    assert ml.ExportedModel(path=tmp_path).compare(frame).rows == drift.rows
