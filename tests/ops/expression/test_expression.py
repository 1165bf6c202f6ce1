"""Random expressions: their values are Spark's own, and the same rows raise on Spark, on tables and on rows.

Set SPARKOPS_TEST_SEEDS to try more than one seed.
"""

import os
import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from sparkops import ml
from tests.helpers import setting
from tests.on_onnx import assert_as_the_plan, session_of
from tests.ops.expression import random_sql
from tests.ops.expression.expressions import (
    arrow_column,
    raising_in_spark,
    result_or_error,
    served,
    settings,
    spark_columns,
    stage,
)
from tests.ops.expression.random_sql import COLUMN, ROWS, ZONE, Case

SEEDS = range(int(os.environ.get("SPARKOPS_TEST_SEEDS", "1")))
MISGROUPED = 'does not suit the expression|Spark needs brackets|cannot be read at "(is|in|not|between|or) '
BAD_VALUE = "overflow int64|gives the expression"


class Outcome(NamedTuple):
    case: Case
    values: dict[int, object]
    """By row, for those that raise nothing."""

    @property
    def raising(self):
        return [at for at in range(ROWS) if at not in self.values]


@pytest.fixture(scope="module")
def cells(spark, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("expression") / "cells")
    with setting(spark, "spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS"):
        random_sql.frame(spark).coalesce(1).write.parquet(path)
    return spark.read.parquet(path), pq.read_table(path)


def stage_of(case, output="y", **params):
    return stage(case.ours, output, inputCol=case.each_of, timeZone=ZONE, **params)


def in_serving(tries, schema, table, rows, folder):
    """Of the first try that Spark's grouping leaves valid."""
    for case in tries:
        plan = result_or_error(lambda own: served(stage_of(own), schema, folder), case)
        if not isinstance(plan, ValueError):
            break
        assert re.search(MISGROUPED, str(plan)), case.ours
    values = {}
    for at, row in enumerate(rows):
        if isinstance(result := result_or_error(plan.transform_row, row), ValueError):
            assert re.search(BAD_VALUE, str(result)), case.ours
            with pytest.raises(ValueError, match=re.escape(str(result))):
                plan.transform(table.slice(at, 1))
        else:
            values[at] = result["y"]
    whole = plan.transform(table.take(pa.array(values, pa.int64())))["y"]
    assert arrow_column(pa.array(values.values(), whole.type)) == arrow_column(whole), case.ours
    return Outcome(case, dict(zip(values, arrow_column(whole), strict=True)))


def in_spark(frame, outcomes, engine):
    """An expression that raises for some rows gets columns of its own, which are null in those rows."""
    stages, own = [], []
    for at, (case, values) in enumerate(outcomes):
        if len(values) < ROWS:
            is_good = F.col("id").isin(*values)
            for name in {*COLUMN.findall(case.ours), case.each_of} - {None}:
                own.append(F.when(is_good, F.col(name)).alias(f"{name}_{at}"))
            case = Case(COLUMN.sub(rf"\1_{at}", case.ours), "", case.each_of and f"{case.each_of}_{at}")
        stages.append(stage_of(case, f"y{at}", engine=engine))
    result = ml.FeaturePipelineModel(stages).transform(frame.select("*", *own))
    return spark_columns(result.select([each.getOutputCol() for each in stages]))


def assert_same_values(outcomes, columns, way):
    for (case, values), column in zip(outcomes, columns, strict=True):
        assert {at: column[at] for at in values} == values, (way, case.ours)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_are_sparks_and_raise_for_the_same_rows_everywhere(spark, cells, seed, tmp_path):
    frame, table = cells
    schema, rows = frame.schema, table.to_pylist()
    outcomes = [in_serving(tries, schema, table, rows, tmp_path) for tries in random_sql.cases(seed)]
    raising = [each for each in outcomes if each.raising]
    assert len(outcomes) > 120 and len(raising) > 15 and any(each.case.each_of for each in outcomes)

    stored = "coalesce(map_from_arrays(v.indices, v.values)[at], 0D)"
    dense = f"case v.type when 1 then v.values when 0 then transform(sequence(0, 2), at -> {stored}) end"
    arrays = frame.withColumn("v", F.unwrap_udt("v")).withColumn("v", F.expr(dense))
    lenient = {"ansi.enabled": False, "legacy.sizeOfNull": False, "legacy.timeParserPolicy": "CORRECTED"}
    with settings(spark, lenient | {"session.timeZone": ZONE}):
        texts = [f"{each.case.sparks} as y{at}" for at, each in enumerate(outcomes)]
        assert_same_values(outcomes, spark_columns(arrays.selectExpr(*texts)), "Spark's own")
    with settings(spark, {"ansi.enabled": seed % 2 == 0, "session.timeZone": "Asia/Tehran"}):
        # Both Python engines call the kernel that served the tables, so each gets half.
        for engine, own in ("native", outcomes), ("arrow", outcomes[::2]), ("pandas", outcomes[1::2]):
            assert_same_values(own, in_spark(frame, own, engine), engine)
    with settings(spark, {"ansi.enabled": seed % 2 == 1}):
        stages = [stage_of(each.case, f"y{at}", engine="native") for at, each in enumerate(raising)]
        for each, rows_in_spark in zip(raising, raising_in_spark(frame, stages), strict=True):
            assert rows_in_spark == each.raising, each.case.ours


NOT_OF_NUMBERS = re.compile(r"\b([STY]|at|wall|digits|counts|items|atan2|array_m..|array_contains|flags)\b")


@pytest.mark.parametrize("seed", range(2 * len(SEEDS)))
def test_random_expressions_of_numbers_are_the_same_on_onnx(cells, seed, tmp_path):
    frame, table = cells
    forms = {kind: [form for form in random_sql.FORMS[kind] if not NOT_OF_NUMBERS.search(form[0])] for kind in "IDFMB"}
    schema, rows, compared = frame.schema, table.to_pylist(), 0
    for tries in random_sql.cases(seed, forms):
        plans = (result_or_error(lambda own: served(stage_of(own), schema, tmp_path / "plan"), case) for case in tries)
        plan = next(plan for plan in plans if not isinstance(plan, ValueError))
        if isinstance(session := result_or_error(lambda own: session_of(own, tmp_path), plan), ValueError):
            assert "is a decimal whose digits count" in str(session)
        else:
            assert_as_the_plan(session, plan, rows, may_refuse="gives round a number of 15 to 18 digits")
            compared += 1
    assert compared > 80
