from decimal import Decimal

import pytest
from pyspark.ml.linalg import Vectors, VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops import functions as so
from sparkops.ml import Cast
from tests.helpers import NAN, exact, frame_of


def test_scalars_need_no_input_type(spark, engine):
    frame = spark.createDataFrame(
        [(0.7, 0.7, 2**53 + 1, Decimal("0.70"), 1, " 12.0"), (None,) * 6],
        "f float, d double, l bigint, m decimal(4,2), b tinyint, s string",
    )
    boundaries = [0.7, 0.70000001, 2**53 + 1, 2**53 + 2]
    buckets = [so.bucketize(name, boundaries, engine=engine) for name in "fdlmb"]
    others = [so.cast(frame.s, "int8", engine=engine), so.cast(F.col("l") + 1, "int64", engine=engine)]
    rows = frame.select(*buckets, *others).collect()
    assert [tuple(row) for row in rows] == [(2, 1, 3, 1, 2, 12, 2**53 + 2), (None,) * 7]


def test_tensors_and_vectors(spark, engine):
    frame = frame_of(spark, "array<array<double>>", [[[NAN, 0.0], [None, 5.0]], None], "m")
    matrix, of_arrays = "array<array<double>>", T.ArrayType(T.ArrayType(T.DoubleType()))
    rows = frame.select(
        so.any_reduce("m", axis=-1, input_type=matrix, engine=engine),
        so.choose_maximum(frame.m, "MAXIMUM_MINIMUM", input_type=of_arrays, engine=engine),
        so.cast(
            so.stack(["m", frame.m], input_type=matrix, engine=engine)[1], "float32", input_type=matrix, engine=engine
        ),
    ).collect()
    assert exact(rows) == exact([([False, True], [None, 5.0], [[NAN, 0.0], [None, 5.0]]), (None, None, None)])
    vectors = frame_of(spark, "vector", [Vectors.sparse(3, {1: 4.0}), None])
    rows = vectors.select(so.bucketize("x", [1], input_type=VectorUDT(), engine=engine)).collect()
    assert [row[0] for row in rows] == [[0, 1, 0], None]


def test_they_work_wherever_a_column_does(spark):
    frame = spark.range(10).where(so.bucketize("id", [2]) == 1).groupBy(so.bucketize("id", [5]).alias("b"))
    assert sorted(map(tuple, frame.agg(F.sum(so.cast("id", "int8"))).collect())) == [(0, 9), (1, 35)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: so.bucketize("f", [1], input_type="double"), 'column "f" is float, but input_type says double'),
        (lambda: so.bucketize("s", [1]), 'column "s" is string, but must hold numbers'),
        (lambda: so.bucketize("a", [1]), "input_type"),
        (lambda: so.any_reduce("a", input_type="array<array<int>>"), "input_type|DATATYPE_MISMATCH"),
        (lambda: so.any_reduce("a", input_type="map<int,int>"), "sparkops takes numbers"),
        (lambda: so.bucketize(F.lit(NAN), [1]), "holds NaN"),
    ],
)
def test_a_mismatch_raises(spark, call, message):
    with pytest.raises(Exception, match=message):
        spark.sql("select float(id) f, 'x' s, array(id) a from range(1)").select(call()).collect()


def test_python_works_on_a_parquet_scan_that_has_a_vector(spark, tmp_path):
    vector = Vectors.dense(1, 2)
    spark.createDataFrame([(0.5, vector), (1.5, vector)], ["x", "v"]).write.parquet(str(tmp_path / "t"))
    frame = spark.read.parquet(str(tmp_path / "t"))
    text, typed = so.cast("x", "string"), so.cast(frame.x, "string", input_type="double", engine="pandas")
    assert [row[1:] for row in frame.withColumn("y", text).orderBy(typed).collect()] == [
        (vector, "0.5"),
        (vector, "1.5"),
    ]
    assert [tuple(row) for row in frame.where(typed == "1.5").collect()] == [(1.5, vector)]
    for result in (frame.withColumn("y", text), Cast(inputCol="x", outputCol="y", to="string").transform(frame)):
        assert [tuple(row) for row in result.where("y = '0.5'").collect()] == [(0.5, vector, "0.5")]
    joined = so.assemble(["x", "v"], input_type=["double", "vector"])
    assert frame.where("x < 1").select("v", joined).first()[1] == Vectors.dense(0.5, 1, 2)
