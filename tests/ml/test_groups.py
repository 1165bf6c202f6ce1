import random

import pytest
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.ml import GroupAnyReduce, GroupChooseMaximum
from tests.contract import generated, reference
from tests.helpers import physical_plan

TYPES = ["boolean", "bigint", "double", "array<float>", "array<array<bigint>>", "vector"]


def grouped(spark, ddl):
    """Rows of (group, order, cell), and their frame."""
    draw = random.Random(1)
    rows = [(draw.choice([None, *range(25)]), -at, cell) for at, cell in enumerate(generated.cells(ddl))]
    dtype = VectorUDT() if ddl == "vector" else spark.createDataFrame([], f"x {ddl}").schema[0].dataType
    schema = T.StructType().add("a.key", "integer").add("order", "integer").add("x", dtype)
    by_key = {}
    for row in rows:
        by_key.setdefault(row[0], []).append(row)
    return by_key, spark.createDataFrame(rows, schema)


@pytest.mark.parametrize("ddl", TYPES)
def test_any_reduce_is_the_first_axis_of_the_group(spark, ddl):
    by_key, frame = grouped(spark, ddl)
    stacked = "array<array<double>>" if ddl == "vector" else f"array<{ddl}>"
    result = GroupAnyReduce(groupCols=["a.key"], inputCol="x", outputCol="any").transform(frame)
    assert result.columns == ["a.key", "any"]
    assert dict(map(tuple, result.collect())) == {
        key: reference.any_reduce([reference.listed(row[2]) for row in rows], stacked, 0)
        for key, rows in by_key.items()
    }


@pytest.mark.parametrize("ddl", TYPES)
@pytest.mark.parametrize("criteria", ["MAXIMUM_MINIMUM", "MAXIMUM_AVERAGE", "MAXIMUM_MAXIMUM"])
def test_choose_maximum_keeps_the_best_row(spark, ddl, criteria):
    by_key, frame = grouped(spark, ddl)
    stage = GroupChooseMaximum(groupCols=["a.key"], inputCol="x", orderCols=["order"], selectionCriteria=criteria)
    result = stage.transform(frame)
    assert result.dtypes == frame.dtypes
    expected = {}
    for key, rows in by_key.items():
        rows = sorted(rows, key=lambda row: row[1])
        expected[key] = rows[reference.best_index([row[2] for row in rows], ddl, criteria) or 0][1]
    assert {row[0]: row[1] for row in result.collect()} == expected


def test_ties_do_not_depend_on_partitioning(spark):
    frame = spark.range(600).selectExpr("id % 100 as user", "1 as x", "id % 200 as day", "id", "map(1, id) as m")
    stage = GroupChooseMaximum(groupCols=["user"], inputCol="x", orderCols=["day"], selectionCriteria="MAXIMUM_MAXIMUM")
    for partitions in (1, 3, 7):
        rows = stage.transform(frame.repartition(partitions, F.hash("id"))).collect()
        assert sorted((row.id, row.m) for row in rows) == [(number, {1: number}) for number in range(100)]


def test_no_group_columns_means_the_whole_frame(spark):
    best = GroupChooseMaximum(inputCol="id", orderCols=["id"], selectionCriteria="MAXIMUM_MAXIMUM")
    assert [row.id for row in best.transform(spark.range(9)).collect()] == [8]
    assert best.transform(spark.range(0)).collect() == []
    assert [row.y for row in GroupAnyReduce(inputCol="id", outputCol="y").transform(spark.range(9)).collect()] == [True]


@pytest.mark.classic
def test_both_aggregate_before_the_shuffle(spark):
    frame = spark.range(9).selectExpr("id % 2 as g", "array(id) as x", "id")
    best = GroupChooseMaximum(groupCols=["g"], inputCol="x", orderCols=["id"], selectionCriteria="MAXIMUM_AVERAGE")
    for stage in (best, GroupAnyReduce(groupCols=["g"], inputCol="x", outputCol="y")):
        before_any_shuffle = physical_plan(stage.transform(frame)).rpartition("Exchange")[2]
        assert "partial_" in before_any_shuffle and "collect" not in before_any_shuffle
