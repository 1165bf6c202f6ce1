"""ChooseMaximum, AnyReduce and GroupChooseMaximum."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from benchmarks.harness import Bench, array_of
from sparkops.ml import AnyReduce, ChooseMaximum, GroupChooseMaximum


def _matrix(element: str) -> str:
    return f"{array_of(8, array_of(16, element))} as x"


def _row(bench: Bench, title: str, frame: DataFrame, stage: Any, sql: str, ddl: str, one: Callable[[Any], Any]) -> None:
    @F.pandas_udf(ddl)
    def row_by_row(rows: pd.Series) -> pd.Series:
        return rows.map(lambda row: None if row is None else one(np.stack(row)))

    peers = {
        "SQL": lambda: frame.selectExpr("*", f"{sql} as y"),
        "pandas UDF": lambda: frame.withColumn("y", row_by_row("x")),
    }
    bench.compare(title, frame, lambda engine: stage.setEngine(engine).transform(frame), peers)


def tensors(bench: Bench) -> None:
    scores = bench.table("scores", 200_000, "id", _matrix("float(randn(10))"))
    criteria = {
        "MAXIMUM_MINIMUM": ("array_min(r)", lambda m: m.min(axis=1)),
        "MAXIMUM_AVERAGE": ("aggregate(r, 0D, (a, v) -> a + v) / size(r)", lambda m: m.mean(axis=1, dtype=np.float64)),
        "MAXIMUM_MAXIMUM": ("array_max(r)", lambda m: m.max(axis=1)),
    }
    for name, (score, of_rows) in criteria.items():
        sql = f"transform(array(transform(x, r -> {score})), s -> x[int(array_position(s, array_max(s))) - 1])[0]"
        stage = ChooseMaximum(inputCol="x", outputCol="y", selectionCriteria=name)
        title = f"ChooseMaximum {name}, 200k x [8, 16]"
        _row(bench, title, scores, stage, sql, "array<float>", lambda m, of_rows=of_rows: m[of_rows(m).argmax()])

    flags = bench.table("flags", 200_000, "id", _matrix("rand(10) < 0.05"))
    by_axis = {
        0: "transform(sequence(0, size(x[0]) - 1), j -> exists(x, r -> r[j]))",
        1: "transform(x, r -> array_contains(r, true))",
    }
    for axis, sql in by_axis.items():
        stage = AnyReduce(inputCol="x", outputCol="y", axis=axis)
        title = f"AnyReduce axis {axis}, 200k x [8, 16]"
        _row(bench, title, flags, stage, sql, "array<boolean>", lambda m, axis=axis: m.any(axis=axis))


def groups(bench: Bench) -> None:
    vector = "array(randn(10), randn(20), randn(30), randn(40)) as x"
    for title, column, score in (("a scalar", "randn(10) as x", "x"), ("array<double>[4]", vector, "array_max(x)")):
        frame = bench.table(
            f"groups-{score[0]}", 5_000_000, "id", "int(rand(1) * 100000) as user", column, "rand(50) as z"
        )
        stage = GroupChooseMaximum(
            groupCols=["user"], inputCol="x", orderCols=["id"], selectionCriteria="MAXIMUM_MAXIMUM"
        )

        def window(frame: DataFrame = frame, score: str = score) -> DataFrame:
            place = F.row_number().over(Window.partitionBy("user").orderBy(F.expr(score).desc(), "id"))
            return frame.withColumn("place", place).where("place = 1").drop("place")

        bench.compare(
            f"GroupChooseMaximum of {title}, 5M rows in 100k groups",
            frame,
            lambda _, stage=stage, frame=frame: stage.transform(frame),
            {"row_number": window},
            engines=(),
        )
