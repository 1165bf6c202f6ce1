"""Writing to an output whose files the job cannot change. The rows are staged in the journal, and then copied."""

from abc import abstractmethod
from dataclasses import replace

from pyspark.sql import DataFrame

from sparkops.job.writing.journal import JournaledWrite, State
from sparkops.job.writing.output import Replaces


class Copy(JournaledWrite):
    states = (State.WRITING, State.STAGED, State.SETTLED)
    is_one_step = False
    """Whether an overwrite that fails, and leaves as many rows as there were, has changed none."""
    _was_there = _has_started = _has_ended = False

    @abstractmethod
    def copy(self, rows: DataFrame) -> None: ...

    def stage(self, frame: DataFrame) -> None:
        self.journal.add(self.record.run, "rows", frame)

    @property
    def _is_counted(self) -> bool:
        return self.is_one_step or self.record.replaces == Replaces.NOTHING

    def _count(self) -> int:
        return self.output.rows(self.journal.rows(self.record.run).schema).count() if self.output.exists() else 0

    def apply(self) -> None:
        self._was_there = self.output.exists()
        if self._was_there and self.output.place.mode == "error":
            raise self.output.already_exists()
        self.record = replace(self.record, rows_before=self._count() if self._is_counted else 0)
        self.note(State.STAGED)
        self._has_started = True
        self.copy(self.journal.rows(self.record.run))
        self._has_ended = True

    def undo(self) -> bool:
        if not self._has_started or not (self._was_there or self.output.exists()):
            return True
        return self._was_there and not self._has_ended and self._is_counted and self._count() == self.record.rows_before

    def has_begun(self) -> bool:
        return self.record.state >= State.STAGED

    def is_stopped(self, is_displaced: bool) -> bool:
        # Nothing tells a copy that is going on from one that was killed, so one that may run beside others is left.
        record = self.record
        return is_displaced or record.state == State.SETTLED or record.replaces == Replaces.ALL or bool(record.model)

    def resume(self) -> None:
        if self.record.state == State.SETTLED:
            return
        rows = self.journal.rows(self.record.run)
        if self.record.replaces == Replaces.NOTHING and (gained := self._count() - self.record.rows_before):
            total, rows = rows.count(), self.output.lacking(rows)
            found = total - rows.count()
            # Rows like the staged ones may have been there before, and other runs may have added theirs.
            if found > gained or found not in (0, total, gained) or (found, gained) == (0, total):
                raise ValueError(
                    f"It was to add {total:,} rows. The output has gained {gained:,} since, and holds {found:,} like "
                    "them, so the job cannot tell which were added."
                )
        self.copy(rows)

    def settle(self) -> None:
        if self.record.state != State.SETTLED:
            self.note(State.SETTLED)
        self.journal.delete(self.record.run, "rows")

    def discard(self) -> None:
        self.journal.delete(self.record.run, "record")
        self.journal.delete(self.record.run, "rows")
