"""No request can kill a serving process."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import types as T

import sparkops
from sparkops import ml
from tests.helpers import ROOT, frame_of

TEXTS = T.ArrayType(T.StringType())
SCHEMA = T.StructType().add("n", "double").add("s", "string").add("tags", TEXTS).add("v", VectorUDT())
SCHEMA.add("at", "timestamp")
STAGES = [
    ml.Bucketize(inputCol="n", outputCol="n_id", boundaries=[0]),
    ml.Cross(inputCols=["s", "tags"], outputCol="crossed", numBuckets=9),
    ml.Bucketize(inputCol="v", outputCol="v_ids", boundaries=[0]),
    ml.AnyReduce(inputCol="v_ids", outputCol="any"),
    ml.Expression(expr="hour(at)", outputCol="hour"),
]
GOOD = {"n": 1.0, "s": "a", "tags": ["b"], "v": [1.0], "at": "2025-01-01T00:00:00Z"}


def nested(wrap):
    value = 1.0
    for _ in range(20_000):
        value = wrap(value)
    return value


def cyclic(times):
    value = []
    value += [value] * times
    return value


def requests():
    """Each is the columns that differ from a good row, and the number of rows."""
    for name in GOOD:
        yield "nested more than", {name: nested(lambda value: [value])}, 1
        yield "nested more than|holds a dict", {name: nested(lambda value: {"values": value})}, 1
        yield "nested more than", {name: cyclic(1)}, 2
        yield "nested more than", {name: cyclic(10_000)}, 2
    yield "holds a dict", {"tags": [{str(key): 1} for key in range(50_000)]}, 1
    yield "more text for one row than the limit", {"s": "a" * 50_000, "tags": ["b"] * 100_000}, 1
    yield "too long for one call", {"s": "a" * 50_000, "tags": ["b"] * 1000}, 200
    yield "too long for one call", {"v": {"type": 0, "size": 2**22, "indices": [], "values": []}}, 200


def serve_all(folder):
    """It runs in a process of its own, whose memory is capped."""
    import re
    import resource

    import pandas as pd

    plan = sparkops.load(folder)
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
    refusals = 0
    for message, change, count in requests():
        rows = [GOOD | change] * count
        frame = pd.DataFrame(
            {name: pd.Series([None] * count, dtype=object).map(lambda _, c=cell: c) for name, cell in rows[0].items()}
        )
        for data in (rows, frame):
            with pytest.raises(ValueError) as refusal:
                plan.transform(data)
            assert re.search(message, text := str(refusal.value)) and len(text) < 400, text[:500]
            refusals += 1
    print(json.dumps([refusals, plan.transform_row(GOOD)["n_id"]]))


def test_a_capped_process_refuses_each_and_serves_on(tmp_path):
    ml.export(ml.FeaturePipelineModel(STAGES), tmp_path, schema=SCHEMA, outputs=["n_id", "crossed", "any", "hour"])
    command = [sys.executable, "-c", f"import sys, {__name__} as test; test.serve_all(sys.argv[1])", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.stdout.strip() == "[48, 1]", done.stderr[-2000:]


def test_fewer_rows_at_a_time_are_served_and_many_short_ones_at_once(tmp_path):
    ml.export(ml.FeaturePipelineModel(STAGES[2:4]), tmp_path, schema=SCHEMA, outputs=["any"])
    plan = sparkops.load(tmp_path)
    for size, count in ((2**22, 7), (4096, 10_000)):
        table = pa.table({"v": [{"type": 0, "size": size, "indices": [0], "values": [1.0]}] * count})
        assert plan.transform(table)["any"].to_pylist() == [True] * count


def test_split_stops_at_the_limit_of_nesting(spark):
    stage = ml.Split(inputCol="x", outputCol="y")
    assert stage.transform(frame_of(spark, "array<" * 15 + "string" + ">" * 15, [None])).dtypes[1][1].count("<") == 16
    with pytest.raises(ValueError, match='Split: column "x" would be nested past the limit of 16. Flatten'):
        stage.transform(frame_of(spark, "array<" * 16 + "string" + ">" * 16, [None]))
