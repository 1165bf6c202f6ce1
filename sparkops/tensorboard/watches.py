"""A watch, on the driver: attach it to a frame, and later decide whether what came back is the whole frame."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Observation

from sparkops.engine.crossing import through_udf
from sparkops.engine.worker import Worker
from sparkops.engine.workspace import Workspace
from sparkops.ops.types import Spec
from sparkops.tensorboard import totals_sql
from sparkops.tensorboard.inbox import Inbox
from sparkops.tensorboard.totals import Totals, Watched
from sparkops.tensorboard.watch_task import Report, Source, WatchTask

_numbers = itertools.count()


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


class AccumulatedWatch(Watch):
    def __init__(self, columns: Sequence[Watched], inbox: Inbox) -> None:
        super().__init__(columns)
        self._inbox, self._number = inbox, next(_numbers)

    def attach(self, frame: DataFrame) -> DataFrame:
        self._spark, self._partitions = frame.sparkSession, _fixed_partition_count(frame)
        space = Workspace(frame)
        cells = space.read((column.path, column.spec.type) for column in self.columns)
        given = [*space.add_sql(["spark_partition_id()"]), *cells]
        types = [pa.int32(), *(column.spec.type for column in self.columns)]
        worker = Worker(WatchTask(self._number, self.columns, self._inbox).run, types, batch_rows=2**16)
        (passed,) = through_udf(space, "arrow", worker, given, [Spec(pa.bool_())], pinned=True)
        space.frame = space.frame.where(passed)  # Without a use, Spark would prune the UDF.
        return space.finish()

    def take(self) -> Sequence[Totals] | None:
        reports: dict[Source, Report] = self._inbox.take(
            lambda key: isinstance(key, Source) and key.watch == self._number
        )
        if not reports:
            return None
        whole = self._whole_by_count(reports) if self._partitions is not None else self._whole_by_action(reports)
        ordered = [whole[partition].totals for partition in sorted(whole)]
        return [sum((totals[at] for totals in ordered), Totals()) for at in range(len(self.columns))]

    def _whole_by_count(self, reports: dict[Source, Report]) -> dict[int, Report]:
        """The partitions are the same in every action, so actions can complete one another."""
        by_stage = sorted(reports.items(), key=lambda item: item[1].stage)
        filled = {source.partition: report for source, report in by_stage if source.partition is not None}
        empties: dict[str | None, int] = {}
        for source, report in reports.items():
            empties[source.action] = empties.get(source.action, 0) + report.empties
        seen = len(filled) + max(empties.values())
        if seen < (self._partitions or 0):
            raise Incomplete(f"only {seen} of its {self._partitions} partitions were read to the end")
        return filled

    def _whole_by_action(self, reports: dict[Source, Report]) -> dict[int, Report]:
        """Adaptive execution partitions the frame anew in each action, so one action must have read it all."""
        actions: dict[str | None, dict[Source, Report]] = {}
        for source, report in sorted(reports.items(), key=lambda item: -item[1].stage):
            actions.setdefault(source.action, {})[source] = report
        complete = [own for action, own in actions.items() if self._read_it_all(action, list(own.values()))]
        if not complete:
            raise Incomplete("the action may have stopped before its last partition")
        fullest = max(complete, key=lambda own: sum(report.rows for report in own.values()))
        return {source.partition: report for source, report in fullest.items() if source.partition is not None}

    def _read_it_all(self, action: str | None, reports: list[Report]) -> bool:
        consumers = _consumers_in_stage(self._spark, action)
        if "Limit" in consumers:
            return False
        if "Union" in consumers:  # Some of the stage's tasks read another frame.
            return True
        stage = self._spark.sparkContext.statusTracker().getStageInfo(max(report.stage for report in reports))
        return stage is None or len({report.task for report in reports}) >= stage.numTasks


def _fixed_partition_count(frame: DataFrame) -> int | None:
    """None where Spark would have to run a job to tell."""
    execution: Any = frame._jdf.queryExecution()
    if re.search("AdaptiveSparkPlan|Exchange|[Ss]ubquery", execution.executedPlan().toString()):
        return None
    return int(execution.toRdd().getNumPartitions())


def _consumers_in_stage(spark: Any, action: str | None) -> str:
    """The operators between a watch and the end of its stage, from the plan that Spark's UI keeps."""
    found = spark._jsparkSession.sharedState().statusStore().execution(int(action or -1))
    if found.isEmpty():
        return ""
    above = found.get().physicalPlanDescription().partition("ArrowEvalPython")[0]
    return re.split(r"Exchange|\bSort\b|Aggregate", above)[-1]
