"""Exporting whole pipelines of stock stages. contract/test_stock.py has each stage's values."""

import json
import random
import runpy
import subprocess
import sys

import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel, classification, feature, regression, tuning
from pyspark.ml.evaluation import BinaryClassificationEvaluator

import sparkops
from sparkops import ml
from tests.helpers import INF, ROOT, exact
from tests.serving.node import needs_node, scored_in_node

COLUMNS = "id int, age int, rate float, city string, zip int, member boolean, bought string"
ROWS = [
    (
        at,
        None if at == 3 else 20 + at * 7 % 50,
        at % 7 / 10,
        ["Rome", "Oslo", "Lima"][at % 3],
        at % 2,
        at % 5 > 1,
        "ny"[at % 3 > 0],
    )
    for at in range(40)
]
REQUEST = {"rate": 0.5, "city": "Oslo"}


@pytest.fixture(scope="module")
def people(spark):
    return spark.createDataFrame(ROWS, COLUMNS).coalesce(1)


def stock_stages():
    return [
        feature.StringIndexer(inputCols=["city", "bought"], outputCols=["city_id", "label"]),
        feature.OneHotEncoder(inputCol="city_id", outputCol="city_hot"),
        feature.VectorAssembler(inputCols=["city_hot", "rate"], outputCol="features"),
        classification.LogisticRegression(maxIter=5),
    ]


@pytest.fixture(scope="module")
def model(people):
    return Pipeline(stages=stock_stages()).fit(people)


def served(model, folder, **options):
    ml.export(model, folder, overwrite=True, **options)
    return sparkops.load(folder)


def assert_predicts_as(model, plan, frame):
    expected = model.transform(frame).collect()
    rows = plan.transform([{name: row[name] for name in plan.inputs} for row in expected])
    assert [row["prediction"] for row in rows] == [row.prediction for row in expected]
    assert len({row.prediction for row in expected}) > 1
    return rows, expected


def test_a_pipeline_needs_no_schema_and_no_label(model, people, tmp_path):
    plan = served(model, tmp_path)
    assert plan.inputs == {"city": "string", "rate": "double"}
    assert list(plan.outputs) == ["city_id", "city_hot", "features", "rawPrediction", "probability", "prediction"]
    assert plan.feature_names("features") == ["city_hot_Rome", "city_hot_Lima", "rate"]
    assert (plan.labels("city_id"), plan.sizes["prediction"]) == (["Rome", "Lima", "Oslo"], 2)
    assert_predicts_as(model, plan, people)
    on_spark = ml.ExportedModel(path=tmp_path).transform(people).collect()
    assert exact([row.features for row in on_spark]) == exact(
        [row.features for row in model.transform(people).collect()]
    )
    assert served(model, tmp_path, outputs=["label"]).transform_row({"bought": "n"})["label"] == 1
    with pytest.raises(ValueError, match='"predicton" is not made .* Did you mean "prediction"'):
        served(model, tmp_path, outputs=["predicton"])


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (
            lambda: [feature.Imputer(inputCol="age", outputCol="y")],
            "It is filled with 44.07.*rounds to the column's type",
        ),
        (lambda: [feature.StringIndexer(inputCol="zip", outputCol="y")], 'labels such as "0", so it may hold text or'),
        (
            lambda: [feature.QuantileDiscretizer(inputCol="rate", outputCol="y")],
            "0.30000001192092896, so it may hold floats",
        ),
    ],
)
def test_a_type_that_matters_is_not_assumed(people, stages, message, tmp_path):
    model = Pipeline(stages=stages()).fit(people)
    with pytest.raises(ValueError, match=rf"whose type no stage recorded.*{message}.* Pass schema=df\.schema"):
        served(model, tmp_path)
    expected = exact([row.y for row in model.transform(people).collect()])
    ml.FeaturePipeline(stages=stages()).fit(people).save(tmp_path / "saved")
    for own, options in (
        (model, {"schema": people.schema}),
        (model, {"baseline": people}),
        (ml.FeaturePipelineModel.load(tmp_path / "saved"), {}),
    ):
        rows = served(own, tmp_path / "model", **options).transform(people.collect())
        assert exact([row["y"] for row in rows]) == expected


def test_a_vector_that_was_taken_for_a_number_is_found_out(people, tmp_path):
    frame = feature.VectorAssembler(inputCols=["id", "zip"], outputCol="v").transform(people)
    stages = [
        feature.VectorAssembler(inputCols=["v", "rate"], outputCol="w"),
        feature.MaxAbsScaler(inputCol="w", outputCol="y"),
    ]
    model = Pipeline(stages=stages).fit(frame)
    with pytest.raises(
        ValueError, match='size 2, but had 3 in fitting.*assumed "v double", "rate double". Pass schema'
    ):
        served(model, tmp_path)
    assert served(model, tmp_path, schema=frame.schema).feature_names("y") == ["v_id", "v_zip", "rate"]


def test_labels_of_another_type_are_refused(people, tmp_path):
    model = feature.StringIndexer(inputCol="zip", outputCol="y", handleInvalid="keep").fit(people)
    with pytest.raises(ValueError, match='"zip" .* values such as "0", as it did in fitting'):
        served(model, tmp_path, schema="zip double")


def test_stock_stages_and_ours_mix(people, tmp_path):
    stages = [
        feature.StringIndexer(inputCol="bought", outputCol="label"),
        feature.Imputer(inputCol="age", outputCol="age"),
        feature.Bucketizer(inputCol="age", outputCol="age_id", splits=[-INF, 30, 50, INF], handleInvalid="keep"),
        ml.OneHot(inputCol="age_id", outputCol="age_hot"),
        ml.TargetEncode(inputCol="city", outputCol="city_rate", labelCol="label", foldCols=["id"]),
        ml.Vocabulary(inputCol="zip", outputCol="zip_id"),
        feature.OneHotEncoder(inputCol="zip_id", outputCol="zip_hot"),
        feature.VectorAssembler(inputCols=["age_hot", "city_rate", "zip_hot", "member"], outputCol="features"),
        classification.DecisionTreeClassifier(),
    ]
    model = ml.FeaturePipeline(stages=stages).fit(people)
    plan = served(model, tmp_path)
    assert plan.optional_inputs == ["label", "id"] and plan.inputs["member"] == "boolean"
    assert plan.feature_names("features")[1:5] == [
        "age_hot_age_id=30.0, 50.0",
        "age_hot_age_id=50.0, Infinity",
        "city_rate",
        "zip_hot_<null>",
    ]
    rows, expected = assert_predicts_as(model, plan, people)
    assert exact([row["features"] for row in rows]) == exact([row.features for row in expected])
    assert plan.transform_row({"age": None, "city": "Oslo", "zip": 1, "member": True})["age"] == 44


@pytest.mark.parametrize("kind", [tuning.CrossValidator, tuning.TrainValidationSplit])
def test_a_tuned_model_stands_for_its_best(people, kind, tmp_path):
    *features, classifier = stock_stages()
    grid = tuning.ParamGridBuilder().addGrid(classifier.regParam, [0.01]).build()
    search = kind(estimatorParamMaps=grid, evaluator=BinaryClassificationEvaluator(), seed=1)
    if kind is tuning.CrossValidator:
        model = search.setNumFolds(2).setEstimator(Pipeline(stages=[*features, classifier])).fit(people)
    else:
        model = Pipeline(stages=[*features, search.setEstimator(classifier)]).fit(people)
    assert_predicts_as(model, served(model, tmp_path), people)


def test_anything_else_is_refused_by_name(model, people, tmp_path):
    class Louder(feature.VectorAssembler):
        def _transform(self, dataset):
            return super()._transform(dataset)

    features = PipelineModel(model.stages[:3])
    tree = regression.DecisionTreeRegressor(varianceCol="spread").fit(features.transform(people))
    for stage, message in (
        (
            classification.NaiveBayes().fit(features.transform(people)),
            "NaiveBayesModel cannot run .*Spark's StringIndexer",
        ),
        (feature.StringIndexer(), "StringIndexer is not fitted"),
        (Louder(inputCols=["rate"], outputCol="y"), "Louder overrides how it transforms"),
        (feature.Bucketizer(inputCol="rate", outputCol="y"), "Bucketizer lacks a Param .*splits"),
        (
            feature.IndexToString(inputCol="zip", outputCol="y"),
            'no StringIndexer before it makes "zip". Call its setLabels',
        ),
        (tree, 'cannot give its varianceCol "spread" without Spark. Set varianceCol to "", or pass outputs'),
    ):
        with pytest.raises(ValueError, match=f"export: .*{message}"):
            served(PipelineModel([features, stage]), tmp_path)
    whole = PipelineModel([features, tree])
    assert_predicts_as(whole, served(whole, tmp_path, outputs=["prediction"]), people)
    assert "spread" not in served(PipelineModel([features, tree.setVarianceCol("")]), tmp_path).outputs


def test_exporting_leaves_a_forest_as_it_was(model, people, tmp_path):
    frame = PipelineModel(model.stages[:3]).transform(people).withColumnRenamed("features", "x")
    forest = classification.RandomForestClassifier(numTrees=2, featuresCol="x", probabilityCol="p").fit(frame)
    before = forest.transform(frame).collect()
    assert list(served(forest, tmp_path).outputs) == ["rawPrediction", "p", "prediction"]
    assert forest.transform(frame).collect() == before


def test_the_prediction_is_checked_for_drift(model, people, tmp_path):
    plan, rows = served(model, tmp_path, baseline=people), [row.asDict() for row in people.collect()]
    assert not any(row["psi"] for row in plan.compare(rows).rows)
    assert ml.ExportedModel(path=tmp_path).compare(people).rows == plan.compare(rows).rows
    with pytest.raises(sparkops.DriftError, match='"prediction"'):
        plan.compare([REQUEST] * 500).check()


def test_an_update_does_not_change_a_predictors_input(spark, people, tmp_path):
    stages = [
        ml.CountEncode(inputCol="city", outputCol="count"),
        feature.VectorAssembler(inputCols=["count", "rate"], outputCol="features"),
        regression.LinearRegression(labelCol="id"),
    ]
    ml.export(model := ml.FeaturePipeline(stages=stages).fit(people), tmp_path)
    with pytest.raises(ValueError, match='LinearRegression was fitted on what is made from "count"'):
        ml.ExportedModel(path=tmp_path).update(people)
    ml.export(model, tmp_path, outputs=["features"], overwrite=True)
    assert ml.ExportedModel(path=tmp_path).update(people).transform(people).first().features[0] == 28


def test_mlflow_serves_the_prediction_with_no_jvm(model, spark, tmp_path, monkeypatch):
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store := (tmp_path / "store").as_uri())
    mlflow.set_tracking_uri(store)
    with mlflow.start_run():
        logged = served(model, tmp_path / "model", outputs=["prediction", "probability"]).log_to_mlflow()
    script = (
        "import sys; sys.modules['pyspark'] = sys.modules['py4j'] = None\n"
        f"import mlflow; print(mlflow.pyfunc.load_model(sys.argv[1]).predict([{REQUEST}]).to_json(double_precision=15))"
    )
    printed = subprocess.run([sys.executable, "-c", script, logged.model_uri], capture_output=True, text=True)
    assert not printed.returncode, printed.stderr
    result, expected = json.loads(printed.stdout), model.transform(spark.createDataFrame([REQUEST])).first()
    assert result["prediction"]["0"] == expected.prediction
    assert result["probability"]["0"]["values"] == pytest.approx(expected.probability.tolist(), abs=1e-12)


def like_adult(count):
    draw = random.Random(1)
    for _ in range(count):
        age, hours, gain = draw.randrange(17, 90), draw.randrange(1, 99), draw.choice([0, 0, draw.randrange(9999)])
        a, b, c, d, e, f, g, h = (draw.choice(["x", "y", "z", "?"]) for _ in range(8))
        income = ">50K" if age + hours + gain / 100 + 30 * (a == "x") + draw.gauss(0, 9) > 130 else "<=50K"
        yield f"{age}, {a}, {age * 977}, {b}, 9, {c}, {d}, {e}, {f}, {g}, {gain}, 0, {hours}, {h}, {income}\n"


def assert_served_as_spark_predicts(spark, data, folder, trees):
    stock, saved = runpy.run_path(str(ROOT / "jobs/adult_stock.py")), str(folder / "stock")
    stock["main"](spark, str(data), saved, trees)
    runpy.run_path(str(ROOT / "jobs/adult_export.py"))["main"](saved, str(folder / "served"))
    requests = stock["read"](spark, str(data)).drop("income")
    expected = PipelineModel.load(saved).transform(requests).collect()
    rows = [{name: row[name] for name in requests.columns} for row in expected]
    script = (
        "import json, sys; sys.modules['pyspark'] = sys.modules['py4j'] = None\n"
        "import sparkops; plan = sparkops.load(sys.argv[1])\n"
        "results = map(plan.transform_row, json.load(sys.stdin))\n"
        "print(json.dumps([row | {'probability': row['probability']['values']} for row in results]))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, folder / "served"], input=json.dumps(rows), text=True
    )
    for answers in (json.loads(printed), scored_in_node(folder / "served.onnx", rows)):
        assert [each["predicted_income"] for each in answers] == [row.predicted_income for row in expected]
        np.testing.assert_allclose(
            [each["probability"] for each in answers], [row.probability for row in expected], 0, 1e-12
        )
    return expected


@needs_node
def test_a_saved_stock_pipeline_is_served_without_pyspark_and_in_node(spark, tmp_path):
    (tmp_path / "adult.data").write_text("".join(like_adult(600)))
    expected = assert_served_as_spark_predicts(spark, tmp_path / "adult.data", tmp_path, 5)
    assert {row.predicted_income for row in expected} == {"<=50K", ">50K"}
