"""Seeded rows, and stock stages under every Param. Spark's own results are the reference."""

import itertools
import random
from decimal import Decimal

import pyarrow as pa
from pyspark.ml import classification, feature, regression
from pyspark.ml.linalg import DenseVector, SparseVector, VectorUDT
from pyspark.sql import types as T

from sparkops.ops.types import from_ddl
from tests.contract.reference import float32
from tests.helpers import INF, NAN

TYPES = {
    "s": T.StringType(),
    "i": T.IntegerType(),
    "l": T.LongType(),
    "f": T.FloatType(),
    "d": T.DoubleType(),
    "money": T.DecimalType(10, 2),
    "wide": T.DecimalType(38, 10),
    "flag": T.BooleanType(),
    "id": T.DoubleType(),
    "v": VectorUDT(),
}
NUMBERS = ["i", "l", "f", "d", "money", "wide"]
_FLOATS = [0.0, -0.0, NAN, 0.1, 0.3, 1.0, -1.5, 2.0, 1e7, 1e-4, 2e-3, 1e23, 123456789.125, -7.25]
_VALUES = {
    "s": ["a", "b", "B", " a", "é", "😀", "1", "__unknown", "it's"],
    "i": [0, 1, 2, -3, 7, 100, 2**31 - 1],
    "l": [0, 2, -1, 5, 2**53 + 1, -(2**60) - 1, 2**62 + 3],
    "f": [float32(x) for x in _FLOATS],
    "d": _FLOATS,
    "money": [Decimal(x) for x in ("0.00", "0.10", "2.00", "-0.99", "12345678.91")],
    "wide": [Decimal(x) for x in ("0E-10", "0.0000000001", "2.0000000000", "123456789.0123456789", "-1.5000000000")],
    "flag": [True, False],
    "id": [0.0, 1.0, 2.0, 3.0],
}
_LATER = {
    "s": ["new", ""],
    "i": [-(2**31)],
    "l": [2**63 - 1],
    "d": [INF, -INF, 5e-324],
    "id": [4.0, -1.0, 2.5, NAN, -0.0],
}
SCHEMA = T.StructType([T.StructField("row", T.IntegerType()), *itertools.starmap(T.StructField, TYPES.items())])
SIZE = 7


def _vector(draw, odd):
    """The last two positions are constant in training."""
    values = [draw.choice([0.0, 0.0, draw.uniform(-9, 9), draw.choice(odd)]) for _ in range(SIZE)]
    values[-2:] = values[-2:] if odd[1:] else [0.0, 2.5]
    stored = {at: x for at, x in enumerate(values) if x or draw.random() < 0.2}
    return DenseVector(values) if draw.random() < 0.4 else SparseVector(SIZE, stored)


def feature_rows(seed, *, later):
    """Later rows hold what training's do not."""
    draw, rows = random.Random(f"{seed} {later}"), []
    for row in range(60):
        cells = {name: draw.choice(own + _LATER.get(name, []) * later) for name, own in _VALUES.items()}
        cells = {name: None if draw.random() < 0.1 and (later or name != "id") else x for name, x in cells.items()}
        rows.append({"row": row, **cells, "v": _vector(draw, [-0.0, NAN, INF, 1e308] if later else [1e-3])})
    return rows


def frame_of_rows(spark, rows, schema=SCHEMA):
    return spark.createDataFrame([tuple(row[name] for name in schema.names) for row in rows], schema).coalesce(1)


def as_served(cell):
    if isinstance(cell, DenseVector):
        return {"type": 1, "size": None, "indices": None, "values": cell.values.tolist()}
    if isinstance(cell, SparseVector):
        return {"type": 0, "size": cell.size, "indices": cell.indices.tolist(), "values": cell.values.tolist()}
    return cell


def table_of(rows, schema=SCHEMA):
    types = pa.schema((field.name, from_ddl(field.dataType.simpleString())) for field in schema)
    return pa.Table.from_pylist([{name: as_served(cell) for name, cell in row.items()} for row in rows], types)


def _each(kind, inputs, output, **params):
    return kind(inputCols=inputs, outputCols=[f"{name}_{output}" for name in inputs], **params)


def forgiving_stages(seed):
    """They take any row."""
    draw = random.Random(seed)
    for order in ("frequencyDesc", "frequencyAsc", "alphabetDesc", "alphabetAsc"):
        columns = ["s", *(NUMBERS if order == "frequencyDesc" else [draw.choice(NUMBERS)])]
        yield _each(feature.StringIndexer, columns, order, stringOrderType=order, handleInvalid="keep")
    yield feature.IndexToString(inputCol="s_alphabetAsc", outputCol="s_again")
    yield feature.IndexToString(inputCol="d_frequencyDesc", outputCol="d_again", labels=list("abcdefghijklmnopqrstu"))
    cuts = [-1.5, 0.0, 1e-4, 0.1, 0.3, 2.0, 1e7, 2.0**53]
    splits = [[-INF, *sorted({0.0, *draw.sample(cuts, 4)}), INF] for _ in NUMBERS]
    yield _each(feature.Bucketizer, NUMBERS, "bucket", splitsArray=splits, handleInvalid="keep")
    yield feature.Bucketizer(inputCol="d", outputCol="d_sign", splits=[-INF, -0.0, INF], handleInvalid="keep")
    yield feature.QuantileDiscretizer(inputCol="f", outputCol="f_quantile", numBuckets=3, handleInvalid="keep")
    for strategy, gap in (("mean", NAN), ("median", 0.0), ("mode", 2.0)):
        yield _each(feature.Imputer, NUMBERS, strategy, strategy=strategy, missingValue=gap)
    for drops in (True, False):
        columns = ["id", "s_alphabetAsc", "d_bucket"]
        yield _each(feature.OneHotEncoder, columns, f"hot_{drops}", dropLast=drops, handleInvalid="keep")
    yield feature.OneHotEncoder(inputCol="s_frequencyAsc", outputCol="s_hot")
    for name, parts in (
        ("numbers", [*NUMBERS, "flag"]),
        ("few", ["d", "id_hot_True", "f"]),
        ("features", ["s_hot", "i_mean", "d_bucket_hot_False", "id_hot_False", "numbers"]),
    ):
        yield feature.VectorAssembler(inputCols=parts, outputCol=name, handleInvalid="keep")
    for shifts, scales in itertools.product((True, False), repeat=2):
        names = {"inputCol": "v", "outputCol": f"z_{shifts}_{scales}"}
        yield feature.StandardScaler(withMean=shifts, withStd=scales, **names)
        names["outputCol"] += "_robust"
        yield feature.RobustScaler(withCentering=shifts, withScaling=scales, lower=draw.random() / 2, **names)
    yield feature.MaxAbsScaler(inputCol="v", outputCol="max_abs")
    yield feature.MinMaxScaler(inputCol="v", outputCol="min_max", min=-draw.random(), max=3.3)
    yield feature.MinMaxScaler(inputCol="s_hot", outputCol="min_max_hot")
    yield feature.VectorAssembler(inputCols=["v", "s_alphabetDesc"], outputCol="with_vector")


def strict_stages():
    """Each has `handleInvalid`, and takes "skip"."""
    yield from (feature.StringIndexer(inputCol=name, outputCol="y") for name in ("s", "d", "l"))
    yield from (feature.Bucketizer(inputCol=name, outputCol="y", splits=[-INF, 0.0, INF]) for name in ("i", "f"))
    yield feature.VectorAssembler(inputCols=["f", "v", "flag", "d"], outputCol="y")


CATEGORIES = [5, 2, 9]
_NOMINAL = [{"idx": at, "num_vals": count} for at, count in enumerate(CATEGORIES)]
LABELLED = (
    T.StructType()
    .add("row", "integer")
    .add("features", VectorUDT(), metadata={"ml_attr": {"num_attrs": 8, "attrs": {"nominal": _NOMINAL}}})
    .add("binary", "double")
    .add("three", "double")
    .add("amount", "double")
    .add("weight", "double")
)


def labelled_rows(seed, *, later):
    """Later rows have NaN, and values that are no category."""
    draw, effects, rows = random.Random(f"{seed} {later}"), random.Random(seed), []
    of_category = [[effects.gauss(0, 1) for _ in range(count)] for count in CATEGORIES]
    for row in range(300):
        ids = [draw.randrange(count) for count in CATEGORIES]
        numbers = [draw.choice([0.0, round(draw.gauss(0, 1), 1), draw.gauss(0, 1) / 3]) for _ in range(5)]
        amount = sum(map(list.__getitem__, of_category, ids)) + numbers[0] - 2 * numbers[1] + draw.gauss(0, 0.5)
        values = [*map(float, ids), *numbers]
        for _ in range(draw.randrange(3) * later):
            values[draw.randrange(8)] = draw.choice([NAN, -1.0, 0.5, 2.0, 5.0, 8.0, 9.0, 40.0, -0.0, 0.05, -0.15])
        vector = DenseVector(values) if row % 2 else SparseVector(8, {at: x for at, x in enumerate(values) if x})
        labels = {"binary": float(amount > 0), "three": float((amount > -1) + (amount > 1)), "amount": amount}
        rows.append({"row": row, "features": vector, **labels, "weight": draw.uniform(0.5, 2)})
    return rows


_TWO, _THREE, _AMOUNT = ({"labelCol": name} for name in ("binary", "three", "amount"))
_HIDDEN = [{"rawPredictionCol": ""}, {"probabilityCol": ""}, {"rawPredictionCol": "", "probabilityCol": ""}]
_OF_TWO = [{}, {"thresholds": [0.3, 0.9]}, *_HIDDEN]
_OF_THREE = [{}, *({"thresholds": [0.2, 0.5, 0.1]} | own for own in ({}, *_HIDDEN)), {"thresholds": [0.5, 0.0, 1.0]}]
_LOGISTIC, _LASSO = classification.LogisticRegression, {"regParam": 0.15, "elasticNetParam": 1.0}
_FOREST, _BOOSTING = {"numTrees": 6, "maxDepth": 4, "seed": 1}, {"maxIter": 4, "maxDepth": 3, "seed": 1}
# An estimator, its Params, and those to set in turn after fitting.
PREDICTORS = {
    "logistic": (_LOGISTIC, _TWO | {"maxIter": 5}, [{}, *({"threshold": t} for t in (0.0, 0.3, 1.0)), *_HIDDEN]),
    "logistic with thresholds": (
        _LOGISTIC,
        _TWO | {"maxIter": 3, "thresholds": [0.3, 0.9], "fitIntercept": False},
        [{}],
    ),
    "lasso": (_LOGISTIC, _TWO | _LASSO | {"maxIter": 5}, [{}]),
    "softmax": (_LOGISTIC, _THREE | {"maxIter": 5}, _OF_THREE),
    "softmax of two": (_LOGISTIC, _TWO | _LASSO | {"maxIter": 5, "family": "multinomial"}, [{}]),
    "tree": (classification.DecisionTreeClassifier, _THREE | {"maxDepth": 7, "weightCol": "weight"}, _OF_THREE),
    "stump": (classification.DecisionTreeClassifier, _TWO | {"maxDepth": 0}, [{}]),
    "forest": (classification.RandomForestClassifier, _TWO | _FOREST, _OF_TWO[:2]),
    "forest of three": (classification.RandomForestClassifier, _THREE | _FOREST, _OF_THREE[:2]),
    "boosted": (classification.GBTClassifier, _TWO | _BOOSTING, _OF_TWO),
    "linear": (regression.LinearRegression, _AMOUNT, [{}]),
    "linear lasso": (regression.LinearRegression, _AMOUNT | _LASSO | {"regParam": 0.6}, [{}]),
    "regression tree": (regression.DecisionTreeRegressor, _AMOUNT | {"maxDepth": 6}, [{}]),
    "regression forest": (regression.RandomForestRegressor, _AMOUNT | _FOREST, [{}]),
    "boosted regression": (regression.GBTRegressor, _AMOUNT | _BOOSTING | {"stepSize": 0.3}, [{}]),
}
