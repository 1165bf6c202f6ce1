"""Settings that change how Spark reads names. The contract suite runs under these and others."""

import pandas as pd
import pytest
from pyspark.ml import Pipeline

import sparkops
from sparkops import functions as so
from sparkops import ml
from sparkops.tensorboard import ScalarLogger
from tests.helpers import setting


def test_a_case_sensitive_session_keeps_both_columns(spark, tmp_path):
    frame = spark.range(3).selectExpr("id as a")
    stages = [
        ml.Scale(inputCol="a", outputCol="A"),
        ml.Bucketize(inputCols=["a", "A"], outputCols=["b", "B"], boundaries=[-1, 0, 1, 2, 2]),
        ml.Discretize(inputCol="a", outputCol="c", numBuckets=2),
    ]
    expected = {"a": 2, "A": 1.0, "b": 5, "B": 3, "c": 1}
    with setting(spark, "spark.sql.caseSensitive", True):
        for pipeline in (ml.FeaturePipeline, Pipeline):
            model = pipeline(stages=stages).fit(frame)
            assert model.transform(frame).collect()[2].asDict() == expected
            ml.export(model, tmp_path, overwrite=True)
            plan = sparkops.load(tmp_path)
            assert plan.transform_row({"a": 2}) == expected
            assert plan.transform(pd.DataFrame({"a": [2]})).to_dict("records") == [expected]
        assert ml.ExportedModel(path=tmp_path).transform(frame).collect()[2].asDict() == expected
        with pytest.raises(ValueError, match='column "A" already exists'):
            stages[0].fit(model.transform(frame))
        assert ml.GroupAnyReduce(groupCols=["a"], inputCol="a", outputCol="A").transform(frame).columns == ["a", "A"]
    with pytest.raises(ValueError, match="Set spark.sql.caseSensitive to true"):
        ml.ExportedModel(path=tmp_path).transform(frame)


def test_otherwise_an_output_replaces_its_input_in_any_case(spark, tmp_path):
    frame, stage = spark.sql("select 7 as a, 0 as z"), ml.Bucketize(inputCol="a", outputCol="A", boundaries=[1])
    ml.export(stage, tmp_path, schema=frame.schema)
    assert list(sparkops.load(tmp_path).transform_row({"a": 7, "z": 0}).items()) == [("A", 1), ("z", 0)]
    assert stage.transform(frame).first().asDict() == {"A": 1, "z": 0}
    with setting(spark, "spark.sql.caseSensitive", True):
        assert ml.ExportedModel(path=tmp_path).transform(frame).first().asDict() == {"A": 1, "z": 0}


def test_a_name_is_never_a_regex(spark, engine, tmp_path):
    price = "price (usd)"
    frame = spark.range(3).selectExpr("id", "named_struct('a+', id)", "0").toDF(price, "s", ".*")
    stages = [ml.Scale(inputCols=[price, "s.a+"], outputCols=[price, "z|"], engine=engine)]
    best = ml.GroupChooseMaximum(
        groupCols=[".*"], inputCol=price, orderCols=["s.a+"], selectionCriteria="MAXIMUM_MAXIMUM"
    )
    with setting(spark, "spark.sql.parser.quotedRegexColumnNames", True), ScalarLogger(tmp_path) as log:
        result = ml.FeaturePipeline(stages=stages).fit(frame).transform(frame)
        assert best.transform(result).first().asDict(True) == {price: 1.0, "s": {"a+": 2}, ".*": 0, "z|": 1.0}
        assert frame.select(so.bucketize(price, [0], engine=engine)).first()[:] == (1,)
        assert log.summarize(frame, [price], ["sum"], step=0) == {f"sum_output_{price}": 3}
