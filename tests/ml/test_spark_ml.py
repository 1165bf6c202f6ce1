"""sparkops' stages do what any Spark ML stage does: load, pickle, copy and have subclasses."""

import copy
import pickle

import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import Binarizer
from pyspark.ml.param import Param, Params
from pyspark.ml.param.shared import HasSeed
from pyspark.sql import functions as F

import sparkops
from sparkops import ml
from tests.helpers import column


@pytest.fixture
def frame(spark):
    return spark.range(3).selectExpr("double(id) as x", "string(id) as s")


def fitted(frame, *more):
    stages = [ml.Scale(inputCol="x", outputCol="y"), ml.Vocabulary(inputCol="s", outputCol="id"), *more]
    return ml.FeaturePipeline(stages=stages).fit(frame)


def test_sparks_own_readers_load_our_pipelines(frame, tmp_path):
    casts = [ml.Cast(inputCol="id", outputCol="id", to="int8") for _ in range(7)]  # Ten stages take two digits.
    fitted(frame, *casts, Binarizer(inputCol="y", outputCol="b")).save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    assert [row[2:] for row in loaded.transform(frame).collect()] == [(-1, 2, 0), (0, 3, 0), (1, 4, 1)]
    ml.FeaturePipeline(stages=casts[:1]).save(str(tmp_path / "unfitted"))
    assert [stage.uid for stage in Pipeline.load(str(tmp_path / "unfitted")).getStages()] == [casts[0].uid]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_pickle_and_deepcopy(frame, tmp_path, duplicate):
    model = fitted(frame)
    twin = duplicate(model)
    model.stages[0].setCenters([9.0])
    assert [row[2:] for row in twin.transform(frame).collect()] == [(-1, 2), (0, 3), (1, 4)]
    assert duplicate(ml.FeaturePipeline(stages=[ml.Scale(strategy="minmax")])).getStages()[0].getStrategy() == "minmax"
    ml.export(twin, tmp_path)
    plan, row = sparkops.load(tmp_path), {"x": 2.0, "s": "0"}
    assert plan.transform_row(row) == duplicate(plan).transform_row(row) == row | {"y": 1.0, "id": 2}


def test_a_copy_keeps_its_training_data_and_a_pickle_says_that_it_has_none(frame):
    model = fitted(frame)
    assert copy.deepcopy(model).copy().summary().rows[-1]["used"] == 3
    with pytest.raises(ValueError, match="Pass a DataFrame to summary"):
        pickle.loads(pickle.dumps(model)).summary()


class ShiftedBuckets(ml.Bucketize, HasSeed):
    shift = Param(Params._dummy(), "shift", "what is added to each bucket")

    def __init__(self, shift=100, **params):
        super().__init__(**params)
        self._set(shift=shift)

    def getShift(self):
        return int(self.getOrDefault(self.shift))

    def _transform(self, dataset):
        return super()._transform(dataset).withColumn("b", F.col("b") + self.getShift())


class ScaleOfPositives(ml.Scale):
    def _fit(self, dataset):
        return super()._fit(dataset.where("x > 0"))


def test_an_overridden_transform_runs_and_is_not_exported(frame, tmp_path):
    stage = ShiftedBuckets("10", inputCol="y", outputCol="b", boundaries=[0])
    fitted(frame, stage, ml.Scale(inputCol="b", outputCol="z", strategy="maxabs")).save(str(tmp_path / "model"))
    model = ml.FeaturePipelineModel.load(str(tmp_path / "model"))
    assert [row[-2:] for row in model.transform(frame).collect()] == [(10, 10 / 11), (11, 1), (11, 1)]
    assert stage.hasDefault("seed") and stage.getHandleInvalid() == "error"
    with pytest.raises(ValueError, match="export: ShiftedBuckets overrides"):
        ml.export(model, tmp_path / "refused")
    ml.export(ml.FeaturePipelineModel(model.stages[:2]), tmp_path / "before")


def test_an_overridden_fit_runs_and_its_model_is_exported(frame, tmp_path):
    stages = [
        ScaleOfPositives(inputCol="x", outputCol="y", strategy="minmax"),
        ml.Cast(inputCol="s", outputCol="n", to="int8"),
    ]
    model = ml.FeaturePipeline(stages=stages).fit(frame)
    assert column(model.transform(frame)) == [-1, 0, 1]
    ml.export(model, tmp_path)
    assert sparkops.load(tmp_path).inputs == {"x": "double", "s": "string"}
