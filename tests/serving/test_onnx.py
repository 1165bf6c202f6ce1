"""`to_onnx` and `onnx_inputs` as a whole. contract/test_onnx.py has each op's values."""

import functools
import itertools
import operator
import subprocess
import sys

import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import types as T
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import sparkops
from sparkops import ml
from tests.helpers import INF, NAN
from tests.on_onnx import assert_as_the_plan, columns_from, session_of, tensors_of
from tests.serving.node import needs_node, scored_in_node

SCHEMA = (
    T.StructType()
    .add("age", "integer")
    .add("rate", "double")
    .add("city", "string")
    .add("id", "long")
    .add("seen", T.ArrayType(T.LongType()))
    .add("grid", T.ArrayType(T.ArrayType(T.DoubleType())))
    .add("user", T.StructType().add("member", "boolean"))
    .add("v", VectorUDT())
    .add("sized", VectorUDT(), metadata={"ml_attr": {"num_attrs": 2}})
)
STAGES = [
    ml.Bucketize(inputCol="age", outputCol="age_id", boundaries=[18, 65]),
    ml.ScaleModel(inputCol="rate", outputCol="rate", centers=[1.0], spreads=[2.0]),
    ml.LabelEncodeModel(inputCol="city", outputCol="city_id", labelsArray=[["Oslo", "Rome"]]),
    ml.Pad(inputCol="seen", outputCol="last", length=2, value=-1, truncating="pre"),
    ml.AnyReduce(inputCol="grid", outputCol="any", axis=1),
    ml.Assemble(inputCols=["user.member", "sized", "last"], outputCol="features"),
]
ROWS = [
    {
        "age": 39,
        "rate": 2.0,
        "city": "Rome",
        "seen": [7, 8, 9],
        "grid": [[0.0], None, [0.0, 1.0]],
        "user": {"member": True},
        "sized": [0.5, 0.0],
    },
    dict.fromkeys(["age", "rate", "city", "seen", "grid", "user", "sized"]),
]
RESULTS = [
    {"age_id": 1, "rate": 0.5, "city_id": 1, "last": [8, 9], "any": [False, None, True], "features": [1, 0.5, 0, 8, 9]},
    dict.fromkeys(["age_id", "rate", "city_id", "any", "features"]) | {"last": [-1, -1]},
]


def plan_of(stages, folder, **options):
    ml.export(ml.FeaturePipelineModel(stages), folder / "plan", schema=SCHEMA, overwrite=True, **options)
    return sparkops.load(folder / "plan")


@pytest.fixture
def plan(tmp_path):
    return plan_of(STAGES, tmp_path)


def test_the_layout(plan, tmp_path):
    session, feed = session_of(plan, tmp_path), plan.onnx_inputs(ROWS)
    assert {name: own.tolist() for name, own in feed.items() if name.startswith(("rate", "grid", "sized"))} == {
        "rate:input": [2.0, 0.0],
        "rate:input:null": [False, True],
        "grid": [0.0, 0.0, 1.0],
        "grid:lengths": [3, 0],
        "grid:null": [False, True],
        "grid:lengths1": [1, 0, 2],
        "grid:null1": [False, True, False],
        "grid:null2": [False] * 3,
        "sized": [[0.5, 0.0], [0.0, 0.0]],
        "sized:null": [False, True],
    }
    tensors = tensors_of(session, feed)
    assert list(tensors)[:6] == list(plan.outputs)
    assert (tensors["last"].tolist(), "last:null" in tensors) == ([[8, 9], [-1, -1]], False)
    assert np.isnan(tensors["features"][1]).all() and np.isnan(tensors["rate"][1])
    for rows in (ROWS, pa.Table.from_pylist(ROWS), pd.DataFrame(ROWS)):
        assert columns_from(session, plan, rows) == {name: [row[name] for row in RESULTS] for name in plan.outputs}


@needs_node
def test_node_reads_and_writes_every_shape(plan, tmp_path):
    plan.to_onnx(tmp_path / "model.onnx")
    mistakes = [{"city": "Lima"}, {"age": 39.5}, {"age": 2**31}, {"age": "39"}, {"seen": 7}, {"sized": [1.0]}]
    requests = [*ROWS, ROWS, [], *(ROWS[0] | own for own in mistakes), {}]
    answers = scored_in_node(tmp_path / "model.onnx", requests)
    assert answers[:4] == [*RESULTS, RESULTS, []]
    (long,) = scored_in_node(tmp_path / "model.onnx", [ROWS[0] | {"seen": [1, str(2**62 + 1)]}])
    assert long["last"] == [1, str(2**62 + 1)]
    assert answers[4]["error"].startswith('LabelEncode: column "city" holds a value, which fitting did not see. Set')
    assert [each["error"].split('"')[1] for each in answers[5:]] == ["age", "age", "age", "seen", "sized", "age"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", [1]),
        ("age:null", [False] * 3),
        ("seen:lengths", [2, 0]),
        ("seen:lengths", [4, -1]),
        ("seen:lengths", [2, 1]),
    ],
)
def test_tensors_that_do_not_fit_are_refused(plan, name, values, tmp_path):
    feed = plan.onnx_inputs(ROWS)
    with pytest.raises(InvalidArgument, match="has tensors that do not fit each other"):
        session_of(plan, tmp_path).run(None, feed | {name: np.array(values, feed[name].dtype)})


def test_a_check_runs_whichever_output_is_asked_for(plan, tmp_path):
    with pytest.raises(InvalidArgument, match='LabelEncode: column "city"'):
        session_of(plan, tmp_path).run(["age_id"], plan.onnx_inputs([ROWS[0] | {"city": "Lima"}]))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"city": "a\0b", "v": None}], '"city" holds the character NUL'),
        ([{"city": "a", "v": [1.0]}, {"city": "a", "v": [1.0, 2.0]}], '"v" holds Vectors of sizes 1 and 2.*apart'),
        ([{"city": "a", "v": {"type": 0, "size": 2**30, "indices": [], "values": []}}], "past the limit"),
        ([{"city": 1.5, "v": None}], '"city"'),
    ],
)
def test_rows_that_no_tensor_can_hold(rows, message, tmp_path):
    stages = [STAGES[2], ml.Reduce(inputCol="v", outputCol="y")]
    with pytest.raises(ValueError, match=message):
        plan_of(stages, tmp_path).onnx_inputs(rows)


@pytest.mark.parametrize("handling", ["null", "nan", "zero", "error"])
def test_arrays_and_vectors_of_a_fixed_length(handling, tmp_path):
    stages = [
        ml.Pad(inputCol="seen", outputCol="padded", length=2),
        ml.ScaleModel(
            inputCols=["padded", "v"], outputCols=["a", "b"], centers=[[0.1, -3]] * 2, spreads=[[3, 0.7]] * 2
        ),
        ml.OneHot(inputCol="age", outputCol="hot", size=3, handleInvalid="null"),
        ml.Assemble(inputCols=["a", "hot", "b", "sized", "rate"], outputCol="joined", handleNull=handling),
        ml.ScaleModel(inputCol="joined", outputCol="c", centers=[[0] * 10], spreads=[[1 + at / 7 for at in range(10)]]),
    ]
    plan, row = plan_of(stages, tmp_path), {"seen": [5], "v": [1.0, NAN], "age": 2, "sized": [-0.0, INF], "rate": -0.0}
    rows = [row, *(row | {name: None} for name in row), row | {"seen": [1, None]}, row | {"age": 3}, row | {"v": [1.0]}]
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, rows) >= 3


def test_functions_of_numbers_of_every_size(tmp_path):
    draw = np.random.default_rng(1)
    numbers = [10.0 ** draw.uniform(-323, 308, 3000), draw.uniform(0, 800, 3000), np.arange(3000.0), draw.random(3000)]
    edges = [709.5, 709.78, 709.79, 745.1, 745.2, 1 + 1e-12, 5e-324]
    values = np.concatenate([*numbers, edges])
    texts = ["exp(rate)", "ln(rate)", "log1p(rate)", "log2(rate)", "log10(rate)", "sqrt(rate)", "pow(rate, 0.3D)"]
    texts += [
        "rate % 0.7D",
        "rate * 1.0000000001D",
        "rate + 1e-60",
        "rate + 0D",
        "1 / rate * 3",
        "cast(least(abs(rate), 1e9) as float)",
    ]
    plan = plan_of([ml.Expression(expr=text, outputCol=f"y{at}") for at, text in enumerate(texts)], tmp_path)
    rows = [{"rate": x} for x in [*values.tolist(), *(-values).tolist()]]
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, rows) == len(rows)


def test_a_large_batch_on_several_threads_is_summed_in_order(tmp_path):
    plan, draw = (
        plan_of([ml.Reduce(inputCol="grid", outputCol="y", statistic="sum")], tmp_path),
        np.random.default_rng(1),
    )
    cells = (draw.random((3000, 2, 50)) * 10.0 ** draw.integers(-9, 9, (3000, 2, 50))).tolist()
    plan.to_onnx(tmp_path / "model.onnx")
    sums = columns_from(onnxruntime.InferenceSession(tmp_path / "model.onnx"), plan, pa.table({"grid": cells}))["y"]
    assert sums == [functools.reduce(operator.add, first + second) for first, second in cells]


def test_many_boundaries_and_labels(tmp_path):
    stages = [
        ml.Bucketize(inputCol="id", outputCol=f"b{n}", boundaries=list(range(0, 2 * n, 2)))
        for n in (16, 17, 31, 32, 1000)
    ]
    stages += [
        ml.VocabularyModel(inputCol="id", outputCol="known", labelsArray=[list(range(9000, 0, -3))], numOovBuckets=7)
    ]
    plan = plan_of(stages, tmp_path)
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, [{"id": x} for x in range(-2, 2003)]) == 2005


def test_a_cross_of_ids(tmp_path):
    ids = [STAGES[0], ml.HashBucket(inputCol="id", outputCol="h", numBuckets=12), FEATURES[0]]
    plan = plan_of([*ids, ml.Cross(inputCols=["age_id", "h", "city_id"], outputCol="y", numBuckets=1000)], tmp_path)
    cells = itertools.product([None, 1, 30, 99], [None, *range(20)], [None, "Rome", "Lima", "Kyiv"])
    rows = [{"age": age, "id": at, "city": city} for age, at, city in cells]
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, rows) == len(rows)


def test_a_join_of_several_keys(spark, tmp_path):
    keys = [("a", 1), ("é" * 300, 2), ("", 3), ("a1", 1), ("😀\n", -4)]
    table = spark.createDataFrame([(*key, at) for at, key in enumerate(keys)], "city string, age int, y int")
    plan = plan_of([ml.Join(table=table, keyCols=["city", "age"]).fit(table.drop("y"))], tmp_path)
    session, rows = session_of(plan, tmp_path), [{"city": a, "age": b} for a, b in [*keys, ("a", 11), (None, 1)]]
    assert columns_from(session, plan, rows) == {"y": [0, 1, 2, 3, 4, None, None]}
    with pytest.raises(InvalidArgument, match="512 characters or more"):
        columns_from(session, plan, [{"city": "a" * 512, "age": 1}])


def test_the_graph_of_a_target_encode_only_scores(spark, tmp_path):
    frame = spark.range(12).selectExpr("id", "string(id % 3) as shop", "if(id % 4 = 0, 'y', 'n') as bought")
    stages = [
        ml.LabelEncode(inputCol="bought", outputCol="label"),
        ml.TargetEncode(inputCol="shop", outputCol="rate", labelCol="label", foldCols=["id"]),
    ]
    ml.export(ml.FeaturePipeline(stages=stages).fit(frame), tmp_path / "plan")
    plan = sparkops.load(tmp_path / "plan")
    session = session_of(plan, tmp_path)
    assert [each.name for each in session.get_inputs()] == ["shop", "shop:null"]
    assert columns_from(session, plan, [{"shop": "1", "id": 1, "bought": None}]) == {"rate": [0.25]}
    with pytest.raises(ValueError, match="hold the label .* only scores.* Leave the label out"):
        plan.onnx_inputs([{"shop": "1", "id": 1, "bought": "y"}])


def test_a_label_that_is_a_feature_too_keeps_its_folds(tmp_path):
    params = {
        "labelsArray": [["Rome"]],
        "countsArray": [[1, 2, 3, 4, 5, 6]],
        "sumsArray": [[0, 1, 1, 3, 0, 2]],
        "numFolds": 2,
    }
    stages = [ml.TargetEncodeModel(inputCol="city", outputCol="y", labelCol="rate", foldCols=["id"], **params)]
    rows = [{"city": "Rome", "rate": rate, "id": at} for at in (None, 1, 2, 3, 4) for rate in (None, 1.0)]
    plan = plan_of(
        [*stages, ml.Stack(inputCols=["rate"], outputCol="a"), ml.Stack(inputCols=["id"], outputCol="b")], tmp_path
    )
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, rows) == len(rows)


def test_a_refusal_writes_nothing_and_its_advice_works(tmp_path):
    hashed = ml.HashBucket(inputCol="city", outputCol="y", numBuckets=9)
    with pytest.raises(ValueError, match='to_onnx: HashBucket: column "city" .* with Vocabulary and numOovBuckets=1'):
        plan_of([hashed], tmp_path).to_onnx(tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()
    ids = ml.VocabularyModel(inputCol="city", outputCol="ids", labelsArray=[["Rome"]], numOovBuckets=1)
    plan = plan_of([ids, hashed.setInputCol("ids")], tmp_path)
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, [{"city": "Rome"}, {"city": "Lima"}]) == 2
    with pytest.raises(ValueError, match="is a folder. Name a file, such as model.onnx"):
        plan.to_onnx(tmp_path)
    with pytest.raises(ValueError, match='two tensors would be called "age:null"'):
        plan_of([STAGES[0].copy().setOutputCol("age:null")], tmp_path).to_onnx(tmp_path / "model.onnx")


def test_only_writing_the_file_needs_onnx(plan, tmp_path):
    script = (
        "import sys; sys.modules['onnx'] = sys.modules['pyspark'] = None\n"
        f"import sparkops; plan = sparkops.load(sys.argv[1]); print(plan.onnx_inputs({ROWS})['age']); plan.to_onnx('x')"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "plan"], capture_output=True, text=True)
    assert done.stdout == "[39  0]\n" and "ImportError: to_onnx needs the onnx extra" in done.stderr


FEATURES = [
    ml.VocabularyModel(inputCol="city", outputCol="city_id", labelsArray=[["Rome", "Oslo", "Lima"]]),
    ml.OneHot(inputCol="city_id", outputCol="hot"),
    ml.Assemble(inputCols=["hot", "rate", "age"], outputCol="features"),
]


def labelled(city_effect=2):
    draw = np.random.default_rng(1)
    rows = pd.DataFrame({"city": draw.choice(["Rome", "Oslo", "Lima", "Kyiv"], 500), "age": draw.integers(-2, 3, 500)})
    rows["rate"] = draw.normal(size=500) * draw.integers(0, 2, 500)
    return rows, (city_effect * (rows.city == "Oslo") + rows.rate - (rows.age == 0) > 0.1).astype(int)


def as_onnx(classifier, size=7):
    if isinstance(classifier, XGBClassifier):
        return onnxmltools.convert_xgboost(classifier, initial_types=[("x", FloatTensorType([None, size]))])
    return skl2onnx.to_onnx(classifier, np.zeros((1, size), np.float32), options={"zipmap": False})


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize(
    "classifier",
    [LogisticRegression(), RandomForestClassifier(5, random_state=1), XGBClassifier(n_estimators=9, n_jobs=1)],
    ids=lambda each: type(each).__name__,
)
def test_then_a_classifier(classifier, sparse, tmp_path):
    """XGBoost reads the zeros of a sparse matrix as missing."""
    plan, (rows, labels) = plan_of(FEATURES, tmp_path, outputs=["features"]), labelled()
    matrix = plan.to_sklearn("features", sparse=sparse).transform(rows)
    onnx.save(as_onnx(classifier.fit(matrix, labels)), tmp_path / "classifier.onnx")
    session = session_of(plan, tmp_path, then=tmp_path / "classifier.onnx")
    predicted, probabilities = session.run(None, plan.onnx_inputs(rows))
    assert predicted.tolist() == classifier.predict(matrix).tolist()
    np.testing.assert_allclose(probabilities, classifier.predict_proba(matrix), 0, 1e-6)
    with pytest.raises(InvalidArgument, match='"features" holds null, which the classifier cannot take'):
        session.run(None, plan.onnx_inputs([{"city": "Rome", "age": None, "rate": 1.0}]))


@needs_node
def test_xgboost_in_node(tmp_path):
    plan, (rows, labels) = plan_of(FEATURES, tmp_path, outputs=["features"]), labelled()
    matrix = plan.to_sklearn("features").transform(rows)
    classifier = XGBClassifier(n_estimators=9, n_jobs=1).fit(matrix, labels)
    plan.to_onnx(tmp_path / "model.onnx", then=as_onnx(classifier))
    (answers,) = scored_in_node(tmp_path / "model.onnx", [rows.to_dict("records")])
    assert [each["label"] for each in answers] == classifier.predict(matrix).tolist()
    np.testing.assert_allclose([each["probabilities"] for each in answers], classifier.predict_proba(matrix), 0, 1e-6)


@pytest.mark.parametrize("sparse", [True, False])
def test_xgboost_whose_trees_do_not_show_how_it_was_trained(sparse, tmp_path):
    plan, (rows, labels) = plan_of(FEATURES, tmp_path, outputs=["features"]), labelled(city_effect=0)
    matrix = plan.to_sklearn("features", sparse=sparse).transform(rows)
    classifier = XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1).fit(matrix, labels)
    with pytest.raises(ValueError, match="Pass sparse=True or sparse=False"):
        plan.to_onnx(tmp_path / "model.onnx", as_onnx(classifier))
    _, probabilities = session_of(plan, tmp_path, then=as_onnx(classifier), sparse=sparse).run(
        None, plan.onnx_inputs(rows)
    )
    np.testing.assert_allclose(probabilities, classifier.predict_proba(matrix), 0, 1e-6)


def test_a_classifier_that_does_not_fit_is_refused(tmp_path):
    classifier, file = LogisticRegression().fit(np.eye(3), [0, 1, 1]), tmp_path / "model.onnx"
    with pytest.raises(ValueError, match=r'the plan gives "city_id", "hot", "features". Export it with outputs='):
        plan_of(FEATURES, tmp_path).to_onnx(file, as_onnx(classifier, 3))
    plan = plan_of(FEATURES, tmp_path, outputs=["features"])
    with pytest.raises(ValueError, match='then takes 3 features, and "features" has 7'):
        plan.to_onnx(file, as_onnx(classifier, 3))
    with pytest.raises(TypeError, match="not LogisticRegression. Convert it with skl2onnx"):
        plan.to_onnx(file, classifier)
    with pytest.raises(ValueError, match="is not an ONNX model"):
        plan.to_onnx(file, tmp_path / "plan/model.json")
    plan = plan_of([ml.Pad(inputCol="seen", outputCol="y", length=3)], tmp_path)
    assert session_of(plan, tmp_path, then=as_onnx(classifier, 3)).run(None, plan.onnx_inputs([{"seen": [-9]}]))[0] == 1
