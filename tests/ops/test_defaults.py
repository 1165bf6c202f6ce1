"""What a stage does when it is told nothing more, and with a column that holds nothing."""

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

import sparkops
from sparkops import functions as so
from sparkops import ml
from tests.helpers import NAN, column, exact, frame_of

XY = {"inputCol": "x", "outputCol": "y"}


def served(model, folder, **options):
    ml.export(model, folder, overwrite=True, **options)
    return sparkops.load(folder)


@pytest.mark.parametrize(
    ("maker", "expected", "size"),
    [
        (ml.Bucketize(**XY, boundaries=[10]), [[0, 2], [2, 2]], 3),
        (ml.HashBucket(**XY, numBuckets=1), [[0, 1], [1, 1]], 2),
        (ml.LabelEncodeModel(**XY, labelsArray=[["5.0"]]), [[0, 1], [1, 1]], 2),
        (ml.VocabularyModel(**XY, labelsArray=[["5.0"]]), [[2, 0], [0, 0]], 3),
        (ml.Cast(**XY, to="int8"), [[5, 0], [0, 0]], 2),
    ],
)
def test_ids_are_padded_with_one_that_no_value_has(spark, tmp_path, maker, expected, size):
    frame, stages = (
        frame_of(spark, "array<double>", [[5.0], []]),
        [maker, ml.Pad(inputCol="y", outputCol="y", length=2)],
    )
    for kind in (Pipeline, ml.FeaturePipeline):
        model = kind(stages=stages).fit(frame)
        plan = served(model, tmp_path, schema=frame.schema)
        assert column(model.transform(frame)) == [plan.transform_row(row)["y"] for row in frame.collect()] == expected
        assert plan.sizes == {"y": size}


def test_a_fitted_pipeline_pads_as_in_training_when_the_ids_have_lost_their_metadata(spark, tmp_path):
    ids = ml.Bucketize(**XY, boundaries=[10]).transform(frame_of(spark, "array<double>", [[5.0]]))
    model = ml.FeaturePipeline(stages=[ml.Pad(inputCol="y", outputCol="y", length=2)]).fit(ids)
    assert column(model.transform(frame_of(spark, "array<int>", [[0]], "y"))) == [[0, 2]]
    assert served(model, tmp_path, schema="y array<int>").transform_row({"y": [0]})["y"] == [0, 2]


@pytest.fixture(scope="module")
def people(spark):
    return spark.range(3).selectExpr("id * 10000 as income", "id as visits", "array(id, id * 10) as pair")


def test_a_vector_is_scaled_by_position_and_an_array_is_pooled(people):
    stages = [
        ml.Assemble(inputCols=["income", "visits"], outputCol="x"),
        ml.Scale(**XY),
        ml.Scale(inputCols=["x", "pair"], outputCols=["by_position", "array"], strategy="maxabs"),
        ml.Scale(inputCol="x", outputCol="pooled", strategy="maxabs", perElement=False),
    ]
    rows = ml.FeaturePipeline(stages=stages).fit(people).transform(people).collect()
    assert [row.y for row in rows] == [Vectors.dense(z, z) for z in (-1, 0, 1)]
    assert rows[2][-3:] == (Vectors.dense(1, 1), [0.1, 1], [1, 0.0001])


def test_vectors_of_several_sizes_are_pooled_only_when_asked(spark):
    frame, stage = frame_of(spark, "vector", [Vectors.dense(1), Vectors.dense(2, 4)]), ml.Scale(**XY, strategy="maxabs")
    with pytest.raises(ValueError, match="cells of 1 and of 2 elements.*set perElement to false"):
        stage.fit(frame)
    assert column(stage.setPerElement(False).fit(frame).transform(frame)) == [[0.25], [0.5, 1]]


@pytest.mark.parametrize("assemble", [ml.Assemble, VectorAssembler])
@pytest.mark.parametrize("kind", [ml.Impute, ml.Discretize])
def test_different_features_are_never_pooled_into_one_fill_or_one_set_of_buckets(people, assemble, kind):
    with pytest.raises(ValueError, match=r'Vector of different features \("income", "visits"\).*before they are assem'):
        ml.FeaturePipeline(stages=[assemble(inputCols=["income", "visits"], outputCol="x"), kind(**XY)]).fit(people)


def test_a_structs_field_is_no_output(spark, tmp_path):
    frame = spark.sql("select explode(array(named_struct('age', 30), named_struct('age', null))) as user")
    message = '"user.age" is a struct\'s field.*such as "user_age"'
    names = {"inputCol": "user.age", "outputCol": "user.age"}
    for refused in (
        lambda: ml.Impute(**names).fit(frame),
        lambda: ml.Cast(**names, to="int8").transform(frame),
        lambda: ml.export(ml.Cast(**names, to="int8"), tmp_path, schema=frame.schema),
    ):
        with pytest.raises(ValueError, match=message):
            refused()
    model = ml.Impute(inputCol="user.age", outputCol="user_age").fit(frame)
    assert column(model.transform(frame), "user_age") == [30, 30]
    plan = served(model, tmp_path)
    for row in ({"user.age": 7}, {"User.Age": 7}, {"user": {"age": 7}}):
        assert plan.transform_row(row)["user_age"] == plan.transform(pd.DataFrame([row]))["user_age"][0] == 7


def test_an_absent_column_is_null_when_load_is_told_so(tmp_path):
    schema = T.StructType().add("x", "double").add("s", T.StructType().add("n", "integer"))
    stage = ml.ImputeModel(inputCols=["x", "s.n"], outputCols=["x", "n"], fillValues=[1.5, 2.5])
    ml.export(stage, tmp_path, schema=schema)
    plan, rows = sparkops.load(tmp_path, missing="null"), [{"id": 0}, {"id": 1, "s": {}}, {"id": 2, "s": {"n": 7}}]
    assert [(row["x"], row["n"]) for row in plan.transform(rows)] == [(1.5, 2.5), (1.5, 2.5), (1.5, 7)]
    assert plan.transform(pd.DataFrame(rows))["n"].tolist() == [2.5, 2.5, 7]
    assert plan.transform(pa.table({"id": [0]})).to_pylist() == [{"id": 0, "x": 1.5, "n": 2.5}]
    assert plan.to_sklearn("n").transform([{}]).tolist() == [[2.5]]
    with pytest.raises(ValueError, match='"s.n" does not exist'):
        sparkops.load(tmp_path).transform(rows)


@pytest.mark.filterwarnings("ignore:.*no values to fit on")
@pytest.mark.parametrize("engine", ["auto", "arrow"])
def test_a_column_of_only_nulls_gives_what_null_gives(spark, engine):
    stages = [
        (ml.Bucketize(boundaries=[0]), None),
        (ml.Cast(to="int8"), None),
        (ml.Split(), None),
        (ml.Pad(length=1), [0]),
        (ml.ChooseMaximum(selectionCriteria="MAXIMUM_MAXIMUM"), None),
        (ml.Expression(expr="hour(_)"), None),
        (ml.VocabularyModel(labelsArray=[[7]]), 0),
        (ml.Vocabulary(), 0),
        (ml.Scale(), None),
        (ml.Impute(strategy="constant", fillValue="a"), "a"),
    ]
    named = [stage.setParams(inputCol=f"x{at}", outputCol=f"y{at}") for at, (stage, _) in enumerate(stages)]
    named += [
        ml.HashBucket(inputCol="s.a", outputCol="b", numBuckets=2),
        ml.Stack(inputCols=["n", "id"], outputCol="c"),
    ]
    columns = [f"null as x{at}" for at in range(len(stages))]
    frame = spark.range(1).selectExpr(*columns, "named_struct('a', array(null)) as s", "null as n", "id")
    model = ml.FeaturePipeline(stages=[stage.setEngine(engine) for stage in named]).fit(frame)
    assert list(model.transform(frame).first()[len(frame.columns) :]) == [*(y for _, y in stages), [None], [None, 0]]


def test_a_column_of_only_nulls_is_read_as_training_saw_it(spark, tmp_path):
    nulls = spark.sql("select null as x")
    model = ml.Scale(**XY).fit(frame_of(spark, "vector", [Vectors.dense(1), Vectors.dense(3)]))
    ml.export(model, tmp_path)
    for stage in (model, ml.ExportedModel(path=tmp_path)):
        assert column(result := stage.transform(nulls)) == [None] and result.schema["y"].dataType == VectorUDT()
    assert nulls.select(so.bucketize("x", [0]), so.split("x"), so.cast("x", "int8")).first()[:] == (None,) * 3


def test_the_plan_and_not_the_rows_decides_whether_a_matrix_is_sparse(tmp_path):
    stages = [
        ml.ScaleModel(inputCol="x", outputCol="as_given", centers=[[0, 0]], spreads=[[1, 1]]),
        ml.ScaleModel(inputCol="x", outputCol="centred", centers=[[1, 1]], spreads=[[1, 1]]),
    ]
    plan = served(ml.FeaturePipelineModel(stages), tmp_path, schema=T.StructType().add("x", VectorUDT()))
    frame = pd.DataFrame({"x": [Vectors.dense(0, 2), Vectors.sparse(2, {1: 2})]})
    for rows in (frame, frame[:1], frame[1:], frame[:1].to_dict("records")):
        assert plan.to_sklearn("as_given").transform(rows).indices.tolist() == [1] * len(rows)
        assert plan.to_sklearn("centred").transform(rows).tolist() == [[-1, 1]] * len(rows)
    assert plan.to_csr(frame["x"]).toarray().tolist() == [[0, 2], [0, 2]]
    transformer = plan.to_sklearn("centred")
    assert (transformer.n_features_in_, transformer.feature_names_in_.tolist()) == (1, ["x"])


def test_a_column_that_only_passes_through_keeps_its_depth_and_its_nan(tmp_path):
    plan = served(ml.Cast(**XY, to="int8"), tmp_path, schema=T.StructType().add("x", "long"))
    result = plan.transform([{"x": 1, "video": [[[[1]]]], "weight": NAN, "v": Vectors.dense(2)}])
    found = plan.to_numpy(result, ["video", "weight", "v"])
    assert exact([each.tolist() for each in found.values()]) == exact([[[[[[1]]]]], [NAN], [[2.0]]])


def test_a_pandas_frame_is_told_how_to_reach_spark(spark):
    frame, stage = pd.DataFrame({"x": [1.0, 3.0]}), ml.Scale(**XY, strategy="maxabs")
    model = stage.fit(spark.createDataFrame(frame))
    for refused in (stage.fit, ml.FeaturePipeline(stages=[stage]).fit, model.transform):
        with pytest.raises(TypeError, match=r"takes a Spark DataFrame, not pandas.*spark.createDataFrame\("):
            refused(frame)
    assert model.getSpreads() == [3]


def test_a_function_inside_a_lambda_works_or_says_to_pass_the_array(spark):
    frame = spark.sql("select array(1, 2) as a")
    with pytest.raises(ValueError, match="OneHot: .*inside a lambda.*Pass the whole array"):
        F.transform("a", lambda x: so.one_hot(x, 3, input_type="int"))
    texts = F.transform("a", lambda x: so.cast(x, "string")).alias("y")
    assert frame.select(texts, so.one_hot("a", 3, input_type="array<int>")).first()[:] == (
        ["1", "2"],
        Vectors.sparse(3, {1: 1, 2: 1}),
    )
