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
from sparkops.engine.workarounds import has_sound_observation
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
        self._name = uuid.uuid4().hex
        self._observation, space = Observation(self._name), Slots(watched.frame, watched.plan)
        self._aggregation = Aggregation(aggregates(space, watched.requests), watched.requests)
        space.frame = space.frame.observe(self._observation, *self._aggregation.columns)
        self.frame = space.finish()
        self._execution: Any = None

    def _reading(self, metrics: Any) -> Collected | None:
        return collect(lambda _: self._aggregation.finished(metrics), self.watched.requests) if metrics else None

    def _take_latest(self) -> Collected | None:
        """From the latest action since the last call, also on a frame that is made from this one. It never blocks."""
        try:
            metrics = self._observation.get
        except Exception:  # The server could not compute them.
            return None
        reading = self._reading(metrics)
        metrics.clear()
        return reading

    def _take_direct(self) -> Collected | None:
        """From an action since the last call that collected or wrote `frame` itself.

        `take`, `show` and `count` act on a frame that they make from it, so they do not show here.
        """
        execution = self.frame.executionInfo
        if execution is None or execution is self._execution:
            return None
        self._execution = execution
        return self._reading(dict(execution.flows).get(self._name))

    def take(self) -> Sequence[Totals] | None:
        direct, latest = self._take_direct(), self._take_latest()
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
    """For an older server or client. It scans before the action can change the source, and again to confirm that."""

    def __init__(self, watched: Watched) -> None:
        super().__init__(watched)
        self.frame = watched.frame
        self._before: Collected | Inexact
        try:
            with _checking():
                self._before = watched.scan()
        except Inexact as failure:
            self._before = failure

    def take(self) -> Sequence[Totals] | None:
        if self.flushed:
            return None  # At a later step, with no sign of an action, the same totals would be made up.
        if isinstance(self._before, Inexact):
            raise self._before
        with _checking():
            after = self.watched.scan()
        if after.rows != self._before.rows or not all(map(Totals.matches, after.results, self._before.results)):
            raise Inexact(_CHANGED)
        return self._before.results


def connect_watch(watched: Watched, all_rows_read: bool) -> Watch:
    if has_sound_observation(watched.frame.sparkSession):
        return ObservedWatch(watched, all_rows_read)
    return ScannedWatch(watched)
