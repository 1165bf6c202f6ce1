"""Serving the pipeline of jobs/adult_model.py, on generated rows of Adult's shape."""

import runpy
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.ml import Pipeline
from pyspark.ml.feature import (
    FeatureHasher,
    OneHotEncoder,
    QuantileDiscretizer,
    StandardScaler,
    StringIndexer,
    VectorAssembler,
)
from pyspark.sql import DataFrame
from sklearn import compose, preprocessing

import sparkops
from benchmarks.harness import Bench, report
from sparkops.ml import FeaturePipeline, export

ROOT = Path(__file__).parent.parent
ADULT = runpy.run_path(str(ROOT / "jobs/adult_model.py"))
BINNED, SCALED, LABELS, named = (ADULT[name] for name in ("BINNED", "SCALED", "LABELS", "named"))
NUMBERS = {
    "age": "17 + 73 * pow(rand(10), 1.6)",
    "fnlwgt": "exp(12 + randn(20) / 2)",
    "education_num": "1 + 16 * rand(30)",
    "capital_gain": "if(rand(40) < 0.92, 0, exp(8 + randn(50)))",
    "capital_loss": "if(rand(60) < 0.95, 0, 1900 + 300 * randn(70))",
    "hours_per_week": "if(rand(80) < 0.47, 40, 1 + 98 * rand(90))",
}


def median_seconds(serve: Callable[[Any], object], rows: Iterable[Any]) -> float:
    def timed(row: Any) -> float:
        start = time.perf_counter()
        serve(row)
        return time.perf_counter() - start

    return statistics.median(map(timed, rows))


def _stock_pipeline() -> Pipeline:
    ids = named(BINNED + LABELS, "id")
    return Pipeline(
        stages=[
            QuantileDiscretizer(inputCols=BINNED, outputCols=named(BINNED, "id"), numBuckets=20),
            VectorAssembler(inputCols=SCALED, outputCol="numbers"),
            StandardScaler(inputCol="numbers", outputCol="z", withMean=True),
            StringIndexer(inputCols=LABELS, outputCols=named(LABELS, "id"), handleInvalid="keep"),
            FeatureHasher(inputCols=["education", "occupation"], outputCol="hashed", numFeatures=100),
            OneHotEncoder(inputCols=ids, outputCols=named(ids, "hot")),
            VectorAssembler(inputCols=[*named(ids, "hot"), "hashed", "z"], outputCol="features"),
        ]
    )


def like_adult(bench: Bench) -> DataFrame:
    sizes = zip(LABELS, (8, 16, 7, 14, 6, 5, 2, 41), strict=True)
    labels = [f"concat('{name}-', int(pow({size + 1}, rand({100 + size * 10})))) as {name}" for name, size in sizes]
    return bench.table("adult", 100_000, *(f"int({value}) as {name}" for name, value in NUMBERS.items()), *labels)


def run(bench: Bench) -> None:
    people = (frame := like_adult(bench)).toPandas()
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        model = FeaturePipeline(stages=ADULT["feature_stages"]()).fit(frame)
        stock = _stock_pipeline().fit(frame)
        export(model, folder)
        plan = sparkops.load(folder)
        script = (
            "import sys, time; t = time.time(); import sparkops; sparkops.load(sys.argv[1]); print(time.time() - t)"
        )
        loads = [float(subprocess.check_output([sys.executable, "-c", script, folder])) for _ in range(bench.rounds)]
        # It does less than the plan: it has no cross, and returns none of the columns in between.
        scikit = compose.make_column_transformer(
            (preprocessing.KBinsDiscretizer(20), BINNED),
            (preprocessing.StandardScaler(), SCALED),
            (preprocessing.OneHotEncoder(handle_unknown="ignore"), LABELS),
        ).fit(people)
    print(f"Import and load in a new process: {min(loads):.2f} s")

    rows = people.head(5000).to_dict("records")
    in_spark = np.array([row.features.toArray() for row in model.transform(frame.limit(200)).collect()])
    assert (plan.to_csr([plan.transform_row(row)["features"] for row in rows[:200]]).toarray() == in_spark).all()
    assert (plan.to_csr(plan.transform(people.head(200))["features"]).toarray() == in_spark).all()

    def through(fitted: Any) -> Callable[[Any], object]:
        return lambda row: (
            fitted.transform(bench.spark.createDataFrame([row], frame.schema)).select("features").collect()
        )

    times = {
        "plan": median_seconds(plan.transform_row, rows),
        "stock PipelineModel": median_seconds(through(stock), rows[:15]),
        "the same model in Spark": median_seconds(through(model), rows[:15]),
    }
    report("One row, median", times, "plan", list(times)[1:])
    transformer = plan.to_sklearn("features")
    assert all((transformer.transform([row]).toarray() == own).all() for row, own in zip(rows, in_spark, strict=False))
    calls = {"to_sklearn": lambda row: transformer.transform([row]), "transform_row": plan.transform_row}
    times = {name: median_seconds(call, rows) for name, call in calls.items()}
    report("One dict through to_sklearn, median", times, "to_sklearn", ["transform_row"])
    for size in (1, 100, 1000, 10_000, 100_000):
        batch = people.head(size)
        contenders = {
            "plan": lambda batch=batch: plan.to_csr(plan.transform(batch)["features"]),
            "ColumnTransformer": lambda batch=batch: scikit.transform(batch),
        }
        report(
            f"A pandas frame of {size:,} rows to a sparse matrix",
            replace(bench, rounds=5 * bench.rounds).best_times(contenders),
            "plan",
            ["ColumnTransformer"],
        )
