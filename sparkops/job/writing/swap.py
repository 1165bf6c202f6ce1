"""Putting new files in place by renaming, in steps that can be undone, or finished by the next run.

A run works in a hidden folder of its own, which holds `new`, `old` and its record, in a file that names its state:

    writing    `new` is being filled. The output has not been touched.
    clearing   `new` is whole. What it replaces is moving to `old`.
    filling    That is done. `new` is moving into the output, and then the model into its place.

At last the record moves into the output. Each step can be repeated, so it does not matter where a kill falls, or
whether a rename is atomic.
"""

import contextlib
import re
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

from pyspark.sql import DataFrame

from sparkops.engine.workarounds import JVM_ERRORS
from sparkops.job.locations import Reachable, is_hidden
from sparkops.job.writing.output import Replaces
from sparkops.job.writing.write import RUN, Record, Write

_WORK, _DONE = ".sparkops-new", ".sparkops-done-"
_STATES = ("writing", "clearing", "filling")
# Seconds without a step, after which a run is taken for dead. One that is displaced has most likely been killed.
PATIENCE, PATIENCE_IF_DISPLACED = 60.0, 2.0
_FILE_ERRORS = (OSError, *JVM_ERRORS)


class Swap(Write):
    needs_spark = False

    def __init__(self, output: Any, record: Record) -> None:
        super().__init__(output, record)
        self.target: Reachable = output.location
        self._done = self.target.child(_DONE + record.run)
        self.shown = f'"{self._done.shown}"'
        self.folder = next((each for each in self._folders() if each.exists()), self._folders()[1])
        self.undoing: list[Callable[[], None]] = []
        self.is_final = False
        """Whether it has taken a step that cannot be undone."""

    def _folders(self) -> list[Reachable]:
        return [work.child(self.record.run) for work in _work_folders(self.target)]

    @property
    def new(self) -> Reachable:
        return self.folder.child("new")

    @classmethod
    def left_in(cls, output: Any) -> list[Self]:
        names = [name for work in _work_folders(output.location) for name in work.names()]
        names += (name.removeprefix(_DONE) for name in output.location.names(_DONE))
        swaps = [cls(output, Record(name)) for name in sorted(set(names)) if re.fullmatch(RUN, name)]
        for swap in swaps:
            swap.has_begun()
        return swaps

    def _mark(self) -> Reachable | None:
        """The file that holds the record, once the output may have changed."""
        marks = (self._done, self.folder.child("filling"), self.folder.child("clearing"))
        return next((mark for mark in marks if mark.exists()), None)

    def has_begun(self) -> bool:
        # In the order in which the record moves, so that a run which is still going is not missed.
        for mark in (self.folder.child("clearing"), self.folder.child("filling"), self._done):
            if mark.exists():
                with contextlib.suppress(FileNotFoundError):
                    self.record = Record.parse(mark.read())
                    return True
        return False

    def is_stopped(self, is_displaced: bool) -> bool:
        patience = PATIENCE_IF_DISPLACED if is_displaced else PATIENCE
        deadline = time.monotonic() + patience  # The file system's clock may be ahead.
        while self._mark() not in (None, self._done) and self._idle() < patience and time.monotonic() < deadline:
            time.sleep(0.2)
        return self.has_begun()

    def _idle(self) -> float:
        """An object store keeps times for files, and other file systems for folders."""
        try:
            entries = (self.folder, *map(self.folder.child, self.folder.names()))
            return time.time() - max(each.modified() for each in entries)
        except _FILE_ERRORS:  # Its own run has just moved on.
            return 0

    def stage(self, frame: DataFrame) -> None:
        # A whole folder is swapped from beside it, so that readers never see a part. Anything else, from inside.
        if self.record.replaces == Replaces.ALL and not self.target.is_root():
            with contextlib.suppress(*_FILE_ERRORS):  # The parent may be someone else's.
                self._folders()[0].make_folder()
                self.folder = self._folders()[0]
        self.folder.child("old").make_folder()
        self.folder.child("writing").write(str(self.record))
        self.write_new(frame)

    @abstractmethod
    def write_new(self, frame: DataFrame) -> None: ...

    def cleared(self) -> None:
        """Called when the old files are out, and the new ones are still in `new`. It may be called again."""

    @abstractmethod
    def filled(self) -> None:
        """Called when the new files are in. It may be called again."""

    def apply(self) -> None:
        writing = self.folder.child("writing")
        if not (writing.exists() and self.new.exists()):
            raise OSError(
                f'"{self.folder.shown}" lost files while it was written. Either another run is replacing the same '
                "output, or Spark writes to a disk that the driver does not share."
            )
        self._move(writing, self.folder.child("clearing"))
        # Each run marks itself before it looks for others, so two never swap at once.
        for other in self.left_in(self.output):
            both = (self.record, other.record)
            collides = any(each.replaces == Replaces.ALL for each in both) or all(each.model for each in both)
            if collides and other.folder != self.folder and other._mark() not in (None, other._done):
                raise OSError(
                    f'Another run is replacing the output "{self.output.place}". Run again when it has ended.'
                )
        self.resume()

    def resume(self) -> None:
        clearing, filling = self.folder.child("clearing"), self.folder.child("filling")
        self.is_final = in_store = self.target.is_in_object_store
        if self._mark() == clearing:
            for at, old in enumerate(self._replaced()):
                away = self.folder.child("old").child(f"{time.time_ns()}-{at}")
                old.delete() if in_store else self._move(old, away)
            self.cleared()
            self._move(clearing, filling)
        if self._mark() == filling:
            # Other runs may add to the folders above a partition and, after an append, to the partition's own.
            shared = len(self.output.partition_columns) + (self.record.replaces == Replaces.NOTHING)
            self._move(self.new, self.target, 0 if in_store or self.record.replaces == Replaces.ALL else shared)
            self.filled()

    def partitions(self) -> list[str]:
        """The paths, inside `new`, of the partitions that were written."""

        def below(folder: Reachable) -> list[str]:
            names = [name for name in folder.names() if "=" in name and not is_hidden(name)]
            return [f"{name}/{rest}".rstrip("/") for name in names for rest in below(folder.child(name)) or [""]]

        return below(self.new)

    def _replaced(self) -> list[Reachable]:
        if self.record.replaces == Replaces.PARTITIONS:
            return [self.target.child(partition) for partition in self.partitions()]
        if self.record.replaces == Replaces.NOTHING:
            return []
        if self.target.contains(self.folder):
            return [self.target.child(name) for name in self.target.names() if name != _WORK]
        return [self.target]

    def _move(self, source: Reachable, destination: Reachable, shared_levels: int = 0) -> None:
        """In one rename where nothing is in the way. Otherwise what is in `source` joins what is in `destination`.

        The folders of the top `shared_levels` are never renamed, so that undoing takes back only this run's files.
        """
        if not source.exists():
            return
        if source.is_folder() and (shared_levels > 0 or destination.is_folder()):
            if not destination.exists():
                self.undoing.append(destination.delete_if_empty)
                destination.make_folder()
            for name in source.names():
                self._move(source.child(name), destination.child(name), shared_levels - 1)
        elif destination.exists() and not is_hidden(destination.name):
            source.delete()  # Data files have unique names, so this is what is left of a rename that copies.
        else:
            destination.delete()
            self.undoing.append(lambda: self._move(destination, source))
            source.rename(destination)

    def undo(self) -> bool:
        # This passes through the same states backwards, so the next run can finish from any of them.
        for step in [] if self.is_final else self.undoing[::-1]:
            step()
        return not self.is_final

    def settle(self) -> None:
        self._move(self.folder.child("filling"), self._done)
        with contextlib.suppress(*_FILE_ERRORS):  # The next run tries again.
            self.discard()

    def discard(self) -> None:
        for state in _STATES:  # First, so that half of `new` is never taken for all.
            self.folder.child(state).delete()
        self.folder.delete()
        for work in _work_folders(self.target):
            work.delete_if_empty()

    def forget(self) -> None:
        self._done.delete()


def _work_folders(target: Reachable) -> tuple[Reachable, Reachable]:
    return target.parent.child(f".{target.name}{_WORK}"), target.child(_WORK)
