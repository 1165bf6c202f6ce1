"""An exported stock stage gives what Spark's gives, in serving and on every engine."""

import json
import re

import numpy as np
import pytest
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.ml import Pipeline, feature

import sparkops
from sparkops import ml
from sparkops.ml.stock.features import FEATURES
from sparkops.ml.stock.predictors import PREDICTORS
from sparkops.ops import Op
from sparkops.ops.base import FromSparkML
from tests.contract import stock_cases as cases
from tests.contract.stock_cases import LABELLED, SCHEMA, as_served, frame_of_rows, table_of
from tests.helpers import INF, NAN, exact
from tests.on_onnx import assert_as_the_plan, session_of

SEEDS = [1, 2]
IN_DIGITS = re.compile("^(money|wide)_(?!bucket)")


def ops_in(package):
    return {name for name, kind in Op.by_name.items() if kind.__module__.startswith(package)}


def exported(model, folder, schema=SCHEMA):
    ml.export(model, folder, schema=schema, overwrite=True)
    return sparkops.load(folder)


def served(plan, rows, schema=SCHEMA):
    """By the kernels, once the row functions are seen to agree in every bit."""
    table = table_of(rows, schema)
    by_kernels = [row for part in (table[:0], table[:1], table[1:]) for row in plan.transform(part).to_pylist()]
    assert_same(plan, [plan.transform_row(row) for row in table.to_pylist()], by_kernels)
    return by_kernels


def assert_same(plan, rows, expected):
    for row, own in zip(rows, expected, strict=True):
        for name in plan.outputs:
            assert exact(row[name]) == exact(own[name]), (name, own["row"])


def assert_refused(plan, row, message, schema=SCHEMA):
    with pytest.raises(ValueError, match=message) as by_kernel:
        plan.transform(table_of([row], schema))
    with pytest.raises(ValueError, match=re.escape(str(by_kernel.value))):
        plan.transform_row(row)


@pytest.fixture(scope="module")
def training(spark):
    return frame_of_rows(spark, cases.feature_rows(0, later=False))


@pytest.mark.parametrize("seed", SEEDS)
def test_features_under_every_param(spark, seed, tmp_path):
    rows = cases.feature_rows(seed, later=False)
    model = Pipeline(stages=list(cases.forgiving_stages(seed))).fit(frame_of_rows(spark, rows))
    assert set(map(type, model.stages)) == set(FEATURES)
    rows = rows[:20] + cases.feature_rows(seed, later=True)
    plan, frame = exported(model, tmp_path), frame_of_rows(spark, rows)
    in_spark = model.transform(frame)
    expected = in_spark.collect()
    assert plan.outputs == dict(in_spark.dtypes[len(SCHEMA) :])
    assert_same(plan, served(plan, rows), expected)
    ml.export(
        model, tmp_path / "part", schema=SCHEMA, outputs=[name for name in plan.outputs if not IN_DIGITS.search(name)]
    )
    assert assert_as_the_plan(
        session_of(part := sparkops.load(tmp_path / "part"), tmp_path), part, table_of(rows).to_pylist()
    )
    for engine in ("auto", "pandas"):
        assert_same(plan, ml.ExportedModel(path=tmp_path, engine=engine).transform(frame).collect(), expected)
    for name in ("features", "few", "s_alphabetAsc_hot_False", "d_bucket_hot_True"):
        groups = in_spark.schema[name].metadata["ml_attr"]["attrs"].values()
        names = [each["name"] for each in sorted((each for own in groups for each in own), key=lambda a: a["idx"])]
        assert [each.removesuffix("#2") for each in plan.feature_names(name)] == names
    stored = json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert {step["op"] for step in stored["steps"]} >= ops_in("sparkops.ops.stock")


@pytest.mark.parametrize("stage", range(6))
def test_a_row_that_spark_would_drop_is_an_error(spark, training, stage, tmp_path):
    stage, rows = list(cases.strict_stages())[stage].setHandleInvalid("skip"), cases.feature_rows(0, later=True)
    model = stage.fit(training) if hasattr(stage, "fit") else stage
    kept = {row.row: row for row in model.transform(frame_of_rows(spark, rows)).collect()}
    assert 0 < len(kept) < len(rows)
    plan = exported(model, tmp_path)
    assert_same(plan, served(plan, [rows[at] for at in kept]), kept.values())
    dropped = [row for row in rows if row["row"] not in kept]
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, table_of(rows).to_pylist()) == len(kept)
    for row in dropped:
        assert_refused(plan, row, rf'{type(stage).__name__}: column "\w+" holds .* Spark would drop the row')

    plan = exported(model.setHandleInvalid("error"), tmp_path)
    assert_as_the_plan(session_of(plan, tmp_path), plan, table_of(rows).to_pylist())
    of_each_kind = {
        repr([row[name] is None or (row[name] != row[name] and NAN) for name in plan.inputs]): row for row in dropped
    }
    for row in list(of_each_kind.values())[:4]:
        try:
            expected = model.transform(frame_of_rows(spark, [row])).collect()
        except (Py4JError, PySparkException):
            assert_refused(plan, row, 'Fit the pipeline with handleInvalid="keep"')
        else:
            assert_same(plan, served(plan, [row]), expected)


@pytest.mark.parametrize(
    ("stage", "column", "good", "bad", "message"),
    [
        (
            lambda: feature.Bucketizer(inputCol="d", outputCol="y", splits=[0.0, 1.0, 2.0], handleInvalid="keep"),
            "d",
            [0.0, 1.0, 2.0, NAN, None],
            [-0.0, 2.0000000000000004, -INF],
            "beyond its splits from 0.0 to 2.0",
        ),
        (
            lambda: feature.OneHotEncoder(inputCol="id", outputCol="y", dropLast=False),
            "id",
            [0.0, -0.0, 2.9, 3.0, None],
            [4.0, -0.5, NAN],
            "not an id from 0 to 3",
        ),
        (
            lambda: feature.IndexToString(inputCol="id", outputCol="y", labels=["a", "b"]),
            "id",
            [0.0, -0.5, 1.9],
            [2.0, -1.0],
            "not an id from 0 to 1",
        ),
        (lambda: feature.StandardScaler(inputCol="v", outputCol="y"), "v", [], [None], "null Vector"),
        (
            lambda: feature.MinMaxScaler(inputCol="v", outputCol="y"),
            "v",
            [],
            [cases.DenseVector([1.0])],
            "size 1, but had 7 in fitting",
        ),
    ],
)
def test_what_spark_refuses_is_refused(spark, training, stage, column, good, bad, message, tmp_path):
    model, row = Pipeline(stages=[stage()]).fit(training), cases.feature_rows(0, later=False)[0] | {"d": 0.5}
    plan, rows = exported(model, tmp_path), [row, *(row | {column: x} for x in good)]
    assert_same(plan, served(plan, rows), model.transform(frame_of_rows(spark, rows)).collect())
    mixed = table_of([*rows, *(row | {column: x} for x in bad)]).to_pylist()
    assert assert_as_the_plan(session_of(plan, tmp_path), plan, mixed) == len(rows)
    for x in bad:
        with pytest.raises(Exception, match="Failed to execute|failed due to|Unseen index|FAILED_EXECUTE_UDF"):
            model.transform(frame_of_rows(spark, [row | {column: x}])).collect()
        assert_refused(plan, row | {column: x}, message)


def numbers_of(rows, name):
    return np.array([cell["values"] if isinstance(cell := as_served(row[name]), dict) else cell for row in rows])


@pytest.mark.parametrize("name", cases.PREDICTORS)
def test_predictors(spark, name, tmp_path):
    seed = len(name)
    (kind, own, variants), rows = cases.PREDICTORS[name], cases.labelled_rows(seed, later=False)
    fitted = kind(**own).fit(frame_of_rows(spark, rows, LABELLED))
    rows = rows[:100] + cases.labelled_rows(seed, later=True)
    frame = frame_of_rows(spark, rows, LABELLED)
    for params in variants:
        model = fitted.copy({fitted.getParam(key): value for key, value in params.items()})
        ml.export(model, tmp_path, overwrite=True)
        plan, in_spark = sparkops.load(tmp_path), model.transform(frame)
        assert (plan.inputs, plan.outputs) == ({"features": "vector"}, dict(in_spark.dtypes[len(LABELLED) :]))
        result, expected = served(plan, rows, LABELLED), in_spark.collect()
        for column in plan.outputs:
            tolerance = 0 if column == "prediction" and hasattr(fitted, "numClasses") else 1e-12
            np.testing.assert_allclose(numbers_of(result, column), numbers_of(expected, column), 0, tolerance)
        on_onnx = session_of(plan, tmp_path)
        assert assert_as_the_plan(on_onnx, plan, table_of(rows, LABELLED).to_pylist(), ["probability"]) == len(rows)
    assert_same(plan, ml.ExportedModel(path=tmp_path).transform(frame).collect(), result)


def test_every_predictor_has_a_case():
    names = {kind.__name__ for kind, _, _ in cases.PREDICTORS.values()}
    models = {
        f"{name.replace('Classifier', 'Classification').replace('Regressor', 'Regression')}Model" for name in names
    }
    assert models == {kind.__name__ for kind in PREDICTORS}
    assert ops_in("sparkops.ops.stock") | ops_in("sparkops.ops.predictors") == {
        name for name, kind in Op.by_name.items() if issubclass(kind, FromSparkML)
    }
