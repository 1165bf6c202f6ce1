"""Count and label encoding, shared ids, Scale by position, and categorical Vectors."""

import collections
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import StandardScaler
from pyspark.ml.linalg import SparseVector, Vectors
from pyspark.sql import functions as F
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler

from sparkops import ml
from tests.contract import reference
from tests.helpers import NAN, column, counting_scans, frame_of

XY = {"inputCol": "x", "outputCol": "y"}
TARGET = {"labelCol": "label", "foldCols": ["row"]}


def test_counts_take_null_as_a_value_and_the_rarest_as_unseen(spark):
    frame = frame_of(spark, "array<double>", [[1.0, 1.0, None], None, [NAN, NAN, NAN, 2.0, None]]).repartition(3)
    model = ml.CountEncode(**XY, maxSize=2).fit(frame)
    result = model.transform(frame_of(spark, "array<double>", [[1.0, NAN, None, 2.0, 9.0], None]))
    assert column(result) == [[2, 3, 2, 0, 0], None] and result.dtypes[1][1] == "array<bigint>"


@pytest.mark.classic
def test_the_encoders_share_a_scan(spark):
    frame, scans = counting_scans(spark.range(50).selectExpr("id row", "id % 2 label", "id % 5 a", "array('u', 'v') b"))
    stages = [
        ml.TargetEncode(inputCols=["a", "b"], outputCols=["c", "d"], **TARGET, smoothing=0),
        ml.CountEncode(inputCols=["a", "b"], outputCols=["e", "f"]),
        ml.LabelEncode(inputCol="label", outputCol="g"),
        ml.Discretize(inputCol="row", outputCol="h"),
    ]
    model = ml.FeaturePipeline(stages=stages).fit(frame)
    assert scans() == 1 and model.transform(frame.withColumn("label", F.lit(None))).first()[4:] == (
        0.5,
        [0.5, 0.5],
        10,
        [50, 50],
        None,
        0,
    )


def test_labels_are_in_the_order_of_their_values_and_come_back(spark):
    cells = {
        "int": [10, 9, -1],
        "string": ["é", "a", "B"],
        "double": [10.0, 9.5, -0.0],
        "decimal(4,1)": [Decimal("10.0"), Decimal("9.5"), Decimal("0.0")],
        "date": [date(2024, 1, 1), date(1970, 1, 2), date(1900, 1, 1)],
        "boolean": [None, True, False],
    }
    names, ids = [f"x{at}" for at in range(len(cells))], [f"id{at}" for at in range(len(cells))]
    frame = spark.createDataFrame(list(zip(*cells.values(), strict=True)), ", ".join(map("{} {}".format, names, cells)))
    model = ml.LabelEncode(inputCols=names, outputCols=ids).fit(frame)
    encoded = model.transform(frame).select(ids)
    assert [tuple(row) for row in encoded.collect()] == [(2, 2, 2, 2, 2, None), (1,) * 6, (0,) * 6]
    back = ml.FeaturePipelineModel([model.inverse(name, f"{name} back", of=name) for name in ids])
    decoded = back.transform(encoded.selectExpr(*(f"double({name}) {name}" for name in ids))).drop(*ids)
    assert list(map(tuple, decoded.collect())) == list(map(tuple, frame.collect()))
    assert [ddl for _, ddl in decoded.dtypes] == list(cells)
    with pytest.raises(ValueError, match='of must be one of "x0"'):
        model.inverse("id0", "y")


@pytest.mark.parametrize("engine", ["native", "arrow"])
def test_an_unseen_label_and_a_stray_id_are_named(spark, engine):
    model, later = ml.LabelEncodeModel(**XY, labelsArray=[["a"]], engine=engine), frame_of(spark, "string", ["b"])
    with pytest.raises(
        Exception, match='LabelEncode: column "x" holds "b", which fitting did not see. Set handleInvalid'
    ):
        model.transform(later).collect()
    assert column(model.setHandleInvalid("null").transform(later)) == [None]
    with pytest.raises(Exception, match='Decode: column "x" holds 0.5, which is not an id from 0 to 0'):
        model.inverse("x", "y").setEngine(engine).transform(frame_of(spark, "double", [0.5])).collect()


def test_an_item_and_its_padded_history_share_ids(spark):
    frame = spark.createDataFrame(
        [("a", ["b", "b", "c"]), ("c", None), ("c", ["a"])], "item string, past array<string>"
    )
    names = ["item", "past"]
    stages = [
        ml.Vocabulary(inputCols=names, outputCols=names, shared=True),
        ml.Pad(inputCol="past", outputCol="past", length=2, padding="pre", truncating="pre"),
        ml.Assemble(inputCols=names, outputCol="y"),
    ]
    model = ml.FeaturePipeline(stages=stages).fit(frame)
    result = model.transform(frame)
    assert [row[:2] for row in result.collect()] == [(3, [4, 2]), (2, [0, 0]), (2, [0, 3])]
    assert result.schema["past"].metadata == {"ml_attr": {"num_attrs": 2}, "sparkops_num_vals": 5}
    names = [{"idx": at, "name": name} for at, name in enumerate(["item", "past_0", "past_1"])]
    assert result.schema["y"].metadata == {"ml_attr": {"num_attrs": 3, "attrs": {"numeric": names}}}
    assert column(model.stages[0].inverse("past", "y", of="item").transform(result.drop("y")))[2] == [None, "a"]
    with pytest.raises(ValueError, match='"item" holds integers, and shares.*Cast it to string'):
        stages[0].fit(frame.selectExpr("1 as item", "past"))


@pytest.mark.parametrize("engine", ["auto", "pandas"])
def test_scale_by_position_agrees_with_the_stock_scalers(spark, engine):
    data = np.random.default_rng(2).normal(5, 3, (60, 4)) * [1, 0, 1e6, 1] * (np.arange(240).reshape(60, 4) % 7 > 2)
    vectors = [
        Vectors.dense(row) if at % 3 else Vectors.sparse(4, {i: x for i, x in enumerate(row) if x})
        for at, row in enumerate(data)
    ]
    frame = spark.createDataFrame(list(zip(vectors, data.tolist(), strict=True)), ["v", "a"]).coalesce(3)
    stages = [ml.Scale(inputCol="v", outputCol=name, strategy=name, perElement=True) for name in ("standard", "maxabs")]
    stages += [ml.Scale(inputCol="a", outputCol="minmax", strategy="minmax", perElement=True)]
    stages = [stage.setEngine(engine) for stage in stages]
    stages += [StandardScaler(inputCol="v", outputCol="stock", withMean=True)]
    result = ml.FeaturePipeline(stages=stages).fit(frame).transform(frame).toPandas()
    found = {name: np.array([reference.listed(cell) for cell in result[name]]) for name in result}
    np.testing.assert_allclose(found["standard"], found["stock"], atol=1e-12)
    np.testing.assert_allclose(found["maxabs"], MaxAbsScaler().fit_transform(data), atol=1e-15)
    np.testing.assert_allclose(found["minmax"], MinMaxScaler().fit_transform(data), atol=1e-15)
    assert isinstance(result["maxabs"][0], SparseVector)


@pytest.mark.parametrize("engine", ["auto", "arrow"])
def test_scale_by_position_needs_one_length(spark, engine):
    frame = frame_of(spark, "array<int>", [[1, 2], None, [3]])
    with pytest.raises(ValueError, match='"x" holds cells of 1 and of 2 elements. Pad it first'):
        ml.Scale(**XY, perElement=True).fit(frame)
    stages = [
        ml.Pad(inputCol="x", outputCol="x", length=2),
        ml.Scale(**XY, perElement=True, strategy="maxabs", engine=engine),
    ]
    model = ml.FeaturePipeline(stages=stages).fit(frame)
    assert column(model.transform(frame)) == [[1 / 3, 1], [0, 0], [1, 0]]
    with pytest.raises(Exception, match='"x" holds 1 elements, but had 2 in fitting'):
        model.stages[1].transform(frame).collect()


def test_a_tree_splits_categorical_ids_as_a_set(spark):
    frame = spark.range(60).selectExpr("0.5D as number", "id % 6 as x", "double(id % 2) as label")
    stages = [
        ml.Vocabulary(inputCol="x", outputCol="x"),
        ml.Assemble(inputCols=["number", "x"], outputCol="features", categorical=True),
        DecisionTreeClassifier(maxDepth=1),
    ]
    result = ml.FeaturePipeline(stages=stages).fit(frame).transform(frame)
    assert collections.Counter(row.label == row.prediction for row in result.collect()) == {True: 60}
    with pytest.raises(ValueError, match='"a" does not say how long it is.*Pad it'):
        ml.Assemble(inputCols=["a"], outputCol="y", categorical=True).transform(spark.sql("select array(1) a"))
