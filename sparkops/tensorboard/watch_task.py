"""A watch, on the executor: total one partition as it passes, and report once it has all passed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sparkops.ops.arrays.buffers import wrap
from sparkops.plan.kernels import Columns
from sparkops.tensorboard.inbox import Sender
from sparkops.tensorboard.totals import Totals, Watched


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
    sender: Sender

    def run(self, batches: Iterable[Columns]) -> Iterator[Columns]:
        """Gives true for each row. The first column is the row's id.

        The first row's id names the partition, even after a union or coalesce. An empty partition has no name.
        """
        totals, first_row = [Totals() for _ in self.columns], None
        for ids, *cells in batches:
            if len(ids):
                first_row = ids[0].as_py() if first_row is None else first_row
                totals = [
                    so_far + column.totals(own) for so_far, column, own in zip(totals, self.columns, cells, strict=True)
                ]
            yield [wrap(np.ones(len(ids), np.bool_))]
        self.sender.send(first_row, Report(totals))
