"""A watch, on the executor: total one partition as it passes, and report once it has all passed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pyspark import TaskContext

from sparkops.ops.buffers import wrap
from sparkops.plan.kernels import Columns
from sparkops.tensorboard.inbox import Inbox
from sparkops.tensorboard.totals import Totals, Watched


class Source(NamedTuple):
    """One partition of a watched frame, in one action."""

    watch: int
    action: str | None
    partition: int | None
    """Of the watched frame, which a later union or coalesce does not change. An empty one cannot tell."""
    task: int | None
    """For an empty partition, the task that it was in."""


@dataclass(frozen=True)
class Report:
    stage: int
    task: int
    rows: int
    totals: Sequence[Totals]
    empties: int

    def __add__(self, other: "Report") -> "Report":
        """Within one task: the same partition again, or another empty one."""
        return Report(self.stage, self.task, self.rows, self.totals, self.empties + other.empties)


@dataclass
class WatchTask:
    watch: int
    columns: Sequence[Watched]
    inbox: Inbox

    def run(self, batches: Iterable[Columns]) -> Iterator[Columns]:
        """The first column is the partition's number. Gives true for each row."""
        totals, rows, partition = [Totals() for _ in self.columns], 0, None
        for partitions, *cells in batches:
            if len(partitions):
                rows, partition = rows + len(partitions), partitions[0].as_py()
                totals = [
                    so_far + column.totals(own) for so_far, column, own in zip(totals, self.columns, cells, strict=True)
                ]
            yield [wrap(np.ones(len(partitions), np.bool_))]
        task = TaskContext.get()
        assert task
        action = task.getLocalProperty("spark.sql.execution.id")
        source = Source(self.watch, action, partition, None if rows else task.partitionId())
        self.inbox.send(source, Report(task.stageId(), task.partitionId(), rows, totals, int(not rows)))
