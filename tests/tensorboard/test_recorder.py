"""The logger's recorder."""

import numpy as np
import pandas as pd
import pytest
from pyspark import TaskContext
from pyspark.sql import functions as F

from sparkops.tensorboard import ScalarLogger
from tests.helpers import scalars

pytestmark = pytest.mark.filterwarnings("error:No point is written")


@pytest.fixture
def log(tmp_path):
    return ScalarLogger(tmp_path)


def recording(log, step=1):
    """A function that records a number and returns it."""
    recorder = log.recorder()
    return lambda number: recorder.scalar("x", number, step) or number


@pytest.mark.classic
def test_recorders_average_and_survive_retries(spark, tmp_path):
    frame = spark.range(0, 10, 1, 3)  # Partitions of 3, 3 and 4 rows.
    with ScalarLogger(tmp_path) as log:
        recorder = log.recorder()

        def per_partition(rows):
            ids = [row.id for row in rows]
            retry = TaskContext.get().attemptNumber()
            recorder.scalar("weighted", np.mean(ids) if retry else 1000, step=1, weight=len(ids))
            if not retry:
                raise RuntimeError("injected")

        def per_batch(batches):
            for batch in batches:
                for value in batch["id"]:
                    recorder.visualize("fc", "weight", "mean", step=2, value=value)
                yield batch

        @F.pandas_udf("long")
        def in_udf(ids: pd.Series) -> pd.Series:
            recorder.scalar("rows", len(ids), step=3)
            return ids

        frame.foreachPartition(per_partition)
        mapped = frame.mapInPandas(per_batch, frame.schema)
        mapped.orderBy("id").collect()
        mapped.take(4)
        frame.select(in_udf("id")).collect()
    assert scalars(tmp_path) == {
        "weighted": [(1, 4.5)],
        "mean_weight_fc": [(2, 4.5)],
        "rows": [(3, pytest.approx(10 / 3))],
    }


@pytest.mark.classic
def test_the_later_of_two_frames_gives_the_point(spark, log, tmp_path):
    numbers = spark.sparkContext.parallelize
    numbers([1, 2, 300], 3).foreach(recording(log, step=1))
    numbers([10, 20], 2).foreach(recording(log, step=1))
    numbers([1, 2], 2).foreach(recording(log, step=2))
    numbers([10], 2).foreach(recording(log, step=2))  # Its first partition is empty.
    recorded = numbers([1, 5], 2).map(recording(log, step=3))
    recorded.collect()
    recorded.coalesce(1).collect()
    log.flush()
    assert scalars(tmp_path) == {"x": [(1, 15), (2, 10), (3, 3)]}


@pytest.mark.classic
def test_a_part_of_a_frame_gives_no_point_until_the_rest_has_run(spark, log, tmp_path):
    cached = spark.sparkContext.parallelize([1, 5], 2).map(recording(log)).cache()
    cached.first()
    with pytest.warns(UserWarning, match='No point is written for "x": not every partition has run'):
        log.flush()
    assert scalars(tmp_path) == {}
    cached.count()
    log.flush()
    later = cached.map(abs)
    cached.unpersist(blocking=True)
    later.first()
    log.flush()
    assert scalars(tmp_path) == {"x": [(1, 3)]}


@pytest.mark.classic
def test_a_failed_action_gives_no_point(spark, log, tmp_path):
    record = recording(log)
    with pytest.raises(Exception, match="ZeroDivisionError"):
        spark.sparkContext.parallelize([1, 2, 0], 3).foreach(lambda number: record(1 / number))
    with pytest.warns(UserWarning, match="not every partition has run"):
        log.close()
    assert scalars(tmp_path) == {}


def test_a_recorder_needs_accumulators(spark, log, request):
    if not request.config.environment.connect:
        pytest.skip("Classic Spark has accumulators.")
    with pytest.raises(RuntimeError, match="Spark Connect does not have"):
        log.recorder()
