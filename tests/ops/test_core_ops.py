"""Literal results and messages of the row-wise core ops."""

import random
import warnings
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml import Pipeline
from pyspark.ml.linalg import Vectors

from sparkops import ops
from sparkops.ml import AnyReduce, Bucketize, Cast, ChooseMaximum, FeaturePipelineModel, Stack
from tests.helpers import INF, NAN, column, frame_of

XY = {"inputCol": "x", "outputCol": "y"}


def test_bucketize_missing_values(spark, engine):
    frame = frame_of(spark, "double", [1.0, NAN, None])
    with pytest.raises(Exception, match='Bucketize: column "x" holds NaN. Set handleInvalid to "null" or "keep".'):
        Bucketize(**XY, boundaries=[0], engine=engine).transform(frame).collect()
    stages = [
        Bucketize(inputCol="x", outputCol=name, boundaries=[0], handleInvalid=invalid, handleNull=null, engine=engine)
        for name, invalid, null in (("a", "null", "null"), ("b", "keep", "null"), ("c", "null", "keep"))
    ]
    result = FeaturePipelineModel(stages).transform(frame)
    assert [tuple(row)[1:] for row in result.collect()] == [(1, 1, 1), (None, 2, None), (None, None, 2)]
    assert [result.schema[name].metadata["ml_attr"]["num_vals"] for name in "abc"] == [2, 3, 3]


def test_bucketize_compares_as_written(spark, engine):
    frame = spark.createDataFrame(
        [([0, 7, 501], 0.7, Decimal("0.10"), [9223372036854775707, 9223372036854775706, None])],
        "a array<int>, b float, c decimal(3,2), d array<bigint>",
    )
    boundaries = [[5, 10, 250, 500], [0.7], [0.1, 0.101], [9223372036854775707]]
    stage = Bucketize(inputCols=list("abcd"), outputCols=list("abcd"), boundariesArray=boundaries, engine=engine)
    assert tuple(stage.transform(frame).first()) == ([0, 1, 4], 1, 1, [1, 0, None])


def boundary_sets():
    draw = np.random.default_rng(3)
    spiky = np.where(draw.random(50_000) < 0.9, 0, draw.lognormal(5, 2, 50_000))
    clusters = draw.choice([-1e6, 0, 3, 1.7e9], 50_000) + draw.normal(0, 1e-3, 50_000)
    for data in (draw.normal(size=50_000), draw.lognormal(0, 3, 50_000), draw.standard_cauchy(50_000), spiky, clusters):
        for count in (10, 40, 300):
            yield np.quantile(data, np.linspace(0, 1, count))
    extremes = [-1.7e308, -1e300, -5e-324, 0, 5e-324, 1e-320, 1, np.nextafter(1, 2), 1e300, 1.7e308]
    yield np.array(extremes)
    yield np.sort([*extremes, *range(2, 9)])
    smooth = np.quantile(draw.lognormal(0, 2, 50_000), np.linspace(0, 1, 60))
    yield np.sort([*smooth, *np.nextafter(smooth[[0, 20, 21, 59]], INF), smooth[20] * (1 + 1e-9)])
    yield -smooth[::-1] * 1e90
    yield np.array([0, 5e-324])
    yield np.sort(draw.integers(2**62, 2**62 + 3000, 200))
    yield 2.0 ** np.arange(-200, 200)
    yield np.arange(-20, 20) * 1000.0
    yield np.arange(-20, 20) * 5e-324
    yield np.arange(-20, 20) * 128.0 - 2.0**60
    yield np.sort(draw.integers(-(2**58), 2**58, 50))


def probes(boundaries, dtype):
    """Values at, next to and between the boundaries, with the count of boundaries at or below each."""
    with np.errstate(over="ignore"):
        if dtype == np.int64:
            near = [int(b) + step for b in boundaries.tolist() if abs(b) < 2**63 - 2 for step in (-1, 0, 1)]
            values = np.array([*near, -(2**63), 2**63 - 1])
            return values, [sum(b <= x for b in boundaries.tolist()) for x in values.tolist()]
        cuts = boundaries.astype(dtype)
        # Lookup tables change cells at round binary numbers.
        widths = np.exp2(np.frexp(boundaries[1:] / 2 - boundaries[:-1] / 2)[1] - 1.0).clip(5e-324)
        marks = np.concatenate([cuts, (boundaries[1:] // widths * widths).astype(dtype), np.zeros(1, dtype)])
        around = [np.nextafter(marks, dtype(end)) for end in (-INF, INF)]
        values = np.concatenate([marks, *around, cuts[1:] / 2 + cuts[:-1] / 2, np.array([-INF, INF, -0.0], dtype)])
    written = cuts.tolist() if dtype == np.float32 else boundaries.tolist()
    return values, [sum(b <= x for b in written) for x in values.tolist()]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_bucketize_kernel_at_every_boundary(dtype):
    for boundaries in boundary_sets():
        values, expected = probes(boundaries, dtype)
        repeats = 20_000 // len(values) + 1  # Past one block.
        assert ops.Bucketize(boundaries).apply(pa.array(np.tile(values, repeats))).to_pylist() == expected * repeats


@pytest.mark.parametrize(("dtype", "ddl"), [(np.float64, "double"), (np.float32, "float"), (np.int64, "bigint")])
@pytest.mark.parametrize("engine", ["jvm", "native"])
def test_bucketize_expression_at_every_boundary(spark, dtype, ddl, engine):
    sets = list(boundary_sets())
    cases = [probes(boundaries, dtype) for boundaries in sets]
    length, names = max(len(values) for values, _ in cases), [f"x{at}" for at in range(len(sets))]
    rows = list(zip(*(np.resize(values, length).tolist() for values, _ in cases), strict=True))
    frame = spark.createDataFrame(rows, ", ".join(f"{name} {ddl}" for name in names))
    stage = Bucketize(inputCols=names, outputCols=names, boundariesArray=sets, engine=engine)
    results = list(zip(*stage.transform(frame).collect(), strict=True))
    wanted = [np.resize(expected, length).tolist() for _, expected in cases]
    assert [list(result) for result in results] == wanted

    cells = [[np.resize(values, length).tolist() for values, _ in cases]]
    arrays = spark.createDataFrame(cells, ", ".join(f"{name} array<{ddl}>" for name in names))
    assert list(stage.transform(arrays).first()) == wanted


@pytest.mark.parametrize(
    ("ddl", "cell", "to", "shown"),
    [("string", "abc", "int32", '"abc"'), ("array<bigint>", [1, 2147483648], "int32", "2147483648")],
)
def test_cast_names_the_value(spark, engine, ansi, ddl, cell, to, shown):
    with pytest.raises(
        Exception, match=f'Cast: column "x" holds {shown}, which is not a valid {to}. Set handleInvalid'
    ):
        Cast(**XY, to=to, engine=engine).transform(frame_of(spark, ddl, [None, cell])).collect()


@pytest.mark.parametrize("engine", ["jvm", "native", "arrow"])
def test_cast_refuses_an_id_past_int64(spark, engine):
    with pytest.raises(Exception, match='holds "10000169349117863715", which is not a valid int64'):
        Cast(**XY, to="int64", engine=engine).transform(frame_of(spark, "string", ["10000169349117863715"])).collect()


def test_cast_never_wraps_or_loses_digits(spark, engine):
    frame = spark.createDataFrame(
        [(2147483648, 2147483648, [9223372036854775707, None], ["9223372036854775707.0", "", None])],
        "a bigint, b bigint, c array<bigint>, d array<string>",
    )
    stages = [
        Cast(inputCol="a", outputCol="a", to="DT_INT32", handleInvalid="null", engine=engine),
        Cast(inputCol="b", outputCol="b", to="Int", handleInvalid="saturate", engine=engine),
        Cast(inputCols=["c", "d"], outputCols=["c", "d"], to="long", engine=engine),
    ]
    result = FeaturePipelineModel(stages).transform(frame).first()
    assert tuple(result) == (None, 2147483647, [9223372036854775707, None], [9223372036854775707, None, None])


def test_floats_are_written_as_python_writes_them():
    draw = random.Random(5)
    values = [draw.uniform(-10, 10) * 10.0 ** draw.randint(-25, 25) for _ in range(3000)]
    values += [sign * 10.0**power for power in range(-8, 24) for sign in (1, -1)] + [2e-3, 2.0**44, NAN, -INF, -0.0]
    assert ops.Cast("string").apply(pa.array(values)).to_pylist() == [repr(value) for value in values]
    narrow = pa.array([0.1, 16777216.0, 1e-5, 3e38, 1e10, None], pa.float32())
    expected = ["0.1", "16777216.0", "1e-05", "3e+38", "10000000000.0", None]
    assert ops.Cast("string").apply(narrow).to_pylist() == expected


def test_any_reduce_of_nothing(spark, engine):
    frame = frame_of(spark, "array<boolean>", [[False, None], [], None])
    assert column(AnyReduce(**XY, engine=engine).transform(frame)) == [False, False, None]


def test_choose_maximum_skips_nan_and_takes_the_first_of_a_tie(spark, engine):
    cells = [[[NAN, NAN], [5.0, 6.0]], [[1.0, 2.0], [1.0, 9.0]], [[NAN], [], None]]
    stage = ChooseMaximum(**XY, indexCol="at", selectionCriteria="maximum_minimum", engine=engine)
    result = stage.transform(frame_of(spark, "array<array<double>>", cells)).select("y", "at").collect()
    assert [tuple(row) for row in result] == [([5.0, 6.0], 1), ([1.0, 2.0], 0), (None, None)]


def test_columns_can_be_the_candidates(spark):
    frame = spark.createDataFrame([([[1, 2]], [[3, 0]])], "a array<array<int>>, b array<array<int>>")
    stages = [Stack(inputCols=["a", "b"], outputCol="x"), ChooseMaximum(**XY, selectionCriteria="MAXIMUM_MAXIMUM")]
    assert column(Pipeline(stages=stages).fit(frame).transform(frame)) == [[[3, 0]]]


def test_a_huge_sparse_vector_is_reduced_but_not_made_dense(spark, engine):
    size = 2**31 - 1
    frame = frame_of(spark, "vector", [Vectors.sparse(size, {0: -1.0, 5: -2.0}), Vectors.sparse(size, {size - 1: 3.0})])
    stages = [
        AnyReduce(inputCol="x", outputCol="any", engine=engine),
        ChooseMaximum(**XY, indexCol="at", selectionCriteria="MAXIMUM_AVERAGE", engine=engine),
    ]
    rows = FeaturePipelineModel(stages).transform(frame).select("any", "at", "y").collect()
    assert [tuple(row) for row in rows] == [(True, 1, 0.0), (True, size - 1, 3.0)]
    with pytest.raises(Exception, match="Vector of size 2147483647, past the limit of 4,194,304"):
        Bucketize(**XY, boundaries=[0], engine=engine).transform(frame).collect()


def test_a_batch_of_long_vectors_is_made_dense_in_parts(spark):
    vectors = [Vectors.sparse(1_500_000, {at: 1.0}) for at in range(4)]
    frame = frame_of(spark, "vector", vectors).coalesce(1)
    result = Bucketize(**XY, boundaries=[1], engine="arrow").transform(frame)
    assert column(result.selectExpr("array_position(y, 1) as y")) == [1, 2, 3, 4]


def test_a_null_list_that_spans_items_hides_them():
    offsets, items = pa.py_buffer(np.array([0, 2, 3], np.int32)), pa.array([NAN, NAN, 1.0])
    cells = pa.Array.from_buffers(pa.list_(pa.float64()), 2, [pa.py_buffer(b"\x02"), offsets], children=[items])
    with warnings.catch_warnings(action="error"):
        assert ops.Bucketize([0]).apply(cells).to_pylist() == [None, [1]]
