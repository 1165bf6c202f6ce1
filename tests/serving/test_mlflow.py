"""Through MLflow, a frame or a request gives what the plan gives."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pandas as pd
import pytest
from pyspark.sql import types as T
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sparkops
from sparkops import ml
from tests.helpers import NAN, column

mlflow = pytest.importorskip("mlflow")

SCHEMA = T.StructType().add("id", "long").add("rate", "double").add("city", "string")
SCHEMA.add("tags", T.ArrayType(T.StringType())).add("price", T.DecimalType(4, 2))
STAGES = [
    ml.Bucketize(inputCols=["id", "rate"], outputCols=["a", "b"], boundaries=[1, 2**60 + 1], handleInvalid="keep"),
    ml.VocabularyModel(inputCols=["city", "tags"], outputCols=["c", "d"], labelsArray=[["p", "None"]] * 2),
    ml.ImputeModel(inputCol="price", outputCol="e", fillValues=[2], strategy="constant"),
]
ROWS = [
    {"id": 39, "rate": 1.5, "city": "p", "tags": ["p", None], "price": 0.1},
    {"id": None, "rate": None, "city": None, "tags": None, "price": None},
]
LONG_IDS = [ROWS[0] | {"id": 2**60 + 1}, ROWS[1]]
RESULTS = [
    {"a": 1, "b": 1, "c": 2, "d": [2, 0], "e": "0.10"},
    {"a": None, "b": None, "c": 0, "d": None, "e": "2.00"},
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setattr(sys, "path", list(sys.path))
        folder = tmp_path_factory.mktemp("mlflow")
        mlflow.set_tracking_uri((folder / "store").as_uri())
        yield folder


@pytest.fixture(scope="module")
def logged(store):
    ml.export(ml.FeaturePipelineModel(STAGES), store / "model", schema=SCHEMA)
    with mlflow.start_run():
        return sparkops.load(store / "model").log_to_mlflow("features")


@pytest.fixture(scope="module")
def predict(logged):
    model = mlflow.pyfunc.load_model(logged.model_uri)
    return lambda data, **params: model.predict(data, params).to_dict("records")


def test_the_signature_names_the_columns(logged):
    assert logged.signature.inputs.input_names() == SCHEMA.names
    assert logged.signature.outputs.input_names() == list("abcde")


def test_no_value_is_refused_or_coerced_on_the_way(predict):
    objects = pd.DataFrame(ROWS, dtype=object)
    assert predict(objects) == predict(ROWS) == predict(objects.to_dict("list")) == RESULTS
    assert predict(objects.astype({"id": "Int64", "rate": "Float64", "city": "category"}).assign(a=0)) == RESULTS
    with pytest.raises(ValueError, match="may have lost digits.*Int64"):
        predict(LONG_IDS)
    assert [row["a"] for row in predict(pd.DataFrame(LONG_IDS, dtype=object).astype({"id": "Int64"}))] == [2, None]
    with pytest.raises(ValueError, match='column "id" holds 39.5'):
        predict(pd.DataFrame([ROWS[0] | {"id": 39.5}]))


def test_nan_in_a_frame_is_read_as_the_plan_reads_it(predict):
    frame = pd.DataFrame(ROWS).assign(rate=[1.5, NAN])
    assert predict(frame) == RESULTS
    assert predict(frame, nan_is_null=False)[1]["b"] == 3


def log(store, stage, schema, load=None, **options):
    ml.export(stage, store / "other", schema=schema, overwrite=True)
    with mlflow.start_run():
        return sparkops.load(store / "other", **load or {}).log_to_mlflow("other", **options).model_uri


def test_the_options_of_load_and_the_users_own_code_and_requirements_are_kept(store):
    (store / "own.py").write_text("")
    stage, schema = (
        ml.Expression(expr="hour(at) + coalesce(n, 0)", outputCol="y"),
        T.StructType().add("at", "timestamp"),
    )
    options = {"code_paths": [str(store / "own.py")], "extra_pip_requirements": ["six"]}
    uri = log(store, stage, schema.add("n", "long"), {"time_zone": "Asia/Tokyo", "missing": "null"}, **options)
    assert mlflow.pyfunc.load_model(uri).predict([{"at": "2025-07-01 22:30"}])["y"].tolist() == [13]
    folder = Path(mlflow.artifacts.download_artifacts(uri))
    assert {"six", "tzdata"} <= set((folder / "requirements.txt").read_text().split())
    assert {"own.py", "sparkops"} <= set(os.listdir(folder / "code"))


def test_a_label_and_its_keys_are_optional(store):
    figures = {"labelsArray": [["a"]], "countsArray": [[0, 0, 1, 1, 1, 1]], "sumsArray": [[0, 0, 0, 1, 0, 1]]}
    stage = ml.TargetEncodeModel(inputCol="x", outputCol="y", labelCol="label", foldCols=["row"], numFolds=2, **figures)
    schema = T.StructType().add("label", "long").add("row", "long").add("x", "string")
    model = mlflow.pyfunc.load_model(log(store, stage, schema))
    assert model.metadata.get_input_schema().required_input_names() == ["x"]
    assert model.predict(pd.DataFrame({"x": ["a"]}))["y"].tolist() == [0.5]
    assert model.predict([{"x": "a"}, {"x": "a", "label": 0, "row": None}])["y"].tolist() == [0.5, 1]


@pytest.mark.classic
def test_spark_udf_gives_one_integer_output_or_names_the_stage_that_can(spark, store):
    frame = spark.createDataFrame([(7.0,), (None,)], "x double").coalesce(1)
    uri = log(store, ml.Bucketize(inputCol="x", outputCol="y", boundaries=[0]), frame.schema)
    bucket = mlflow.pyfunc.spark_udf(spark, uri, env_manager="local")("x").alias("y")
    assert column(frame.dropna().select(bucket)) == [1]
    with pytest.raises(Exception, match="spark_udf cannot return.*ExportedModel"):
        frame.select(bucket).collect()
    assert column(ml.ExportedModel(path=store / "other").transform(frame)) == [1, None]


def test_mlflow_sklearn_logs_a_pipeline_once_it_trusts_the_two_types_that_it_names(store, logged):
    classifier = make_pipeline(sparkops.load(store / "model").to_sklearn("c"), LogisticRegression()).fit(ROWS, [1, 0])
    trusted = ["sparkops.serving.plan.ServingPlan", "sparkops.serving.scikit.PlanTransformer"]
    with mlflow.start_run():
        with pytest.raises(Exception, match=f"skops_trusted_types(?s:.*){re.escape(str(trusted))}"):
            mlflow.sklearn.log_model(classifier, name="refused", pip_requirements=[])
        info = mlflow.sklearn.log_model(classifier, name="model", pip_requirements=[], skops_trusted_types=trusted)
    assert mlflow.sklearn.load_model(info.model_uri).predict(ROWS).tolist() == [1, 0]


def test_a_model_without_a_signature(store, logged):
    with mlflow.start_run():
        unchecked = sparkops.load(store / "model").log_to_mlflow("unchecked", signature=None)
    predict = mlflow.pyfunc.load_model(unchecked.model_uri).predict
    for given in (ROWS, pd.DataFrame(ROWS, dtype=object).to_dict("list")):
        assert predict(given).to_dict("records") == RESULTS
    assert predict(ROWS[0]).to_dict("records") == RESULTS[:1]
    assert predict(LONG_IDS)["a"].tolist() == [2, None] and predict([ROWS[1] | {"rate": NAN}])["b"].tolist() == [3]
    with pytest.raises(ValueError, match='"rate" does not exist.*row 1'):
        predict([ROWS[0], {name: cell for name, cell in ROWS[0].items() if name != "rate"}])


def test_a_model_that_names_the_earlier_loader_still_opens(logged, tmp_path):
    shutil.copytree(mlflow.artifacts.download_artifacts(logged.model_uri), tmp_path, dirs_exist_ok=True)
    text = (tmp_path / "MLmodel").read_text()
    assert "loader_module: sparkops\n" in text
    (tmp_path / "MLmodel").write_text(text.replace("_module: sparkops\n", "_module: sparkops.plan.mlflow_model\n"))
    assert mlflow.pyfunc.load_model(str(tmp_path)).predict(ROWS).to_dict("records") == RESULTS


@pytest.fixture
def post(logged, store):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = ["mlflow", "models", "serve", "--env-manager", "local", "-m", logged.model_uri, "--port", str(port)]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", json.dumps(body).encode(), headers)
        while True:
            try:
                return json.load(opener.open(request, timeout=60))["predictions"]
            except urllib.error.HTTPError as refusal:
                return json.load(refusal)["message"]
            except urllib.error.URLError:
                assert server.poll() is None, "The server did not start."
                time.sleep(0.2)

    with subprocess.Popen(command, cwd=store, start_new_session=True) as server:
        yield send
        os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.process
def test_requests_to_the_real_server(post):
    split = {"columns": SCHEMA.names, "data": [list(row.values()) for row in ROWS]}
    for body in ({"dataframe_records": ROWS}, {"dataframe_split": split}, {"inputs": ROWS}):
        assert post(body) == RESULTS
    assert post({"instances": [row | {"tags": ["p", None]} for row in ROWS]})[0] == RESULTS[0]
    assert 'column "id" holds 39.5' in post({"dataframe_records": [ROWS[0] | {"id": 39.5}]})
    assert "may have lost digits" in post({"inputs": LONG_IDS})
    assert [post({"inputs": [row]})[0]["a"] for row in LONG_IDS] == [2, None]
    assert post({"inputs": [ROWS[0] | {"rate": NAN}], "params": {"nan_is_null": False}})[0]["b"] == 3


@pytest.mark.classic
def test_mlflow_spark_logs_and_loads_a_feature_pipeline(spark, store):
    model = ml.FeaturePipeline(stages=[ml.Scale(inputCol="id", outputCol="y")]).fit(spark.range(3))
    with mlflow.start_run():
        info = mlflow.spark.log_model(model, "model", pip_requirements=[], dfs_tmpdir=str(store / "dfs"))
    loaded = mlflow.spark.load_model(info.model_uri, dfs_tmpdir=str(store / "dfs"))
    assert column(loaded.transform(spark.range(3))) == [-1, 0, 1]
