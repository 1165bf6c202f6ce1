"""The promises that the project makes about itself."""

import inspect
import pickle
import re
from datetime import date

import pyarrow as pa
import pytest
from pyspark.ml import PipelineModel
from pyspark.ml.param import Param

import sparkops
from sparkops import functions, ml, tensorboard
from sparkops.drift.result import Drift
from sparkops.job.cli import _parser
from sparkops.serving.plan import ServingPlan
from sparkops.tensorboard.recorder import Recorder
from tests.helpers import ROOT, column, exact


def public_signatures():
    def signature(name, function):
        parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
        return f"{name}{inspect.Signature(parameters)}"

    for module in (sparkops, functions, ml, tensorboard, sparkops.testing):
        yield from (signature(f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)
    for kind in (tensorboard.ScalarLogger, Recorder, ServingPlan, ml.FeaturePipelineModel, ml.ExportedModel, Drift):
        for name in sorted(name for name in vars(kind) if not name.startswith("_")):
            if isinstance(member := getattr(kind, name), Param) or re.match("[gs]et[A-Z]", name):
                continue  # The constructor's line pins these.
            yield signature(f"{kind.__name__}.{name}", member) if callable(member) else f"{kind.__name__}.{name}"
    for command, parser in _parser()._subparsers._group_actions[0].choices.items():
        yield f"sparkops {command} " + " ".join(
            action.option_strings[-1] if action.option_strings else action.metavar for action in parser._actions
        )


def test_public_signatures_are_pinned():
    """A line may gain an optional argument, and lines may be added. Nothing else may change."""
    assert list(public_signatures()) == (ROOT / "tests/public_signatures.txt").read_text("utf-8").splitlines()


ROW = {"age": " 39", "income": None, "tags": "t1|new", "scores": [[1.0, 9.0], [4.0, 5.0]]}
ADDED = {
    "age": 39,
    "age_bucket": 1,
    "income": 20.0,
    "income_z": 0.0,
    "income_bucket": 1,
    "tag_list": ["t1", "new"],
    "tag_ids": [3, 1],
    "age_hash": 875,
    "crossed": [777, 785],
    "best": [4.0, 5.0],
    "best_at": 1,
    "best_max": [1.0, 9.0],
    "both": [[4.0, 5.0], [1.0, 9.0]],
    "any": True,
    "hot": {"type": 0, "size": 2, "indices": [1], "values": [1.0]},
    "features": {"type": 0, "size": 4, "indices": [1, 2, 3], "values": [1.0, 4.0, 5.0]},
}


def test_a_version_1_export_still_opens():
    assert exact(sparkops.load(ROOT / "tests/saved/v1/export").transform_row(ROW)) == exact(ROW | ADDED)


@pytest.mark.parametrize(
    ("kind", "name"), [(ml.FeaturePipelineModel, "feature_pipeline"), (PipelineModel, "stock_pipeline")]
)
def test_a_version_1_pipeline_still_opens(spark, kind, name):
    frame = spark.createDataFrame([ROW], "age string, income double, tags string, scores array<array<double>>")
    result = kind.load(str(ROOT / "tests/saved/v1" / name)).transform(frame).first().asDict()
    expected = ROW | (ADDED if name == "feature_pipeline" else {"age": 39, "age_bucket": 1, "income": 20.0})
    assert exact(result) == exact(expected)


ROW_2 = {"code": "US", "day": date(2024, 2, 29), "empty": None}
ADDED_2 = {
    "code_id": 2,
    "day_id": 3,
    "filled": None,
    "bucket": None,
    "features": {"type": 1, "size": None, "indices": None, "values": [2.0, 3.0, 0.0]},
}


def test_a_version_2_export_still_opens():
    assert exact(sparkops.load(ROOT / "tests/saved/v2/export").transform_row(ROW_2)) == exact(ROW_2 | ADDED_2)


@pytest.mark.parametrize("kind", [ml.FeaturePipelineModel, PipelineModel])
def test_a_version_2_pipeline_still_opens(spark, kind):
    row = ROW_2 | {"code": "US  "}
    frame = spark.createDataFrame([row], "code string, day date, empty double")
    result = kind.load(str(ROOT / "tests/saved/v2/feature_pipeline")).transform(frame).first().asDict()
    assert exact(result) == exact(row | ADDED_2)


def test_a_version_3_export_still_opens():
    plan, row = sparkops.load(ROOT / "tests/saved/v3/export"), {"city": "Oslo", "sizes": [1.0, 2.0]}
    features = {"type": 0, "size": 6, "indices": [3, 4, 5], "values": [1.0, 1.0, 2.0]}
    assert exact(plan.transform_row(row)) == exact(row | {"features": features})
    assert plan.feature_names("features")[2:] == ["city=Rome", "city=Oslo", "width", "height"]
    drift = plan.compare(
        pa.Table.from_pylist([row | {"city": city} for city in ("Rome", "Oslo", None, "Rome", "Oslo")])
    )
    assert [(each["column"], each["psi"], each["baseline_null_rate"]) for each in drift.rows] == [
        ("city", 0, 0.2),
        ("sizes", 0, 0),
        ("city_id", 0, 0.2),
        ("hot", 0, None),
        ("features", 0, None),
    ]


# A TargetEncode, a Pad of Bucketize's ids, a Scale of a Vector and an hour, saved before their defaults changed.
OLD_DEFAULTS = ROOT / "tests/saved/old_defaults"
OLD_ROW = {"shop": "1", "label": 0, "sizes": [1.0], "income": 1000.0, "visits": 1.0, "at": "2025-07-01T23:30:00Z"}
OLD_VALUES = {"rate": 0.25, "size_ids": [0, 0, 0], "scaled": [0.09090909090909091, 9.09090909090909e-05], "hour": 1}
OUT_OF_FOLD = [0.125, 0.2857142857142857, 0.1111111111111111, 0.125, 0.2857142857142857, 0.375]


def old_values_of(row):
    return {name: row[name] for name in OLD_VALUES}


def test_an_export_keeps_its_values_where_a_default_has_changed(tmp_path):
    ml.export(ml.ExportedModel(path=OLD_DEFAULTS / "export"), tmp_path)
    for folder in (OLD_DEFAULTS / "export", tmp_path):
        plan = sparkops.load(folder)
        assert exact(old_values_of(plan.transform_row(OLD_ROW))) == exact(OLD_VALUES)
        with pytest.raises(ValueError, match="no folds for its TargetEncode.*Fit the pipeline and export it again"):
            plan.to_sklearn("rate").fit([OLD_ROW])
    assert plan.to_sklearn("rate").transform([OLD_ROW]).tolist() == [[0.25]]
    assert plan.to_sklearn("size_ids").fit_transform([OLD_ROW]).tolist() == [[0, 0, 0]]
    assert sparkops.load(OLD_DEFAULTS / "export_into_field").transform_row({"user": {"age": None}})["user.age"] == 30


def test_a_pickled_plan_still_opens():
    plan = pickle.loads((OLD_DEFAULTS / "plan.pickle").read_bytes())
    assert exact(old_values_of(plan.transform_row(OLD_ROW))) == exact(OLD_VALUES)


def test_a_pickled_pipeline_still_opens(spark):
    """Its stages name the modules that held them."""
    model = pickle.loads((OLD_DEFAULTS / "stages.pickle").read_bytes())
    result = model.transform(spark.createDataFrame([(1, "a"), (7, "c")], "x bigint, s string"))
    assert [tuple(row[2:]) for row in result.collect()] == [(0, 0.0, 2, 2, 0, 1), (1, 3.0, 1, 0, None, 2)]


def test_a_saved_pipeline_keeps_its_values_where_a_default_has_changed(spark, tmp_path):
    columns = ["id as row", "string(id % 3) as shop", "int(id % 4 = 0) as label", "id * 1000.0D as income"]
    columns += ["slice(array(1.0D, 20.0D), 1, int(id % 3)) as sizes", "double(id % 2) as visits"]
    frame = spark.range(12).selectExpr(*columns, "timestamp_seconds(1751409000 + id * 3600) as at")
    model = ml.FeaturePipelineModel.load(OLD_DEFAULTS / "feature_pipeline")
    assert exact(old_values_of(model.transform(frame).collect()[1])) == exact(OLD_VALUES)
    assert column(model.transformTraining(frame), "rate")[:6] == OUT_OF_FOLD
    model.stages[0].setLabelCol("label")  # The upgrade step.
    ml.export(model, tmp_path, schema=frame.schema)
    assert sparkops.load(tmp_path).to_sklearn("rate").fit_transform([OLD_ROW | {"row": 1}]).tolist() == [
        [OUT_OF_FOLD[1]]
    ]
    refitted = ml.FeaturePipeline.load(OLD_DEFAULTS / "unfitted_pipeline").fit(frame).transform(frame).collect()
    assert exact(old_values_of(refitted[1])) == exact(OLD_VALUES | {"rate": OUT_OF_FOLD[1]})


ROW_4 = {"row": 1, "shop": "1", "mode": "car", "sizes": [1.0], "income": 1000.0, "visits": 1.0}
ADDED_4 = {
    "label": 1,
    "shares": [0.5, 0.25, 0.25],
    "size_ids": [0, 2, 2],
    "parts": {"type": 1, "size": None, "indices": None, "values": [1000.0, 1.0]},
    "scaled": {"type": 1, "size": None, "indices": None, "values": [1 / 11, 1.0]},
    "formula": 30.0,
}


def test_a_version_4_export_still_opens():
    plan = sparkops.load(ROOT / "tests/saved/v4/export")
    assert exact(plan.transform_row(ROW_4)) == exact(ROW_4 | ADDED_4)
    assert plan.transform_row({name: ROW_4[name] for name in list(ROW_4)[3:]} | {"shop": "1"})["shares"] == [1 / 3] * 3


def test_a_version_3_pipeline_still_opens(spark):
    model = ml.FeaturePipelineModel.load(ROOT / "tests/saved/v3/feature_pipeline")
    assert exact(model.transform(spark.createDataFrame([ROW_4])).first().asDict()) == exact(ROW_4 | ADDED_4)


EVENT = {"dest": "OSL", "day": date(2026, 1, 2), "text": "Late, again", "tags": {"a": 9}, "before": [1.0, 5.0]}
EVENT_ADDED = {"height": 208, "words": ["late", "again", "late again"], "usual": 3.0, "a": 4.0, "rank": 0.75}


FROM_STOCK = {
    "bucket": 1.0,
    "ranged": {"type": 1, "size": None, "indices": None, "values": [0.5, 0.48484848484848475]},
    "amount": 1.0000000000000002,
    "probability": {"type": 1, "size": None, "indices": None, "values": [0.0, 1.0]},
    "word": "yes",
}


def test_an_export_of_stock_stages_still_opens():
    """The values are those that Spark gave."""
    row = sparkops.load(ROOT / "tests/saved/v4/stock").transform_row({"city": "Oslo", "age": None})
    assert exact({name: row[name] for name in FROM_STOCK}) == exact(FROM_STOCK)


def test_a_model_of_events_still_opens(spark):
    """It is an export of version 4 and a pipeline of version 3."""
    assert sparkops.load(ROOT / "tests/saved/v4/events").transform_row(EVENT) == EVENT | EVENT_ADDED
    rows = [("OSL", date(2026, 1, day), "Late, again", {"a": 9}, x) for day, x in ((1, 1.0), (1, 5.0), (2, 0.0))]
    frame = spark.createDataFrame(rows, "dest string, day date, text string, tags map<string, int>, x double")
    result = ml.FeaturePipelineModel.load(ROOT / "tests/saved/v3/events").transform(frame).where("x = 0").first()
    assert result.asDict() == EVENT | EVENT_ADDED | {"x": 0}
