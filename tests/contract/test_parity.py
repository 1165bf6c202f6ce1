"""However rows get from Spark to a plan, it gives Spark's result, or says why it cannot."""

import random
import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.linalg import DenseVector, VectorUDT
from pyspark.sql import types as T

import sparkops
from sparkops import ml
from tests.contract import generated
from tests.contract.test_contract import ALL, NAMES
from tests.helpers import NAN, exact, setting

# All that pandas can lose: the digits of a long integer beside a null. It also takes NaN for null.
REASONS = "may have lost digits|but the model was trained on bigint"


def plan_of(stage, schema, folder):
    ml.export(stage, folder, schema=schema, overwrite=True)
    return sparkops.load(folder)


def values(served, name="y"):
    return pa.array(served[name]).to_pylist()


def without(cell, unwanted):
    if isinstance(cell, list):
        return [without(item, unwanted) for item in cell]
    return None if isinstance(cell, int | float) and unwanted(cell) else cell


@pytest.mark.parametrize("seed", range(2))
def test_any_frame_is_served_to_sparks_result_or_refused_with_the_reason(spark, tmp_path, seed):
    """The odd seed leaves out what pandas cannot keep, so nothing may be refused."""
    draw, is_lossless = random.Random(seed), seed % 2
    cases = draw.sample(ALL, 120)
    rows = [[generated.cell(draw, ddl) for ddl in NAMES] for _ in range(25)]
    rows = [[*row[:-1], DenseVector([]) if row[-1] is None else row[-1]] for row in rows]  # `toArrow` fails on a null.
    rows = without(rows, lambda x: x != x or (type(x) is int and abs(x) >= 2**53)) if is_lossless else rows
    ddl = ", ".join(f"{name} {ddl}" for ddl, name in NAMES.items() if ddl != "vector")
    frame = spark.createDataFrame(rows, spark.createDataFrame([], ddl).schema.add(NAMES["vector"], VectorUDT()))
    as_pandas_has_it = spark.createDataFrame(without(rows, lambda x: x != x), frame.schema)
    stages = [case.stage(f"y{at}") for at, case in enumerate(cases)]
    from_spark = ml.FeaturePipelineModel(stages).transform(frame.union(as_pandas_has_it)).collect()

    collected, tables, in_pandas = frame.collect(), [frame.toArrow()] if hasattr(frame, "toArrow") else [], []
    for by_arrow in (False, True):
        with setting(spark, "spark.sql.execution.arrow.pyspark.enabled", by_arrow):
            in_pandas.append(frame.toPandas())
    refused = 0
    for at, stage in enumerate(stages):
        plan, name = plan_of(stage, frame.schema, tmp_path), f"y{at}"
        expected = exact([row[name] for row in from_spark[: len(rows)]])
        assert exact([plan.transform_row(row)[name] for row in collected]) == expected, cases[at]
        assert all(exact(plan.transform(table)[name].to_pylist()) == expected for table in tables), cases[at]
        expected = exact([row[name] for row in from_spark[len(rows) :]])
        for table in in_pandas:
            try:
                found = exact(values(plan.transform(table), name))
            except ValueError as reason:
                found, refused = str(reason), refused + 1
            assert found == expected or (not is_lossless and re.search(REASONS, str(found))), (cases[at], found)
    assert is_lossless or 0 < refused < len(stages)


def test_a_null_double_through_pandas(spark, tmp_path):
    frame = spark.createDataFrame([(1.0,), (None,)], "x double")
    table, buckets = frame.toPandas(), ml.Bucketize(inputCol="x", outputCol="y", boundaries=[0])
    assert values(plan_of(buckets, frame.schema, tmp_path).transform(table)) == [1, None]
    plan = plan_of(buckets.setHandleInvalid("keep"), frame.schema, tmp_path)
    assert values(plan.transform(table.astype(object))) == [1, None]
    assert values(plan.transform(table, nan_is_null=False)) == [1, 2]
    assert plan.transform(pa.table({"x": [1.0, NAN]}))["y"].to_pylist() == [1, 2]
    assert [plan.transform_row({"x": NAN}, nan_is_null=flag)["y"] for flag in (False, True)] == [2, None]


@pytest.mark.parametrize("gap", [NAN, pd.NA, np.float32("nan"), pd.NaT])
@pytest.mark.parametrize("container", [list, lambda items: np.array(items, object)])
def test_a_gap_inside_an_array_is_null(tmp_path, gap, container):
    schema = T.StructType().add("x", T.ArrayType(T.StringType())).add("n", T.ArrayType(T.LongType()))
    stage = ml.VocabularyModel(inputCols=["x", "n"], outputCols=["y", "m"], labelsArray=[["a"], [2**60 + 1]])
    plan, row = plan_of(stage, schema, tmp_path), {"x": container(["a", gap]), "n": container([2**60 + 1, gap])}
    served = plan.transform(pd.DataFrame([row, {"x": gap, "n": gap}]))
    assert values(served) == values(served, "m") == [[2, 0], None]
    assert plan.transform_row(row)["y"] == [2, 0]


def test_a_gap_among_numbers_that_were_text_is_null(tmp_path):
    plan = plan_of(ml.Cast(inputCol="x", outputCol="y", to="float64"), T.StructType().add("x", "string"), tmp_path)
    assert values(plan.transform(pd.DataFrame({"x": [1.5, NAN]}))) == [1.5, None]


def test_a_date_is_read_from_iso_text_and_from_a_midnight(tmp_path):
    stage = ml.VocabularyModel(inputCol="x", outputCol="y", labelsArray=[["2024-02-29"]])
    plan = plan_of(stage, T.StructType().add("x", "date"), tmp_path)
    for given in (date(2024, 2, 29), "2024-02-29", pd.Timestamp("2024-02-29")):
        assert values(plan.transform(pd.DataFrame({"x": [given, None]}))) == [2, 0]
    for given in ("29/02/2024", datetime(2024, 2, 29, 12)):
        with pytest.raises(ValueError, match='column "x" holds .*trained on date'):
            plan.transform_row({"x": given})


def test_text_is_padded_as_a_char_column_was(spark, tmp_path):
    columns = "x char(4), s struct<m: map<string, char(9)>, v: varchar(9), a: array<char(3)>>"
    spark.sql(f"create table chars ({columns}) using parquet location '{tmp_path}/t'")
    try:
        spark.sql("insert into chars values ('US', struct(map(), 'v', array('é')))")
        frame = spark.table("chars")
        model = ml.Vocabulary(inputCols=["x", "s.v", "s.a"], outputCols=["y", "v", "a"]).fit(frame)
        row = model.transform(frame).first()
    finally:
        spark.sql("drop table chars")
    assert (model.getLabelsArray(), row[2:]) == ([["US  "], ["v"], ["é  "]], (2, 2, [2]))
    model.save(str(tmp_path / "saved"))
    plan = plan_of(ml.VocabularyModel.load(str(tmp_path / "saved")), None, tmp_path / "model")
    short = {"x": "US", "s": {"v": "v", "a": ["é"]}}
    for given in (short, short | {"x": "US  "}):
        assert plan.transform_row(given) == given | {"y": 2, "v": 2, "a": [2]}
    assert values(plan.transform(pd.DataFrame([short]))) == [2]
    unpadded = spark.createDataFrame([short], "x string, s struct<v: string, a: array<string>>")
    assert ml.ExportedModel(path=tmp_path / "model").transform(unpadded).first()[::2] == ("US", 2, [2])


def test_an_exported_model_refuses_doubles_where_it_hashed_text(spark, tmp_path):
    ml.export(ml.HashBucket(inputCol="x", outputCol="y", numBuckets=9), tmp_path, schema="x string")
    with pytest.raises(ValueError, match='column "x" is double, but the model was trained on string'):
        ml.ExportedModel(path=tmp_path).transform(spark.sql("select 1D as x"))
