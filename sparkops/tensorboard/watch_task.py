"""A watch, on the executor: total one partition as it passes, and report once it has all passed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pyspark import TaskContext

from sparkops.ops.arrays.buffers import wrap
from sparkops.plan.kernels import Columns
from sparkops.tensorboard.inbox import Inbox
from sparkops.tensorboard.totals import Totals, Watched


class Source(NamedTuple):
    """One partition of a watched frame, in the task that read it."""

    stage: int
    task: int
    first_row: int | None
    """Its id names the partition, even after a union or coalesce. An empty partition has none."""


@dataclass(frozen=True)
class Report:
    totals: Sequence[Totals]
    partitions: int = 1

    def __add__(self, other: "Report") -> "Report":
        """Within one task: the same partition again, or another empty one."""
        return Report(self.totals, self.partitions + other.partitions)


@dataclass
class WatchTask:
    columns: Sequence[Watched]
    inbox: Inbox

    def run(self, batches: Iterable[Columns]) -> Iterator[Columns]:
        """The first column is the row's id. Gives true for each row."""
        totals, first_row = [Totals() for _ in self.columns], None
        for ids, *cells in batches:
            if len(ids):
                first_row = ids[0].as_py() if first_row is None else first_row
                totals = [
                    so_far + column.totals(own) for so_far, column, own in zip(totals, self.columns, cells, strict=True)
                ]
            yield [wrap(np.ones(len(ids), np.bool_))]
        task = TaskContext.get()
        assert task
        self.inbox.send(Source(task.stageId(), task.partitionId(), first_row), Report(totals))
