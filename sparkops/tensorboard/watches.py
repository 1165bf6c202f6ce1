"""A watch, on the driver: attach it to a frame, and later decide whether what came back is the whole frame."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Observation, SparkSession

from sparkops.engine.python.round_trip import through_udf
from sparkops.engine.python.worker import Worker
from sparkops.engine.workarounds import Rdd, has_observation, is_connect, udf_rdds_of_running_stage
from sparkops.engine.workspace import Workspace
from sparkops.ops.types import Spec
from sparkops.tensorboard import totals_sql
from sparkops.tensorboard.inbox import Inbox
from sparkops.tensorboard.totals import Totals, Watched
from sparkops.tensorboard.watch_task import Report, Source, WatchTask


class Incomplete(Exception):
    """Only a part of the frame was seen."""


class Watch(ABC):
    def __init__(self, columns: Sequence[Watched]) -> None:
        self.columns = columns
        self.flushed = False

    @abstractmethod
    def attach(self, frame: DataFrame) -> DataFrame: ...

    @abstractmethod
    def take(self) -> Sequence[Totals] | None:
        """Each column's totals since the last call, or None if no action ran. Raises `Incomplete`."""


class ObservedWatch(Watch):
    """For Connect, which has no accumulators. Its Observations never block, and keep the latest action's metrics."""

    def attach(self, frame: DataFrame) -> DataFrame:
        space = Workspace(frame)
        metrics = totals_sql.aggregates(space, self.columns)
        self._observation = Observation()
        space.frame = space.frame.observe(self._observation, *metrics)
        return space.finish()

    def take(self) -> Sequence[Totals] | None:
        metrics = self._observation.get
        texts = [metrics.pop(f"c{at}", None) for at in range(len(self.columns))]
        return None if None in texts else [totals_sql.parse(str(text)) for text in texts]


class ScannedWatch(Watch):
    """For the 3.5 Connect client, which has neither. It cannot tell whether an action ran, so it runs its own."""

    def attach(self, frame: DataFrame) -> DataFrame:
        warnings.warn(
            "This Spark Connect client has no Observation, so the next flush scans the watched frame. "
            "PySpark 4.0 or later needs no such scan.",
            stacklevel=3,
        )
        self._frame = frame
        return frame

    def take(self) -> Sequence[Totals] | None:
        # Only once: at a later step, the same totals would be made up.
        return None if self.flushed else totals_sql.scan(self._frame, self.columns)


class AccumulatedWatch(Watch):
    """A partition reports once it has been read to its end. An action read the frame if all its partitions did.

    Adaptive execution partitions the frame anew in each action, so the scheduler is asked how many there are.
    """

    def __init__(self, columns: Sequence[Watched], spark_context: Any) -> None:
        super().__init__(columns)
        self._context, self._inbox = spark_context, Inbox.on(spark_context, self._note_stage)
        self._rdds_by_stage: dict[int, list[Rdd]] = {}

    def attach(self, frame: DataFrame) -> DataFrame:
        space = Workspace(frame)
        cells = space.read((column.path, column.spec.type) for column in self.columns)
        # Not `spark_partition_id`, which the optimizer folds to 0 for all rows of a frame made on the driver.
        given = [*space.add_sql(["monotonically_increasing_id()"]), *cells]
        types = [pa.int64(), *(column.spec.type for column in self.columns)]
        worker = Worker(WatchTask(self.columns, self._inbox).run, types, batch_rows=2**16)
        (passed,) = through_udf(space, worker, given, [Spec(pa.bool_())], arrow=True, pinned=True)
        space.frame = space.frame.where(passed)  # Without a use, Spark would prune the UDF.
        return space.finish()

    def _note_stage(self, source: Source) -> None:
        if source.stage not in self._rdds_by_stage:
            self._rdds_by_stage[source.stage] = udf_rdds_of_running_stage(self._context, source.stage)

    def take(self) -> Sequence[Totals] | None:
        # The stages of one action share its RDD: a limit's successive jobs, a sort's sample, a recomputed shuffle.
        readings: dict[Rdd, dict[Source, Report]] = {}
        for source, report in sorted(self._inbox.take().items(), key=lambda item: item[0].stage):
            for rdd in self._rdds_by_stage[source.stage]:
                readings.setdefault(rdd, {})[source] = report
        shortfalls = []
        for rdd in sorted(readings, reverse=True):  # The latest first.
            reports = readings[rdd].items()
            filled = {source.first_row: report for source, report in reports if source.first_row is not None}
            empty = sum({source.task: own.partitions for source, own in reports if source.first_row is None}.values())
            # A union with itself reports each empty partition twice.
            if len(filled) <= rdd.partitions <= len(filled) + empty:
                totals = [filled[row].totals for row in sorted(filled)]
                return [sum((own[at] for own in totals), Totals()) for at in range(len(self.columns))]
            shortfalls.append(f"only {len(filled) + empty} of its {rdd.partitions} partitions were read to the end")
        if shortfalls:
            raise Incomplete(shortfalls[0])
        return None


def watch_for(spark: SparkSession, columns: Sequence[Watched]) -> Watch:
    if not is_connect(spark):
        return AccumulatedWatch(columns, spark.sparkContext)
    return ObservedWatch(columns) if has_observation(spark) else ScannedWatch(columns)
