"""What executors send to the driver, through one accumulator.

Spark delivers a task's updates once, when it succeeds, but runs a partition again for a lost stage, a sort's sample
or a second action. So every entry names the task that sent it, and the driver notes which stage that was a part of.
"""

import threading
import uuid
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyspark import TaskContext
from pyspark.accumulators import Accumulator, AccumulatorParam

from sparkops.engine.workarounds import ScheduledStage

_lock = threading.Lock()  # Spark merges updates on a thread of its own.


class Task(NamedTuple):
    stage: int
    partition: int


class _Sent(NamedTuple):
    task_attempt: int
    value: Any
    """Values from one attempt are added together."""


_Entries = dict[tuple[Task | None, Hashable], _Sent]


class _LatestAttempt(AccumulatorParam[_Entries]):
    def __init__(self, on_arrival: Callable[[int], None] | None = None) -> None:
        self._on_arrival = on_arrival

    def __reduce__(self) -> tuple[Any, ...]:
        return _LatestAttempt, ()  # `on_arrival` stays on the driver.

    def zero(self, value: _Entries) -> _Entries:
        return {}

    def addInPlace(self, value1: _Entries, value2: _Entries) -> _Entries:
        with _lock:
            if self._on_arrival:
                for stage in {task.stage for task, _ in value2 if task}:
                    self._on_arrival(stage)
            for (task, key), new in value2.items():
                old = value1.get((task, key))
                if old is None or new.task_attempt > old.task_attempt:
                    value1[task, key] = new
                elif new.task_attempt == old.task_attempt:
                    value1[task, key] = _Sent(old.task_attempt, old.value + new.value)
        return value1


@dataclass(frozen=True)
class Sender:
    """The end of an inbox that executors hold."""

    accumulator: Accumulator[_Entries]
    marker: bytes
    """It travels in the pickle of any function that holds the sender, and so shows which RDD runs that function."""

    def send(self, key: Hashable, value: Any) -> None:
        context = TaskContext.get()
        task = Task(context.stageId(), context.partitionId()) if context else None
        self.accumulator.add({(task, key): _Sent(context.taskAttemptId() if context else -1, value)})


UNKNOWN_STAGE = "this Spark's scheduler does not tell whether every partition was read"


class Message(NamedTuple):
    task: Task | None
    """None if it was sent on the driver."""
    stage: ScheduledStage | None
    """None too if the scheduler does not tell."""
    key: Any
    value: Any


class Inbox:
    def __init__(self, spark_context: Any) -> None:
        self._context = spark_context
        self._stages: dict[int, ScheduledStage | None] = {}
        self.sender = Sender(spark_context.accumulator({}, _LatestAttempt(self._note_stage)), uuid.uuid4().bytes)

    def _note_stage(self, stage: int) -> None:
        """The scheduler waits for this, so the stage is still there. An error would stop all accumulators."""
        try:
            known = self._stages.get(stage)
            if known is None or known.has_failed():  # A stage that has failed is now on its next attempt.
                self._stages[stage] = ScheduledStage(self._context, stage, self.sender.marker)
        except Exception:  # A vendor's scheduler may differ in any way.
            self._stages.setdefault(stage, None)

    def take(self) -> list[Message]:
        """Remove the messages, and return them with the earliest stage's first."""
        with _lock:
            entries, stages, self._stages = self.sender.accumulator.value, self._stages, {}
            messages = [
                Message(task, stages[task.stage] if task else None, key, entry.value)
                for (task, key), entry in entries.items()
            ]
            entries.clear()
        return sorted(messages, key=lambda message: message.task or ())
