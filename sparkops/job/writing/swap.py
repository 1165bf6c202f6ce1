"""Putting new files in place by renaming, in steps that the next run can finish.

A run works in a hidden folder of its own, which holds `new`, `old` and one empty file that names its state:

    writing      `new` is being filled. The output has not been touched, and a failure only deletes this folder.
    clearing-X   `new` is whole. What it replaces (X) is moving to `old`.
    filling-X    That is done, and `new` is moving into the output.

Each step can be repeated, so it does not matter where a kill falls, or whether a rename is atomic.
"""

import contextlib
import time
import uuid
from collections.abc import Callable
from typing import Self

from sparkops.engine.workarounds import JVM_ERRORS
from sparkops.job.failures import in_brief
from sparkops.job.locations import Reachable, is_hidden
from sparkops.job.writing.output import Replaces

_WORK = ".sparkops-new"
_ABANDONED_AFTER = 7 * 24 * 3600
_PATIENCE = 60
_FILE_ERRORS = (OSError, *JVM_ERRORS)


class Listener:
    """Keeps a catalog in step with the files. Each method may be called again after a kill."""

    def cleared(self, swap: "Swap") -> None:
        """The old files are out, and the new ones are still in `swap.new`."""

    def filled(self, swap: "Swap") -> None:
        """The new files are in."""

    def ended(self, swap: "Swap") -> None:
        """The run's folder is about to be deleted, whether it succeeded or not."""


class Swap:
    def __init__(self, target: Reachable, folder: Reachable, listener: Listener) -> None:
        self.target, self.folder, self.listener = target, folder, listener
        self.new = folder.child("new")
        self.replaces = Replaces.ALL

    @classmethod
    def begin(cls, target: Reachable, replaces: Replaces, tag: str, listener: Listener) -> Self:
        """A whole folder is swapped from beside it, so that readers never see a part. Anything else, from inside."""
        swap = cls(target, target.child(_WORK).child(f"{tag}_{uuid.uuid4().hex[:8]}"), listener)
        if replaces is Replaces.ALL and not target.is_root():
            beside = _beside(target, _WORK).child(swap.folder.name)
            with contextlib.suppress(*_FILE_ERRORS):  # The parent may be someone else's.
                beside.make_folder()
                swap = cls(target, beside, listener)
        swap.replaces = replaces
        return swap

    def partitions(self) -> list[str]:
        """The paths, inside `new`, of the partitions that were written."""

        def below(folder: Reachable) -> list[str]:
            names = [name for name in folder.names() if "=" in name and not is_hidden(name)]
            return [f"{name}/{rest}".rstrip("/") for name in names for rest in below(folder.child(name)) or [""]]

        return below(self.new)

    def state(self) -> Reachable | None:
        """The file that marks a swap which has begun to change the output."""
        marks = [name for name in self.folder.names() if name.startswith(("clearing-", "filling-"))]
        return self.folder.child(max(marks)) if marks else None

    def _mark(self, state: str) -> Reachable:
        return self.folder.child(f"{state}-{self.replaces}")

    def _replaced(self) -> list[Reachable]:
        if self.replaces is Replaces.PARTITIONS:
            return [self.target.child(partition) for partition in self.partitions()]
        if self.replaces is Replaces.NOTHING:
            return []
        if self.target.contains(self.folder):
            return [self.target.child(name) for name in self.target.names() if name != _WORK]
        return [self.target]

    def _clear(self, moved: list[tuple[Reachable, Reachable]]) -> None:
        for old in filter(lambda each: each.exists(), self._replaced()):
            if old.is_in_object_store:
                old.delete()
            else:
                moved.append((self.folder.child("old").child(uuid.uuid4().hex), old))
                old.rename(moved[-1][0])

    def commit(self) -> None:
        writing = self.folder.child("writing")
        if not (writing.exists() and self.new.exists()):
            raise OSError(
                f'"{self.folder.shown}" lost files while it was written. Either another run is replacing the same '
                "output, or Spark writes to a disk that the driver does not share. The output is as it was."
            )
        writing.rename(self._mark("clearing"))
        moved: list[tuple[Reachable, Reachable]] = []
        try:
            self._clear(moved)
        except _FILE_ERRORS:
            if not self.target.is_in_object_store:
                for away, home in moved:
                    _move(away, home)
                self._mark("clearing").rename(writing)
            raise
        self._fill()

    def _fill(self) -> None:
        if not self._mark("filling").exists():
            self.listener.cleared(self)
            self._mark("clearing").rename(self._mark("filling"))
        _move(self.new, self.target)
        self.listener.filled(self)
        self.end()

    def resume(self, state: Reachable) -> None:
        self.replaces = Replaces(state.name.partition("-")[2])
        if state == self._mark("clearing"):
            self._clear([])
        self._fill()

    def end(self) -> None:
        self.listener.ended(self)
        for name in (f"clearing-{self.replaces}", "writing"):  # First, so that half of `new` is never taken for all.
            self.folder.child(name).delete()
        self.folder.delete()
        self.folder.parent.delete_if_empty()


def _beside(target: Reachable, suffix: str) -> Reachable:
    return target.parent.child(f".{target.name}{suffix}")


def _move(source: Reachable, destination: Reachable) -> None:
    """In one rename where nothing is in the way. Otherwise what is in `source` joins what is in `destination`."""
    if not source.exists():
        return
    destination.delete_if_empty()
    if source.is_folder() and destination.is_folder():
        for name in source.names():
            _move(source.child(name), destination.child(name))
    else:
        destination.delete()
        source.rename(destination)


def write_and_swap(
    target: Reachable, replaces: Replaces, tag: str, listener: Listener, write: Callable[[Swap], None]
) -> None:
    """`write` fills the swap's `new`."""
    swap = Swap.begin(target, replaces, tag, listener)
    try:
        swap.folder.child("old").make_folder()
        swap.folder.child("writing").make_file()
        write(swap)
        swap.commit()
    except BaseException as error:
        if swap.state() is None:
            with contextlib.suppress(Exception):  # The first failure is the one to report.
                swap.end()
        elif isinstance(error, Exception):
            raise OSError(
                f'{in_brief(error)}\nThe new rows are safe in "{swap.folder.shown}". The next run puts them in place.'
            ) from error
        raise


def recover(target: Reachable, replaces: Replaces, tag: str, listener: Listener) -> None:
    """Finish the swaps that were interrupted, and delete what no run can still be writing."""
    # Release 0.1 kept the old output here between its two renames.
    if (old := _beside(target, ".sparkops-old")).exists():
        old.delete() if target.exists() else old.rename(target)
    for work in (_beside(target, _WORK), target.child(_WORK)):
        for name in work.names():
            swap = Swap(target, work.child(name), listener)
            may_be_running = replaces is not Replaces.ALL and not name.startswith(tag)
            deadline = time.monotonic() + _PATIENCE
            while (state := swap.state()) and may_be_running and _age(swap) < _PATIENCE:
                if time.monotonic() > deadline:  # The file system's clock is ahead.
                    break
                time.sleep(0.2)
            if state:
                swap.resume(state)
            elif not may_be_running or _age(swap) > _ABANDONED_AFTER:
                swap.end()
        work.delete_if_empty()


def _age(swap: Swap) -> float:
    """Seconds since its state changed. An object store keeps times for files, and other file systems for folders."""
    try:
        return time.time() - max(
            each.modified() for each in (swap.folder, *map(swap.folder.child, swap.folder.names()))
        )
    except _FILE_ERRORS:  # Its own run has just moved on.
        return 0
