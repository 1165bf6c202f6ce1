"""A folder of event files, written so that a live TensorBoard sees every point."""

import os
import re
import time
import uuid
import warnings
from collections.abc import Iterable, Sequence

import pyarrow as pa
from tensorboardX.proto.event_pb2 import Event

from sparkops.plan.storage import Folder, printable
from sparkops.tensorboard import events

_STAMPED = re.compile(r"events\.out\.tfevents\.(\d{10})")
_MANY_FILES = 500
_MOST_REPEATED_AT_ONCE = 100


class _Curve:
    """One tag's events. When a step goes backwards TensorBoard hides the later points, until they are written again."""

    def __init__(self) -> None:
        self.by_step: dict[int, Event] = {}
        self.last_step = self.highest_step = -(2**63)

    def add(self, event: Event) -> None:
        self.by_step[event.step] = event
        self.last_step, self.highest_step = event.step, max(event.step, self.highest_step)

    def hidden(self) -> list[Event]:
        if self.last_step == self.highest_step:
            return []
        return [self.by_step[step] for step in sorted(step for step in self.by_step if step > self.last_step)]


class EventLog:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._curves: dict[str, _Curve] = {}
        self._file: str | None = None
        """The file to append to."""
        try:
            self._folder = Folder.at(location)
            self._folder.create()
            self._files = [name for name in self._folder.names() if "tfevents" in name]
            for name in self._files:
                self._remember(list(events.decode(self._folder.read(name))))
            self._start_file([])
        except (OSError, ValueError, pa.ArrowException) as error:
            shown = printable(location)
            raise OSError(f'The log folder "{shown}" cannot be written to ({error}). Choose another.') from error

    def next_step(self, tags: Iterable[str] | None = None) -> int:
        """After the last point on these curves, or on any."""
        tags = self._curves if tags is None else tags
        return max((self._curves[tag].highest_step + 1 for tag in tags if tag in self._curves), default=0)

    def write(self, batch: Sequence[Event]) -> None:
        """The events are on disk when this returns."""
        batch = sorted(batch, key=lambda event: event.step)
        if not batch:
            return
        if not self._append(batch):
            self._start_file(batch)
        self._remember(batch)

    def restore_hidden(self, *, closing: bool) -> None:
        """A run that starts again from step 0 would rewrite a long curve at each flush, so that waits until closing."""
        hidden = [curve.hidden() for curve in self._curves.values()]
        self.write([event for lost in hidden if closing or len(lost) <= _MOST_REPEATED_AT_ONCE for event in lost])

    def _remember(self, batch: Sequence[Event]) -> None:
        for event in batch:
            self._curves.setdefault(event.summary.value[0].tag, _Curve()).add(event)

    def _append(self, batch: Sequence[Event]) -> bool:
        name, self._file = self._file, None  # A failed write may leave a torn record, which nothing may follow.
        if name is None or self._folder.size(name) is None:
            return False
        try:
            self._write_locally(name, "ab", events.encode(batch, header=False))
        except OSError:  # As on a Databricks Volume.
            return False
        self._file = name
        return True

    def _start_file(self, batch: Sequence[Event]) -> None:
        # TensorBoard reads files in the order of their names, whatever the clocks that wrote them said.
        stamps = [int(found[1]) + 1 for name in self._files if (found := _STAMPED.match(name))]
        name = f"events.out.tfevents.{max([int(time.time()), *stamps]):010d}.sparkops.{uuid.uuid4().hex[:12]}"
        self._files.append(name)
        if self._folder.is_local:
            self._folder.create()
            self._write_locally(name, "xb", events.encode(batch, header=True))
            self._file = name
        else:
            self._folder.write(name, events.encode(batch, header=True))
        if len(self._files) == _MANY_FILES or (len(self._files) > _MANY_FILES and not batch):
            warnings.warn(
                f'"{self._folder.path}" holds {len(self._files)} event files, and TensorBoard keeps each one open. '
                "Flush less often, start a new folder, or raise its `ulimit -n`.",
                stacklevel=2,
            )

    def _write_locally(self, name: str, mode: str, data: bytes) -> None:
        with open(self._folder.child(name), mode) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
