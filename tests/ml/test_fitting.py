"""Estimators, against NumPy, scikit-learn and literals."""

import collections
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F
from sklearn.preprocessing import KBinsDiscretizer, MaxAbsScaler, MinMaxScaler

from sparkops import ops
from sparkops.ml import (
    Cross,
    Discretize,
    FeaturePipeline,
    FeaturePipelineModel,
    HashBucket,
    Impute,
    OneHot,
    Scale,
    Vocabulary,
)
from tests.contract import generated
from tests.helpers import INF, NAN, column, frame_of

XY = {"inputCol": "x", "outputCol": "y"}


def test_discretize_spreads_the_rest_beside_a_spike_in_any_partitioning(spark):
    frame = spark.range(5000).selectExpr("if(id < 4600, 0, id) as x", "sin(id) as z")
    stage = Discretize(inputCols=["x", "z"], outputCols=["y", "w"])
    models = [stage.fit(frame.repartition(parts)) for parts in (1, 3, 7)]
    assert models[0].getBoundariesArray() == models[1].getBoundariesArray() == models[2].getBoundariesArray()
    result = models[0].transform(frame)
    counts = collections.Counter(column(result))
    assert counts.pop(0) == 4600 and len(counts) == 9 and set(counts.values()) == {44, 45}
    assert set(collections.Counter(column(result, "w")).values()) == {500}
    assert result.schema["y"].metadata == {"ml_attr": {"type": "nominal", "num_vals": 10}}


def test_too_few_values_give_fewer_buckets_and_a_warning(spark):
    frame = spark.createDataFrame(
        [(x, 5.0, x * INF if x > 2 else 0.0) for x in (1, 1, 1, 1, 2, 2, 3)], "a int, b double, c double"
    )
    with pytest.warns(UserWarning, match="too few distinct values for 10 buckets") as caught:
        model = Discretize(inputCols=list("abc"), outputCols=list("abc")).fit(frame)
    assert [str(w.message)[-2] for w in caught if "too few" in str(w.message)] == ["3", "1", "2"]
    assert [tuple(row) for row in model.transform(frame).collect()] == [(0, 1, 0)] * 4 + [(1, 1, 0)] * 2 + [(2, 1, 1)]


def test_numeric_estimators_agree_with_scikit_learn(spark):
    data = 1e9 + np.random.default_rng(4).normal(size=(500, 1))
    frame = frame_of(spark, "double", [*data[:, 0].tolist(), None, NAN]).repartition(3)
    stages = [Scale(inputCol="x", outputCol=name, strategy=name) for name in ("standard", "minmax", "maxabs")]
    stages += [Impute(inputCol="x", outputCol=name, strategy=name) for name in ("mean", "median")]
    stages += [Discretize(**XY, strategy="uniform", numBuckets=7, handleInvalid="null")]
    model = FeaturePipeline(stages=stages).fit(frame)
    result = model.transform(frame_of(spark, "double", data[:, 0].tolist())).toPandas()
    np.testing.assert_allclose(result["standard"], (data[:, 0] - data.mean()) / data.std(ddof=1), atol=1e-5)
    np.testing.assert_allclose(result["minmax"], MinMaxScaler().fit_transform(data)[:, 0], atol=1e-6)
    np.testing.assert_allclose(result["maxabs"], MaxAbsScaler().fit_transform(data)[:, 0], rtol=1e-15)
    uniform = KBinsDiscretizer(7, encode="ordinal", strategy="uniform", subsample=None).fit_transform(data)
    assert result["y"].tolist() == uniform[:, 0].tolist()
    assert model.stages[3].getFillValues() == [pytest.approx(data.mean(), rel=1e-15)]
    assert model.stages[4].getFillValues() == [np.median(data)]


@pytest.mark.parametrize("ddl", ["double", "float", "bigint", "decimal(9,1)", "array<double>"])
def test_what_follows_a_mean_impute_is_fitted_in_the_same_scan(spark, ddl, capsys):
    gap = "double('nan')" if ddl in ("double", "float") else "null"
    value = f"case when id % 7 = 0 then null when id % 11 = 0 then {gap} else id * id / 10 end"
    frame = spark.range(0, 500, 1, 3).selectExpr(f"cast({f'array({value})' if '<' in ddl else value} as {ddl}) as x")
    stages = [
        Impute(inputCol="x", outputCol="filled"),
        Discretize(inputCol="filled", outputCol="bucket", numBuckets=8, relativeError=0),
        Scale(inputCol="filled", outputCol="scaled"),
        Impute(inputCol="filled", outputCol="again", strategy="median"),
    ]
    model = FeaturePipeline(stages=stages).fit(frame)
    model.explain()
    assert f"Scans to fit: {2 if '<' in ddl else 1}" in capsys.readouterr().out
    filled = model.stages[0].transform(frame)
    values = np.ravel(column(filled, "filled"))
    boundaries = model.stages[1].getBoundariesArray()
    assert boundaries == stages[1].fit(filled).getBoundariesArray() and values[0] in boundaries[0]
    assert model.stages[2].getCenters() + model.stages[2].getSpreads() == pytest.approx(
        [values.mean(), values.std(ddof=1)], rel=1e-12
    )
    assert model.stages[3].getFillValues() == [np.median(values)]


def test_a_mean_that_cannot_be_fitted_is_reported_before_what_follows(spark):
    stages = [Impute(**XY), Discretize(inputCol="y", outputCol="z")]
    with pytest.raises(ValueError, match='Impute.*"x".*infinity'):
        FeaturePipeline(stages=stages).fit(frame_of(spark, "double", [INF, -INF, None]))


def test_a_column_with_no_spread_is_divided_by_one(spark):
    model = Scale(**XY).fit(frame_of(spark, "double", [0.1] * 7).repartition(3))
    assert (model.getCenters(), model.getSpreads()) == ([0.1], [1.0])


@pytest.mark.parametrize("strategy", ["standard", "minmax"])
def test_rounding_noise_is_no_spread(spark, strategy):
    rows = [(0.1 + 0.2, 0.3, 1e15, 1e-300), (0.3, 0.30000004, 1e15 + 8, 3e-300), (0.3, 0.3, 1e15 + 4, 2e-300)]
    frame = spark.createDataFrame(rows, "x double, f float, large double, tiny double")
    names = frame.columns[: 3 if strategy == "standard" else 4]  # The squares of `tiny` underflow.
    model = Scale(inputCols=names, outputCols=names, strategy=strategy).fit(frame)
    assert model.getSpreads() == pytest.approx(
        [1, 1, 4] if strategy == "standard" else [1, 1, 8, 2e-300], rel=1e-9, abs=0
    )
    assert model.transform(frame.withColumn("x", F.lit(0.31))).first().x == pytest.approx(0.01)


def test_a_column_with_no_values_gets_a_warning_and_a_neutral_fit(spark, tmp_path):
    frame = spark.createDataFrame([(1.0, None, None), (3.0, NAN, None)], "x double, gaps double, words string")
    stages = [
        Discretize(inputCols=["x", "gaps"], outputCols=["x_id", "bucket"], numBuckets=2),
        Discretize(inputCol="gaps", outputCol="uniform", strategy="uniform"),
        Impute(inputCols=["x", "gaps"], outputCols=["x_mean", "mean"]),
        Impute(inputCol="gaps", outputCol="median", strategy="median"),
        Impute(inputCol="words", outputCol="mode", strategy="mode"),
        Scale(inputCols=["x", "mean"], outputCols=["x_z", "z"], strategy="minmax"),
        Vocabulary(inputCol="words", outputCol="word_id"),
    ]
    with pytest.warns(UserWarning, match="has no values to fit on") as caught:
        FeaturePipeline(stages=stages).fit(frame).save(str(tmp_path / "model"))
    assert [str(w.message).partition(", so ")[2] for w in caught if "no values" in str(w.message)] == [
        *["it gets one bucket."] * 2,
        *["nothing is imputed."] * 3,
        "it is neither shifted nor scaled.",
        "it gets no labels.",
    ]
    later = spark.createDataFrame([(3.0, -7.0, "a"), (1.0, None, None)], frame.schema)
    result = FeaturePipelineModel.load(str(tmp_path / "model")).transform(later)
    assert [row[3:] for row in result.collect()] == [
        (1, 0, 0, 3.0, -7.0, -7.0, "a", 1.0, -7.0, 1),
        (0, None, None, 1.0, None, None, None, 0.0, None, 0),
    ]
    assert result.schema["bucket"].metadata["ml_attr"]["num_vals"] == 1


def test_labels_of_any_type_are_their_text(spark):
    rows = [(True, 0.1, NAN, Decimal("1.50"), date(2024, 2, 29))] * 2 + [(False, -0.0, 1e16, Decimal(2), None)]
    frame = spark.createDataFrame(rows, "b boolean, f float, d double, m decimal(4,2), day date")
    model = Vocabulary(inputCols=frame.columns, outputCols=frame.columns).fit(frame)
    labels = [["true", "false"], ["0.1", "-0.0"], ["nan", "1e+16"], ["1.50", "2.00"], ["2024-02-29"]]
    assert model.getLabelsArray() == labels
    assert [tuple(row) for row in model.transform(frame).collect()] == [(2,) * 5] * 2 + [(3, 3, 3, 3, 0)]
    with pytest.raises(ValueError, match='is decimal.4,1., but must hold values such as "1.50", as it did in fitting'):
        model.transform(frame.withColumn("m", F.col("m").cast("decimal(4,1)")))
    assert Impute(inputCol="day", outputCol="day", strategy="mode").fit(frame).getFillValues() == ["2024-02-29"]


def test_the_smallest_wins_a_tie_for_the_mode(spark):
    rows = [(10, "b", 0.1, Decimal("10.5"), True), (9, "B", -0.5, Decimal("9.5"), False), (None,) * 5]
    frame = spark.createDataFrame(rows, "a int, b string, c float, d decimal(3,1), e boolean")
    result = Impute(inputCols=frame.columns, outputCols=frame.columns, strategy="mode").fit(frame).transform(frame)
    assert tuple(result.collect()[2]) == (9, "B", -0.5, Decimal("9.5"), False)
    assert result.dtypes == frame.dtypes


def test_fitting_counts_every_element_and_implicit_zeros(spark):
    frame = frame_of(spark, "vector", [Vectors.sparse(6, {1: 8.0}), Vectors.dense([NAN, 4.0, 4.0]), None])
    stages = [Impute(inputCol="x", outputCol=name, strategy=name) for name in ("mean", "median", "mode")]
    model = FeaturePipeline(stages=stages).fit(frame)
    assert [stage.getFillValues() for stage in model.stages] == [[2.0], [0.0], [0.0]]


@pytest.mark.parametrize(
    ("stage", "cells", "message"),
    [
        (Impute(**XY, strategy="mode"), [], "Impute: the DataFrame has no rows"),
        (Discretize(**XY), [], "Discretize: the DataFrame has no rows"),
        (Scale(**XY), [1.0, INF], 'column "x" holds an infinity'),
    ],
)
def test_what_cannot_be_fitted_is_named(spark, stage, cells, message):
    with pytest.raises(ValueError, match=message):
        stage.fit(frame_of(spark, "double", cells))


def test_vocabulary_ids(spark):
    model = Vocabulary(**XY).fit(frame_of(spark, "string", ["a", "b", None]))
    assert column(model.transform(frame_of(spark, "string", ["a", "d", None]))) == [2, 1, 0]
    with pytest.raises(ValueError, match="must hold strings, as it did in fitting"):
        model.transform(frame_of(spark, "int", [1]))


def test_labels_follow_by_count_and_then_value_in_any_partitioning(spark):
    cells = generated.cells("array<string>")
    numbers = [[-5, 10, 9, 9, 100, 100, 2**63 - 1]] * len(cells)
    frame = spark.createDataFrame(list(zip(cells, numbers, strict=True)), "x array<string>, n array<bigint>")
    counts = collections.Counter(text for cell in cells for text in cell or () if text is not None)
    ranked = sorted(counts, key=lambda text: (-counts[text], text.encode()))
    stages = [
        Vocabulary(inputCols=["x", "n"], outputCols=["y", "m"], maxSize=20),
        Vocabulary(inputCol="x", outputCol="z", minCount=3),
    ]
    for partitions in (1, 7):
        first, second = FeaturePipeline(stages=stages).fit(frame.repartition(partitions)).stages
        assert first.getLabelsArray() == [ranked[:20], [9, 100, -5, 10, 2**63 - 1]]
        assert second.getLabelsArray() == [[text for text in ranked if counts[text] >= 3]]


@pytest.mark.parametrize("label", [str, lambda n: n * 2**40])
@pytest.mark.parametrize("count", [0, 300, 30_000])
def test_a_large_vocabulary_gives_the_same_ids_for_few_values_and_for_many(label, count):
    draw = np.random.default_rng(6)
    labels = [label(n) for n in draw.permutation(5000).tolist()]
    values = [None if n % 7 == 0 else label(n) for n in draw.integers(-1000, 6000, count).tolist()]
    ids = {None: 0} | {each: 2 + at for at, each in enumerate(labels)}
    found = ops.Vocabulary(labels).apply(pa.array(values, pa.array(labels).type))
    assert found.to_pylist() == [ids.get(value, 1) for value in values]


def test_many_columns_of_one_type_keep_their_own_values(spark, engine):
    texts, numbers = list("abcde"), [f"n{at}" for at in range(19)]
    frame = spark.range(40).selectExpr(
        *(f"if(id = {at}, null, concat('{name}', int(id > 9))) as {name}" for at, name in enumerate(texts)),
        *(f"if(id = {at}, null, {at}) as {name}" for at, name in enumerate(numbers)),
    )
    stages = [
        Vocabulary(inputCols=texts, outputCols=texts, engine=engine),
        Impute(inputCols=numbers, outputCols=numbers, engine=engine),
    ]
    model = FeaturePipeline(stages=stages).fit(frame)
    assert model.stages[0].getLabelsArray() == [[f"{name}1", f"{name}0"] for name in texts]
    expected = [(*(0 if row == at else 2 + (row < 10) for at in range(5)), *range(19)) for row in range(40)]
    assert [tuple(row) for row in model.transform(frame).collect()] == expected


def test_labels_stay_out_of_the_schema_and_the_files(spark, tmp_path):
    frame = spark.range(900_000).selectExpr("string(id) as x")
    result = Vocabulary(**XY, maxSize=10**6).fit(frame).transform(frame.limit(10))
    result.write.parquet(str(tmp_path / "ten"))
    assert sum(file.stat().st_size for file in (tmp_path / "ten").iterdir()) < 5000
    assert result.schema["y"].metadata["ml_attr"]["num_vals"] == 900_002


def test_hashes_are_sparks(spark):
    texts = [("😀é" * 40 + "abcdefg" * 20)[:length] for length in range(0, 200, 3)] + ["x" * n for n in range(70)]
    frame = frame_of(spark, "string", texts).withColumn("spark", F.expr("int(pmod(xxhash64(x), 1000003))"))
    rows = HashBucket(**XY, numBuckets=1000003, engine="arrow").transform(frame).collect()
    assert [row.y for row in rows] == [row.spark for row in rows]


def test_a_cross_tells_where_its_parts_end_and_has_a_limit(spark):
    cross = Cross(inputCols=["a", "b"], outputCol="y", numBuckets=2**31 - 1)
    assert (
        len(set(column(cross.transform(spark.createDataFrame([("ab", "c"), ("a", "bc")], "a string, b string"))))) == 2
    )
    with pytest.raises(Exception, match="one row makes 100,000,000 combinations, past the limit of 100,000"):
        cross.transform(spark.sql("select sequence(1, 10000) a, sequence(1, 10000) b")).collect()


def test_one_hot_takes_its_size_from_metadata(spark):
    frame = frame_of(spark, "array<string>", [["a", "b", "a"], None])
    result = OneHot(inputCol="y", outputCol="v").transform(Vocabulary(**XY).fit(frame).transform(frame))
    assert column(result, "v") == [Vectors.sparse(4, {2: 1, 3: 1}), Vectors.sparse(4, {})]
    names = [{"idx": at, "name": f"y={at}"} for at in range(4)]
    assert result.schema["v"].metadata == {"ml_attr": {"num_attrs": 4, "attrs": {"numeric": names}}}
    with pytest.raises(Exception, match='OneHot: column "x" holds 4, which is not an id from 0 to 3'):
        OneHot(**XY, size=4).transform(frame_of(spark, "int", [4])).collect()
