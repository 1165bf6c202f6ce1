"""One run's change to the output, and the record from which the next run can finish it."""

import dataclasses
import json
import time
import uuid
from abc import ABC, abstractmethod
from typing import Any, Self

from pyspark.sql import DataFrame

from sparkops.job.writing.output import Replaces

RUN = r"[0-9a-f]{16}_[0-9a-f]{16}"


@dataclasses.dataclass(frozen=True)
class Record:
    run: str
    """A tag for the input and the output, which every try shares, then the time and a random number."""
    replaces: str = Replaces.NOTHING
    content: str = ""
    """For an append, a hash of the input's rows and of the stages."""
    model: str = ""
    """The folder in which a draft that is named after the run waits."""
    old_model: str = ""
    """A hash of the model that the draft is to replace."""
    state: int = 0
    rows_before: int = 0

    @staticmethod
    def new_run(tag: str) -> str:
        return f"{tag}_{int(time.time()):08x}{uuid.uuid4().hex[:8]}"

    @property
    def age(self) -> float:
        return time.time() - int(self.run[-16:-8], 16)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def __str__(self) -> str:
        return json.dumps(dataclasses.asdict(self))


class Write(ABC):
    """A run calls `stage`, `apply`, `settle` and `forget`. After a failure it calls `undo` and `discard`."""

    is_staged = True
    """Whether the rows are computed by `stage`. Otherwise `apply` computes them."""
    needs_spark = True
    """Whether `forget` does."""
    shown: str
    """Where its record is."""

    def __init__(self, output: Any, record: Record) -> None:
        self.output, self.record = output, record

    @classmethod
    @abstractmethod
    def left_in(cls, output: Any) -> list[Self]:
        """The writes of runs that were interrupted, or are still going."""

    @abstractmethod
    def stage(self, frame: DataFrame) -> None:
        """Do what can be done without touching the output."""

    @abstractmethod
    def apply(self) -> None:
        """Put the rows in the output."""

    @abstractmethod
    def undo(self) -> bool:
        """Whether the output is as it was, after all that can be done to make it so."""

    @abstractmethod
    def has_begun(self) -> bool:
        """Whether it may have changed the output. If so it must be finished, and otherwise it is discarded."""

    def is_stopped(self, is_displaced: bool) -> bool:
        """Whether another run may finish it. A second try displaces a run, and so does a full overwrite."""
        return True

    def resume(self) -> None:  # noqa: B027
        """As `apply`, from wherever that was interrupted."""

    def settle(self) -> None:  # noqa: B027
        """Note that the rows and the model are both in place, and delete all but that note."""

    @abstractmethod
    def forget(self) -> None:
        """Delete the record. Until then, a run of the same command is a second try."""

    def discard(self) -> None:
        self.forget()
