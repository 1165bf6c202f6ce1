"""Collecting many statistics in shared scans, whatever makes the scan."""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, NamedTuple

import pyarrow as pa

from sparkops.ops.arrays.elements import Elements
from sparkops.plan.kernels import Columns
from sparkops.stats.base import State, Statistic

# Each scan after the first narrows a quantile by at least 8 of a value's 64 bits.
_MOST_SCANS = 32


class Request(NamedTuple):
    slots: Sequence[int]
    statistic: Statistic


class Collected(NamedTuple):
    results: list[Any]
    rows: int
    scans: int


Scan = Callable[[Sequence[Request]], tuple[int, Sequence[pa.Table | None]]]
"""Reads the data once. It gives the number of rows, and each request's finished state, or None if it has no state."""


def collect(scan: Scan, requests: Sequence[Request]) -> Collected:
    results: list[Any] = [statistic for _, statistic in requests]
    waiting = list(range(len(requests)))
    for scans in range(1, _MOST_SCANS):
        rows, found = scan([Request(requests[at].slots, results[at]) for at in waiting])
        for at, finished in zip(waiting, found, strict=True):
            results[at] = None if finished is None else results[at].result(finished)
        if not (waiting := [at for at in waiting if isinstance(results[at], Statistic)]):
            return Collected(results, rows, scans)
    raise ValueError(
        "The data changes from one scan to the next, so its quantiles cannot be found. Write it out first."
    )


def slots_of(requests: Sequence[Request]) -> list[int]:
    return list(dict.fromkeys(slot for slots, _ in requests for slot in slots))


class Partition:
    """The states of some requests, over the batches that have been added. A batch has the columns of `slots_of`."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self.requests, self.states = requests, dict[int, State]()

    def add(self, batch: Columns) -> None:
        elements = dict(zip(slots_of(self.requests), map(Elements, batch), strict=True))
        for number, (slots, statistic) in enumerate(self.requests):
            self.keep(number, statistic.of(*map(elements.__getitem__, slots)))

    def keep(self, number: int, state: State) -> None:
        earlier, merge = self.states.get(number), self.requests[number].statistic.merge
        self.states[number] = state if earlier is None else merge(pa.concat_tables([earlier, state]))


def in_memory(batches: Callable[[Sequence[int]], Iterable[Columns]], table: Sized) -> Scan:
    """A scan with no Spark. `batches` gives the table's columns for the slots that it is asked for."""

    def scan(requests: Sequence[Request]) -> tuple[int, list[pa.Table | None]]:
        whole = Partition(requests)
        for batch in batches(slots_of(requests)):
            whole.add(batch)
        finished = {number: requests[number].statistic.finish(state) for number, state in whole.states.items()}
        return len(table), list(map(finished.get, range(len(requests))))

    return scan
