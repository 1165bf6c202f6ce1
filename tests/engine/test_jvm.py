"""The JVM backend: how it loads, that a call is an ordinary expression, and its own arithmetic."""

import random
import re
import runpy
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from sparkops import functions as so
from sparkops import ml
from sparkops.engine.jvm import forms, loading
from tests.contract import reference
from tests.helpers import ROOT, column, exact, frame_of, jobs_started, physical_plan, setting

XY = {"inputCol": "x", "outputCol": "y"}
BUCKETS = ml.Bucketize(inputCol="id", outputCol="y", boundaries=[2], engine="jvm")
MANY_LABELS = [f"label number {number}" for number in range(5000)]


def test_the_jar_is_named_after_its_source():
    assert f"sparkops_{runpy.run_path(str(ROOT / 'java/build.py'))['source_hash']()}" == loading.CATALOG


@pytest.mark.classic
def test_a_whole_pipeline_needs_no_python_worker(spark, capsys):
    frame = spark.range(50).selectExpr("if(id = 0, null, id) as n", "string(id % 40) as s", "double(id) as d")
    stages = [
        ml.Impute(inputCol="n", outputCol="filled"),
        ml.Discretize(inputCol="filled", outputCol="bucket"),
        ml.Vocabulary(inputCol="s", outputCol="id"),
        ml.Cross(inputCols=["d", "s"], outputCol="cross", numBuckets=9),
        ml.Scale(inputCol="d", outputCol="z"),
        ml.OneHot(inputCols=["bucket", "id", "cross"], outputCols=["a", "b", "c"]),
        ml.Assemble(inputCols=["a", "b", "c", "z"], outputCol="features"),
    ]
    model = ml.FeaturePipeline(stages=stages).fit(frame)
    plan = physical_plan(model.transform(frame).select("features"))
    assert "sparkops.assemble" in plan and not re.search("Python|Arrow|one_hot", plan)
    model.explain()
    assert re.search(r"Vocabulary +s -> id +jvm(?s:.*)Crossings into Python: 0\n$", capsys.readouterr().out)


@pytest.mark.parametrize("handling", ["null", "zero", "nan"])
def test_assemble_makes_its_one_hots_itself(spark, handling):
    rows = [(1, [2, 0, 2], 0.5), (None, None, 0.0), (7, [1], 2.0), (0, [1, 9], 2.0)]
    stages = [
        ml.OneHot(inputCols=["a", "b"], outputCols=["a", "b"], size=3, handleInvalid="null", engine="jvm"),
        ml.Assemble(inputCols=["a", "c", "b"], outputCol="y", handleNull=handling, engine="jvm"),
    ]
    found = column(
        ml.FeaturePipelineModel(stages).transform(spark.createDataFrame(rows, "a int, b array<int>, c double"))
    )
    gap = [{"zero": 0.0, "nan": np.nan}.get(handling)] * 3
    dense = [[0, 1, 0, 0.5, 1, 0, 1], [0] * 7, [*gap, 2, 0, 1, 0], [1, 0, 0, 2, *gap]]
    expected = [None if None in row else Vectors.sparse(7, {at: x for at, x in enumerate(row) if x}) for row in dense]
    assert exact(found) == exact(expected)
    stages[0].setHandleInvalid("error")
    with pytest.raises(Exception, match='OneHot: column "a" holds 7, which is not an id from 0 to 2'):
        ml.FeaturePipelineModel(stages).transform(spark.sql("select 7 a, array(1) b, 1D c")).select("y").collect()


def test_a_call_is_an_ordinary_expression(spark):
    def bucket():
        return so.bucketize("id", [2, 4], input_type="bigint", engine="jvm")

    grouped = spark.range(5).where(bucket() > 0).groupBy(bucket()).agg((bucket() + F.count("*")).alias("y"))
    assert sorted(map(tuple, grouped.collect())) == [(1, 3), (2, 3)]
    with (
        setting(spark, "spark.sql.codegen.factoryMode", "NO_CODEGEN"),
        setting(spark, "spark.sql.codegen.wholeStage", False),
    ):
        assert column(BUCKETS.transform(spark.range(3))) == [0, 0, 1]


@pytest.mark.classic
def test_other_threads_and_sessions(spark):
    other = spark.newSession()
    with ThreadPoolExecutor(3) as pool, setting(other, "spark.sql.codegen.factoryMode", "CODEGEN_ONLY"):
        made = list(pool.map(lambda session: BUCKETS.transform(session.range(3)), [spark, other, other]))
        assert list(pool.map(column, made)) == list(map(column, made)) == [[0, 0, 1]] * 3
    assert made[1].rdd.map(lambda row: row.y).sum() == 1


@pytest.mark.classic
def test_many_labels_stay_out_of_the_plan_and_are_sent_by_no_job(spark):
    frame = spark.range(3).selectExpr("concat('label number ', id * 4999) as x")
    with jobs_started(spark) as jobs:
        result = ml.VocabularyModel(**XY, labelsArray=[MANY_LABELS]).transform(frame)
    assert jobs == [] and "sparkops.vocabulary" in physical_plan(result) and column(result) == [2, 5001, 1]
    function = result._jdf.queryExecution().optimizedPlan().expressions().last().collectLeaves().mkString()
    assert len(function) < 200


def test_labels_of_every_length(spark):
    labels = ["a" * length for length in range(20)] + ["a\0", "\0a", "\0", "abcde", "abcdf", "bbcde", "a"] + MANY_LABELS
    cells = [*labels[:30], "aaab", "\0\0", "a" * 20]
    model = ml.VocabularyModel(**XY, labelsArray=[labels], numOovBuckets=7, engine="jvm")
    expected = [reference.vocabulary(cell, "string", [labels], 7) for cell in cells]
    assert column(model.transform(frame_of(spark, "string", cells))) == expected


def test_too_many_labels_go_to_python(spark, monkeypatch):
    monkeypatch.setattr(forms, "_MOST_LABEL_BYTES", 1000)
    model, frame = ml.VocabularyModel(**XY, labelsArray=[MANY_LABELS]), frame_of(spark, "string", MANY_LABELS[1:2])
    with pytest.raises(ValueError, match='too many labels for it. Set engine to "auto"'):
        model.copy().setEngine("jvm").transform(frame)
    assert column(model.transform(frame)) == [3]


def test_a_session_that_refuses_the_jar(spark, monkeypatch, capsys):
    def refuse(*_):
        asked.append(1)
        raise PermissionError("no JARs here")

    asked = []
    monkeypatch.setattr(loading, "_sessions", weakref.WeakKeyDictionary())
    monkeypatch.setattr(loading, "add_jar_for_every_thread", refuse)
    monkeypatch.setattr(type(spark), "addArtifacts", refuse)
    model = ml.FeaturePipelineModel([BUCKETS.copy().setEngine("auto")])
    with setting(spark, f"spark.sql.catalog.{loading.CATALOG}", "kept for the other tests"):
        assert column(model.transform(spark.range(3))) == column(model.transform(spark.range(3))) == [0, 0, 1]
        model.explain(spark.range(3))
        with pytest.raises(ValueError, match=r'"id" cannot go to a Java form.*no JARs here\). Set engine to "auto"'):
            BUCKETS.transform(spark.range(3))
    assert asked == [1]
    assert 'Engine "jvm" is not in use: the session refused the JAR (no JARs here).' in capsys.readouterr().out


def test_the_environment_can_keep_the_jar_out(spark, monkeypatch):
    monkeypatch.setenv("SPARKOPS_JVM", "0")
    with pytest.raises(ValueError, match="since SPARKOPS_JVM is 0"):
        BUCKETS.transform(spark.range(3))


def test_a_package_without_the_jar_works(spark, monkeypatch):
    monkeypatch.setattr(loading, "CATALOG", "")
    assert column(BUCKETS.copy().setEngine("auto").transform(spark.range(3))) == [0, 0, 1]
    with pytest.raises(ValueError, match="has no JAR"):
        BUCKETS.transform(spark.range(3))


def cast(spark, ddl, values, to):
    frame = frame_of(spark, f"array<{ddl}>", [values])
    return column(ml.Cast(**XY, to=to, handleInvalid="null", engine="jvm").transform(frame))[0]


@pytest.mark.parametrize(("ddl", "dtype"), [("double", np.float64), ("float", np.float32)])
def test_floats_are_written_with_the_shortest_digits(spark, ddl, dtype):
    draw, limits = np.random.default_rng(8), np.finfo(dtype)
    powers = np.exp2(np.arange(limits.minexp - limits.nmant, limits.maxexp, dtype=np.float64)).astype(dtype)
    short = [float(f"{digits}e{power}") for digits in (1, 2, 5, 9, 123) for power in range(-30, 30)]
    parts = [np.frombuffer(draw.bytes(160_000), dtype), powers, np.nextafter(powers, dtype(0)), np.array(short, dtype)]
    with np.errstate(invalid="ignore"):
        values = np.concatenate([*parts, np.arange(200, dtype=dtype) * limits.smallest_subnormal]).tolist()
    assert cast(spark, ddl, values, "string") == [reference.text(value, ddl) for value in values]


@pytest.mark.parametrize("to", ["float64", "float32", "int64", "int16", "bool"])
def test_random_text_is_read_as_the_reference_reads_it(spark, to):
    draw = random.Random(to)
    parts = [*"0123456789" * 3, *"..+-e", "00", "922337203685477580", "E-", " ", "\u2003", "\u00e9", "t", "inf"]
    texts = ["".join(draw.choices(parts, k=draw.randint(1, 9))) for _ in range(6000)]
    texts = [text for text in texts if not re.search(r"[eE][+-]?\d{4}", text)]  # The reference would work them out.
    assert exact(cast(spark, "string", texts, to)) == exact(reference.cast(texts, "array<string>", to, "null"))
