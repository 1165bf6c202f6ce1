"""Serving a classifier with its features. It reads Adult if `adult.data` is in the folder of `--data`."""

import os
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnxruntime
from pyspark.ml import PipelineModel
from pyspark.ml.classification import GBTClassifier, LogisticRegression, RandomForestClassifier
from pyspark.sql import DataFrame

import sparkops
from benchmarks.harness import Bench, report
from benchmarks.serving import ADULT, ROOT, like_adult, median_seconds
from sparkops.ml import Cross, FeaturePipeline, export

_STOCK = runpy.run_path(str(ROOT / "jobs/adult_stock.py"))


def _people(bench: Bench) -> DataFrame:
    if os.path.exists(path := os.path.join(bench.folder, "adult.data")):
        return _STOCK["read"](bench.spark, path)
    print("On generated rows of Adult's shape.")
    is_rich = "age + hours_per_week + capital_gain / 200 + 3 * education_num + 9 * length(sex) + 20 * randn(1) > 170"
    return (
        like_adult(bench).limit(32_561).selectExpr("*", f"if({is_rich}, '>50K', '<=50K') as income").localCheckpoint()
    )


def _served(model: Any, frame: DataFrame, *outputs: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        export(model, folder, schema=frame.schema, outputs=outputs)
        return sparkops.load(folder)


def _medians_in_turn(calls: Mapping[str, Callable[[Any], object]], rows: Sequence[Any]) -> dict[str, float]:
    rounds = [{name: median_seconds(call, rows) for name, call in calls.items()} for _ in range(7)]
    return {name: statistics.median(own[name] for own in rounds) for name in calls}


def _logistic(frame: DataFrame, rows: Sequence[Any]) -> None:
    labelled = frame.selectExpr("*", "double(income = '>50K') as label")
    models = {
        "our stages": FeaturePipeline(stages=[*ADULT["feature_stages"](), LogisticRegression(regParam=0.01)]).fit(
            labelled
        ),
        "stock stages": _STOCK["pipeline"](LogisticRegression(regParam=0.01)).fit(frame),
    }
    for name, model in models.items():
        whole, features = _served(model, frame, "prediction", "probability"), _served(model, frame, "features")
        expected = [row.prediction for row in model.transform(frame).select("prediction").collect()]
        assert [row["prediction"] for row in whole.transform(list(rows))] == expected
        times = _medians_in_turn({"whole": whole.transform_row, "features": features.transform_row}, rows[:3000])
        print(
            f"One row through {name} and logistic regression, median: {times['whole']:.3g} s; "
            f"{times['whole'] / times['features']:.2f} of the time of the features alone ({times['features']:.3g} s)"
        )


def _trees(bench: Bench, frame: DataFrame, rows: Sequence[Any], title: str, classifier: Any) -> None:
    model, requests = _STOCK["pipeline"](classifier).fit(frame), frame.drop("income")
    start = time.perf_counter()
    plan = _served(model, frame, "prediction")
    print(f"{title}: export and load took {time.perf_counter() - start:.1f} s")
    people, scoring = requests.toPandas(), PipelineModel(model.stages[1:-1])
    expected = scoring.transform(requests).select("prediction").toPandas()["prediction"].tolist()
    assert plan.transform(people)["prediction"].tolist() == expected
    assert [row["prediction"] for row in plan.transform(list(rows))] == expected

    def in_spark(data: Any) -> Any:
        data = data if isinstance(data, DataFrame) else bench.spark.createDataFrame(data, requests.schema)
        return scoring.transform(data).select("prediction").toPandas()

    times = {"plan": median_seconds(plan.transform_row, rows[:5000])}
    times["stock PipelineModel"] = median_seconds(lambda row: in_spark([row]), rows[:15])
    report(f"{title}, one row, median", times, "plan", list(times)[1:])
    batch = people.head(10_000)
    cached = bench.spark.createDataFrame(batch, requests.schema).repartition(2).localCheckpoint()
    contenders = {
        "plan": lambda: plan.transform(batch)["prediction"].to_numpy(),
        "stock PipelineModel": lambda: in_spark(batch),
        "the same on rows that are in Spark's memory": lambda: in_spark(cached),
    }
    report(f"{title}, 10,000 rows", bench.best_times(contenders, warm=True), "plan", list(contenders)[1:])
    _on_onnx(bench, f"{title}, 1,000 rows", plan, people.head(1000), "prediction")


def _on_onnx(bench: Bench, title: str, plan: Any, batch: Any, column: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        plan.to_onnx(file := os.path.join(folder, "model.onnx"))
        session, feed = onnxruntime.InferenceSession(file), plan.onnx_inputs(batch)
    contenders = {
        "ONNX Runtime": lambda: session.run([column], feed)[0],
        "plan.transform": lambda: plan.to_numpy(plan.transform(batch))[column],
        "ONNX Runtime with onnx_inputs": lambda: session.run([column], plan.onnx_inputs(batch))[0],
    }
    assert all(np.array_equal(run(), contenders["plan.transform"]()) for run in contenders.values())
    times = replace(bench, rounds=15 * bench.rounds).best_times(contenders)
    for name in ("ONNX Runtime", "ONNX Runtime with onnx_inputs"):
        report(f"{title} on {name}", times, name, ["plan.transform"])


def run(bench: Bench) -> None:
    bench.spark.conf.set("spark.sql.execution.arrow.pyspark.enabled", "true")
    frame = _people(bench)
    rows, batch = [row.asDict() for row in frame.drop("income").collect()], frame.drop("income").limit(1000).toPandas()
    if bench.wants("logistic"):
        _logistic(frame, rows)
    if bench.wants("features"):
        # ONNX cannot hash text, so the cross is of the two columns' ids.
        ours = ADULT["feature_stages"]()
        next(stage for stage in ours if isinstance(stage, Cross)).setInputCols(["education_id", "occupation_id"])
        stock = _STOCK["pipeline"](None)
        for name, pipeline in (
            ("our", FeaturePipeline(stages=ours)),
            ("stock", stock.setStages(stock.getStages()[:-2])),
        ):
            plan = _served(pipeline.fit(frame), frame, "features")
            _on_onnx(bench, f"The features of {name} stages, 1,000 rows", plan, batch, "features")
    for title, classifier in (
        ("A forest of 100 trees of depth 8", RandomForestClassifier(numTrees=100, maxDepth=8, seed=1)),
        ("100 boosted trees of depth 5", GBTClassifier(maxIter=100, seed=1)),
    ):
        if bench.wants(title):
            _trees(bench, frame, rows, title, classifier)
