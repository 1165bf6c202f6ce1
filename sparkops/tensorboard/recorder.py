"""Logging from a user's own code on the executors."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from sparkops.engine.python.shipping import Shipped
from sparkops.engine.workarounds import ScheduledStage
from sparkops.ops.errors import listing, shown
from sparkops.tensorboard.inbox import UNKNOWN_STAGE, Inbox, Sender
from sparkops.tensorboard.points import Point, checked_point, systemml_tag

_Place = tuple[str, int]
"""A tag and a step."""


@dataclass(frozen=True)
class _Weighted:
    total: float
    weight: float

    def __add__(self, other: "_Weighted") -> "_Weighted":
        return _Weighted(self.total + other.total, self.weight + other.weight)


class Recorder:
    """For a UDF, `mapInPandas` or `foreachPartition` to hold. Values for one tag and step are averaged.

    >>> from sparkops.tensorboard import ScalarLogger
    >>> with ScalarLogger("out/training") as log:
    ...     recorder = log.recorder()
    ...     spark.range(4).foreachPartition(lambda rows: recorder.scalar("training_loss", 0.5, step=1))
    """

    def __init__(self, sender: Sender) -> None:
        self._sender = sender

    def scalar(self, tag: str, value: float, step: int, weight: float = 1.0) -> None:
        """Add a value to the weighted average for this tag and step."""
        tag, step, value = checked_point(tag, value, step)
        if not 0 <= weight < math.inf:
            raise ValueError(f'The weight for "{tag}" must be finite and not negative, not {shown(weight)}.')
        if weight:
            self._sender.send((tag, step), _Weighted(value * weight, float(weight)))

    def visualize(
        self, layer_name: str, var_type: str, agg_fn: str, step: int, value: float, weight: float = 1.0
    ) -> None:
        """As `scalar`, under the tag that `ScalarLogger.visualize` gives."""
        self.scalar(systemml_tag(layer_name, var_type, agg_fn), value, step, weight)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shipped(_Rebuilt(self._sender)).__reduce__()


@dataclass
class _Rebuilt:
    sender: Sender

    def __reduce__(self) -> tuple[Any, ...]:
        return Recorder, (self.sender,)


@dataclass
class _Pass:
    """What was recorded for one tag and step in one pass over a frame, which may take several stages."""

    stage: ScheduledStage
    """The latest."""
    by_partition: dict[int, _Weighted] = field(default_factory=dict)

    def is_complete(self) -> bool:
        """A partition need not record anything, so it is enough that a stage of all of them succeeded."""
        stage = self.stage
        if len(self.by_partition) == stage.partitions:
            return True
        return stage.tasks == stage.partitions and stage.has_ended() and not stage.has_failed()


class Recordings:
    """On the driver: what the recorders of one SparkContext have sent."""

    def __init__(self, spark_context: Any) -> None:
        self._inbox = Inbox(spark_context)
        self._unfinished: dict[_Place, dict[Hashable, _Pass]] = {}
        self._written: set[tuple[_Place, Hashable]] = set()
        """A part of such a pass may be recomputed later, and must not replace its point."""

    def recorder(self) -> Recorder:
        return Recorder(self._inbox.sender)

    def take(self) -> tuple[list[Point], list[str]]:
        """The points that are complete, and a warning for those that are not."""
        values: dict[_Place, list[_Weighted]] = {}
        touched, unknown = set[_Place](), set[str]()
        for task, stage, place, value in self._inbox.take():
            if task is None:
                values[place] = [value]
            elif stage is None:
                unknown.add(place[0])
            # A retry, a sort's sample and a recomputed stage run the same RDDs, and another frame runs others.
            elif (place, name := (*stage.rdds, stage.partitions)) not in self._written:
                passes = self._unfinished.setdefault(place, {})
                passes[name] = latest = passes.pop(name, None) or _Pass(stage)  # The latest pass goes last.
                latest.stage, latest.by_partition[task.partition] = stage, value
                touched.add(place)
        for place, passes in list(self._unfinished.items()):
            complete = {name: passes.pop(name) for name in list(passes) if passes[name].is_complete()}
            if complete:
                values.setdefault(place, []).extend(complete[next(reversed(complete))].by_partition.values())
                self._written |= {(place, name) for name in complete}
            if not passes:
                del self._unfinished[place]
        partial = {tag for tag, step in touched if (tag, step) not in values}
        reasons = [(partial, "not every partition has run, as with a limit, show or failure"), (unknown, UNKNOWN_STAGE)]
        points = [Point(*place, _mean(each)) for place, each in values.items()]
        return points, [f"No point is written for {listing(sorted(tags))}: {why}." for tags, why in reasons if tags]


def _mean(values: list[_Weighted]) -> float:
    return sum(each.total for each in values) / sum(each.weight for each in values)
