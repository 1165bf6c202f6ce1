"""Watches for Spark Connect, which has no accumulators.

Spark's `observe` totals the rows that an action read, and does not say whether those were all. A scan reads all, and
does not say whether they are the rows that the action got. So a point needs two readings that agree. The first is taken
before the action, which may overwrite the frame's source.
"""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import Observation

from sparkops.engine.collector import Aggregation
from sparkops.engine.sql.statistics import aggregates
from sparkops.engine.versions import SparkVersion
from sparkops.engine.workarounds import has_observation, has_sound_observation
from sparkops.engine.workspace import Slots
from sparkops.stats.collector import Collected, collect
from sparkops.stats.totals import Totals
from sparkops.tensorboard.watched import Watched
from sparkops.tensorboard.watches import Inexact, Watch

_CHANGED = "the frame is not the same each time it is read, or its source has changed"


@contextlib.contextmanager
def _checking() -> Iterator[None]:
    """A scan of ours that fails costs the point, and must not stop the user's program."""
    try:
        yield
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        raise Inexact(f"a scan to check the totals failed ({first_line})") from None


class _Observed:
    """A frame under `observe`."""

    def __init__(self, watched: Watched, *, is_sound: bool) -> None:
        """Where `observe` is sound, it makes histograms, and hears of actions on frames that are made from this one."""
        self._name, self._requests = uuid.uuid4().hex, watched.requests(histograms=is_sound)
        self._observation, space = Observation(self._name), Slots(watched.frame, watched.plan)
        self._aggregation = Aggregation(aggregates(space, self._requests), self._requests)
        space.frame = space.frame.observe(self._observation if is_sound else self._name, *self._aggregation.columns)
        self.frame = space.finish()
        self._execution: Any = None

    def _reading(self, metrics: Any) -> Collected | None:
        return collect(lambda _: self._aggregation.finished(metrics), self._requests) if metrics else None

    def take_latest(self) -> Collected | None:
        """From the latest action since the last call. It needs `is_sound`, and on Connect it never blocks."""
        try:
            metrics = self._observation.get
        except Exception:  # The server could not compute them.
            return None
        reading = self._reading(metrics)
        metrics.clear()
        return reading

    def take_direct(self) -> tuple[bool, Collected | None]:
        """Whether `frame` itself was collected or written since the last call, and what that action read.

        `take`, `show` and `count` act on a frame that they make from it, so they do not show here.
        """
        execution = self.frame.executionInfo
        if execution is None or execution is self._execution:
            return False, None
        self._execution, metrics = execution, dict(execution.flows).get(self._name)
        return True, self._reading(metrics)


class ObservedWatch(Watch):
    """For Spark 4.3 and later. The totals are the action's own, and a count of the rows shows that it read them all.

    Even a write of the frame itself needs the count: a cached frame reports only the partitions that were not cached.
    """

    def __init__(self, watched: Watched, all_rows_read: bool) -> None:
        super().__init__(watched)
        self._all_rows_read, self._rows = all_rows_read, None
        if not all_rows_read:
            with contextlib.suppress(Inexact), _checking():  # The flush counts again, and reports a failure.
                self._rows = watched.frame.count()
        self._observed = _Observed(watched, is_sound=True)
        self.frame = self._observed.frame

    def take(self) -> Sequence[Totals] | None:
        (_, direct), latest = self._observed.take_direct(), self._observed.take_latest()
        if direct and direct.rows == self._rows:
            return direct.results
        if latest is None:
            return None
        # Whatever was promised, a writer may skip the frame, as in mode "ignore", or only look for a first row.
        if self._all_rows_read and latest.rows > 1:
            return latest.results
        with _checking():
            before, self._rows = self._rows, self.watched.frame.count()
        if direct and direct.rows == self._rows:
            return direct.results
        # Any other action may have had a limit, and may have put the rows that it read in place of the source.
        if before != self._rows and not self._all_rows_read:
            raise Inexact(_CHANGED)
        if latest.rows != self._rows:
            raise Inexact(f"the action read {latest.rows:,} of {self._rows:,} rows, as with a limit, show or cache")
        return latest.results


class ScannedWatch(Watch):
    """For an older server or client. It scans before the action can change the source, and then confirms the totals.

    `observe` confirms them where it reports, and otherwise a second scan does.
    """

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        spark = watched.frame.sparkSession
        self._before: Collected | Inexact
        try:
            with _checking():
                self._before = watched.scan()
        except Inexact as failure:
            self._before = failure
        # On 4.0, `observe` cannot fail the action if it has only plain numbers, and a name in place of an Observation.
        can_observe = has_observation(spark) and SparkVersion.of(spark).number >= (4, 0)
        self._observed = _Observed(watched, is_sound=False) if can_observe else None
        self.frame = self._observed.frame if self._observed else watched.frame

    def take(self) -> Sequence[Totals] | None:
        acted, reading = self._observed.take_direct() if self._observed else (False, None)
        if self.flushed and not acted:
            return None  # At a later step, with no sign of an action, the same totals would be made up.
        if isinstance(self._before, Inexact):
            raise self._before
        # Any other number of rows may be from a stage that ran twice, so it neither confirms nor refutes.
        if reading is None or reading.rows != self._before.rows:
            with _checking():
                reading = self.watched.scan(histograms=False)
        if reading.rows != self._before.rows or not all(map(Totals.matches, reading.results, self._before.results)):
            raise Inexact(_CHANGED)
        return self._before.results


def connect_watch(watched: Watched, all_rows_read: bool) -> Watch:
    if has_sound_observation(watched.frame.sparkSession):
        return ObservedWatch(watched, all_rows_read)
    return ScannedWatch(watched)
