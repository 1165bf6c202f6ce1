"""How a scan on Spark collects statistics."""

import collections
import itertools
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors

from sparkops.engine import dataframe
from sparkops.engine.collector import scan_of
from sparkops.engine.python import collecting, state_rows
from sparkops.engine.python.backend import PandasBackend
from sparkops.engine.python.worker import Worker
from sparkops.ml import Bucketize, Expression, FeaturePipeline, Vocabulary
from sparkops.stats.base import RowCount
from sparkops.stats.collector import Request, collect
from sparkops.stats.counts import MostFrequent
from sparkops.stats.quantiles import Median
from sparkops.stats.totals import TotalsOf
from tests.helpers import NAN, frame_of, setting
from tests.stats.extensions import DotProduct


@pytest.mark.parametrize("chunk", [1, 500])  # With 1, every state ends on the edge of a chunk.
def test_counts_that_outgrow_memory_are_added_up_in_parts(monkeypatch, chunk):
    for limit in ("_BATCH_ROWS", "_MOST_HELD_BYTES"):
        monkeypatch.setattr(collecting, limit, 2000)
    monkeypatch.setattr(state_rows, "_CHUNK", chunk)
    numbers = itertools.count()
    monkeypatch.setattr(state_rows.TaskContext, "get", lambda: SimpleNamespace(partitionId=next(numbers).__int__))
    data = np.random.default_rng(5).zipf(1.2, 12_000)
    statistics = [MostFrequent(pa.int64(), 50, 2), Median(True)]
    steps, worker = collecting.Tasks([Request([0], each) for each in statistics]), Worker(iter, [pa.int64()], 1)

    partitions = (pa.table({"x": part}).to_batches(2000) for part in np.split(data, 2))
    states = pa.Table.from_batches([batch for partition in partitions for batch in steps.summarize(worker, partition)])
    totals = states.group_by(steps.schema.names[:3]).aggregate([("count", "sum")]).rename_columns(steps.schema.names)
    assert len(totals) < len(states)
    merged = pa.Table.from_batches(
        [b for half in (totals[:999], totals[999:]) for b in steps.keep_leaders(half.to_batches(99))]
    )
    in_order = merged.sort_by([("statistic", "ascending"), ("key", "ascending")])
    finished = pa.Table.from_batches(steps.finish(in_order.to_batches(999))).to_pydict()
    chunks = zip(finished["statistic"], finished["chunk"], strict=True)
    labels, median = (statistics[number].result(next(own)) for number, own in state_rows.states_in(chunks))
    counts = collections.Counter(data.tolist())
    assert labels.to_pylist() == sorted(counts, key=lambda x: (-counts[x], x))[:50]
    assert median == np.median(data)


@pytest.mark.parametrize(("later_engine", "round_trips"), [("auto", []), ("native", [["id"]])])
def test_a_scan_runs_its_last_python_steps_itself(spark, monkeypatch, later_engine, round_trips):
    sent, run = [], PandasBackend.run

    def recording(backend, slots, nodes, wanted):
        sent.append([node.step.output for node in nodes])
        run(backend, slots, nodes, wanted)

    monkeypatch.setattr(PandasBackend, "run", recording)
    rows = [(0.5, "2024-03-31T00:30:00Z"), (1.5, "2024-03-31T01:30:00Z"), (2.5, "2024-03-31T01:30:00Z"), (None, None)]
    frame = spark.createDataFrame(rows, "x double, at string").selectExpr("x", "timestamp(at) as at")
    stages = [
        Bucketize(inputCol="x", outputCol="id", boundaries=[1, 2], engine="arrow"),
        Expression(expr="id * 100 + hour(at)", outputCol="code", timeZone="Europe/Rome", engine=later_engine),
        Vocabulary(inputCol="code", outputCol="code_id"),
    ]
    with setting(spark, "spark.sql.session.timeZone", "Asia/Tokyo"):
        assert FeaturePipeline(stages=stages).fit(frame).stages[2].getLabelsArray() == [[1, 103, 203]]
    assert sent == round_trips


def test_a_statistic_can_read_several_columns(spark):
    frame = spark.range(0, 100, 1, 3).selectExpr("id as a", "if(id = 99, null, id % 2) as b", "string(id) as unread")
    plan = dataframe.bind(frame)
    a, b = (plan.slot_of(name, "") for name in "ab")
    requests = [Request([a, b], DotProduct()), Request([a], Median(True)), Request([b, b], DotProduct())]
    assert collect(scan_of(frame, plan), requests) == ([49 * 49, 49.5, 49], 100, 1)
    assert collect(scan_of(frame, plan), []) == ([], 100, 1)


@pytest.mark.parametrize(
    ("ddl", "cells", "nulls", "bins"),
    [
        ("double", [0.0, 0.0, 2.0, 6.0, None, NAN], 1, [2, 0, 1]),
        ("array<array<int>>", [[[0, 0], None], None, [[2, None], [6]]], 3, [2, 0, 1]),
        ("vector", [Vectors.sparse(3, {1: 2.0}), None, Vectors.dense([NAN, 6.0])], 1, []),
    ],
)
def test_sparks_aggregates_give_the_definitions_state(spark, monkeypatch, ddl, cells, nulls, bins):
    plan = dataframe.bind(frame := frame_of(spark, ddl, cells))
    request = Request([plan.slot_of("x", "")], TotalsOf(len(bins)))
    expected = (4, 8, pytest.approx(24), 0, 6), nulls, bins
    # No backend has an aggregate for the second, so both run in Python.
    assert collect(scan_of(frame, plan), [request, Request([0], RowCount())]).results == [expected, len(cells)]
    monkeypatch.delattr(collecting, "scan")
    assert collect(scan_of(frame, plan), [request]).results == [expected]
