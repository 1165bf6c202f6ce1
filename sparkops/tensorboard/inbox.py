"""What executors send to the driver, through one accumulator.

Spark delivers a task's updates once, when it succeeds, but runs a partition again for a lost stage, a sort's sample
or a second action. So every entry has a key that names its partition, and a later attempt replaces an earlier one.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyspark import TaskContext
from pyspark.accumulators import Accumulator, AccumulatorParam

_lock = threading.Lock()  # Spark merges updates on a thread of its own.


class Entry(NamedTuple):
    attempt: int
    value: Any
    """Values from one attempt are added together."""


Entries = dict[Hashable, Entry]


class _LatestAttempt(AccumulatorParam[Entries]):
    def zero(self, value: Entries) -> Entries:
        return {}

    def addInPlace(self, value1: Entries, value2: Entries) -> Entries:
        with _lock:
            for key, new in value2.items():
                old = value1.get(key)
                if old is None or new.attempt > old.attempt:
                    value1[key] = new
                elif new.attempt == old.attempt:
                    value1[key] = Entry(old.attempt, old.value + new.value)
        return value1


@dataclass(frozen=True)
class Inbox:
    accumulator: Accumulator[Entries]

    @classmethod
    def on(cls, spark_context: Any) -> "Inbox":
        return cls(spark_context.accumulator({}, _LatestAttempt()))

    def send(self, key: Hashable, value: Any) -> None:
        task = TaskContext.get()
        self.accumulator.add({key: Entry(task.taskAttemptId() if task else -1, value)})

    def take(self, wanted: Callable[[Any], bool]) -> dict[Any, Any]:
        """On the driver: remove the entries whose keys are wanted, and return their values."""
        with _lock:
            entries = self.accumulator.value
            return {key: entries.pop(key).value for key in list(entries) if wanted(key)}
