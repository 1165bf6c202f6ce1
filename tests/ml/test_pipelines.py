"""FeaturePipeline, and sparkops stages among Spark ML's own."""

import inspect
import re

import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sparkops import ml
from sparkops.tensorboard import ScalarLogger
from tests.helpers import column, counting_scans, physical_plan


@pytest.fixture
def people(spark):
    return spark.range(200).selectExpr(
        "if(id % 10 = 0, null, id) as age",
        "concat('city ', if(id < 150, id % 50, id)) as city",
        "double(id between 50 and 149) as label",
    )


def feature_stages():
    return [
        ml.Impute(inputCol="age", outputCol="filled", strategy="median"),
        ml.Vocabulary(inputCol="city", outputCol="city_id", minCount=2),
        ml.Discretize(inputCol="filled", outputCol="bucket", numBuckets=4),
        ml.Scale(inputCol="age", outputCol="scaled"),
        ml.Cross(inputCols=["city_id", "bucket"], outputCol="crossed", numBuckets=8),
        ml.OneHot(inputCols=["bucket", "crossed"], outputCols=["hot", "hot2"]),
        ml.Assemble(inputCols=["hot", "hot2"], outputCol="features"),
    ]


@pytest.mark.classic
def test_scans_follow_depth_and_rows_go_to_python_once(people, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("SPARKOPS_JVM", "0")
    counted, scans = counting_scans(people)
    model = ml.FeaturePipeline(stages=feature_stages()).copy().fit(counted)
    assert scans() == 2
    model.copy().save(str(tmp_path / "model"))
    loaded = ml.FeaturePipelineModel.load(str(tmp_path / "model"))
    assert len(re.findall("ArrowEvalPython|MapInArrow", physical_plan(loaded.transform(people)))) == 1
    assert (
        loaded.transform(people).collect() == Pipeline(stages=feature_stages()).fit(people).transform(people).collect()
    )
    loaded.explain()
    printed = capsys.readouterr().out
    assert re.search(r"Impute +age -> filled +native", printed) and re.search(
        r"Cross .* -> crossed +(arrow|pandas)", printed
    )
    assert "Scans to fit: 2\nCrossings into Python: 1" in printed


def test_summary(spark, people):
    model = ml.FeaturePipeline(stages=feature_stages()).fit(people)
    rows = {row["column"]: row for row in model.summary().rows}
    assert (rows["age"]["null_rate"], rows["city"]["null_rate"]) == (0.1, 0)
    assert (rows["city_id"]["coverage"], rows["city_id"]["counts"]) == (0.75, [0, 50] + [3] * 50)
    assert rows["bucket"]["used"] == 4 and sum(rows["bucket"]["counts"]) == 200
    marked = ml.FeaturePipelineModel([ml.Bucketize(inputCol="id", outputCol="<b>", boundaries=[1, 9])])
    summary = marked.summary(spark.range(4))
    assert re.search(r"<b> +Bucketize +0.0% +2 of 3 +75.0%", str(summary))
    assert "<td>&lt;b&gt;</td>" in summary._repr_html_()


@pytest.mark.parametrize("pipeline", [Pipeline, ml.FeaturePipeline])
def test_a_cross_validator_tunes_saves_and_loads(spark, pipeline, people, tmp_path):
    buckets = ml.Discretize(inputCol="age", outputCol="bucket", handleNull="keep")
    stages = [buckets, ml.OneHot(inputCol="bucket", outputCol="features"), LogisticRegression(maxIter=3)]
    validator = CrossValidator(
        estimator=pipeline(stages=stages),
        estimatorParamMaps=ParamGridBuilder().addGrid(buckets.numBuckets, [2, 4]).build(),
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        seed=1,
    )
    fitted = validator.fit(people)
    assert fitted.avgMetrics[0] < 0.7 and fitted.avgMetrics[1] > 0.9
    fitted.write().save(str(tmp_path / "fitted"))
    loaded = CrossValidatorModel.load(str(tmp_path / "fitted"))
    assert type(loaded.bestModel) is (PipelineModel if pipeline is Pipeline else ml.FeaturePipelineModel)
    assert loaded.bestModel.stages[0].getBoundariesArray() == [[51, 101, 151]]
    assert [list(grid.values()) for grid in loaded.getEstimatorParamMaps()] == [[2], [4]]
    assert column(loaded.transform(people), "prediction") == column(fitted.transform(people), "prediction")


def test_forced_engines_are_kept_in_order(spark):
    engines = ["pandas", "native", "arrow", "auto", "native", "pandas"]
    stages = [ml.ScaleModel(inputCol="id", outputCol="id", centers=[-1], spreads=[0.5], engine=e) for e in engines]
    assert column(ml.FeaturePipelineModel(stages).transform(spark.range(2)), "id") == [126.0, 190.0]


def test_nothing_needs_the_context_a_cache_or_a_setting(spark, people, monkeypatch, tmp_path):
    def refuse(owner, name):
        """PySpark's own code may still use it."""
        real = inspect.getattr_static(owner, name)

        def guarded(self):
            assert not inspect.stack(0)[1].frame.f_globals["__name__"].startswith("sparkops"), f"{name} is refused"
            return real.__get__(self, owner)

        monkeypatch.setattr(owner, name, property(guarded))

    for name in ("cache", "persist"):
        refuse(type(people), name)
    refuse(type(spark.conf), "get")
    if type(spark) is SparkSession:  # Connect lacks these by itself.
        refuse(SparkSession, "sparkContext")
        refuse(type(people), "rdd")
    result = ml.FeaturePipeline(stages=feature_stages()).fit(people).transform(people)
    with ScalarLogger(tmp_path) as log:
        assert log.summarize(result, ["features"], ["sum"], step=0) == {"sum_output_features": 400}


def test_a_fitted_model_transforms_a_stream(spark, people, tmp_path):
    model = ml.FeaturePipeline(stages=feature_stages()).fit(people)
    people.write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema(people.schema).option("maxFilesPerTrigger", 1).parquet(str(tmp_path / "in"))
    extra = ml.Cast(inputCol="scaled", outputCol="text", to="string", engine="pandas")
    writer = extra.transform(model.transform(stream)).writeStream.option("checkpointLocation", str(tmp_path / "state"))
    writer.trigger(availableNow=True).start(str(tmp_path / "out"), "parquet").awaitTermination()
    order = ["city", "age"]
    streamed = spark.read.parquet(str(tmp_path / "out")).orderBy(order)
    assert streamed.collect() == extra.transform(model.transform(people)).orderBy(order).collect()

    with pytest.raises(ValueError, match="cannot run on a stream"):
        ml.Scale(inputCol="age", outputCol="y").fit(stream)
    with pytest.raises(ValueError, match="cannot run on a stream. Call it inside foreachBatch"):
        ml.GroupAnyReduce(inputCol="age", outputCol="y").transform(stream)
    with ScalarLogger(tmp_path / "log") as log, pytest.raises(ValueError, match="summarize inside foreachBatch"):
        log.watch(stream, ["age"])


def test_an_exported_model_reads_columns_as_training_did(spark, tmp_path):
    ml.export(ml.Bucketize(inputCol="x", outputCol="y", boundaries=[0.7]), tmp_path / "float", schema="x float")
    frame = spark.range(1).select(F.lit(0.69999999).alias("x"))
    assert tuple(ml.ExportedModel(path=tmp_path / "float").transform(frame).first()) == (0.69999999, 1)
    ml.export(ml.Bucketize(inputCol="x", outputCol="y", boundaries=[0.7]), tmp_path / "int", schema="x int")
    with pytest.raises(ValueError, match='column "x" is double, but the model was trained on int'):
        ml.ExportedModel(path=tmp_path / "int").transform(frame)
