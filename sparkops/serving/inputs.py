"""What reading rows and reading tables have in common."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from sparkops.ops.errors import ColumnError, one_of
from sparkops.ops.expression.times import checked_zone
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Path
from sparkops.serving.conform import conform, nan_as_null

MODEL = "Model"


@dataclass(frozen=True)
class LoadOptions:
    """What the caller of `load` has said about its values."""

    time_zone: str | None = None
    missing: str = "error"

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", one_of("missing", self.missing, ("error", "null")))
        if self.time_zone is not None:
            try:
                checked_zone(self.time_zone)
            except ValueError as error:
                raise ValueError(str(error).replace("timeZone", "time_zone", 1)) from None


@contextlib.contextmanager
def about(path: Path) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        raise error.about(MODEL, [".".join(path)]) from None


class Inputs:
    def __init__(self, plan: Plan, options: LoadOptions) -> None:
        self.plan, self.options = plan, options
        self._added = {plan.key(name) for name in plan.outputs if not plan.is_given(name)}
        not_cast = {slot for n in plan.nodes if not plan.specs[n.slot].is_parsed for slot in n.args}
        self.only_parsed = set(plan.inputs.values()) - not_cast
        """The slots that were text only until the model's own Cast."""

    def check_free(self, names: Iterable[object]) -> None:
        for name in map(str, names):
            if self.plan.key(name) in self._added:
                raise ColumnError("already exists, and the model would add it. Drop it first.").about(MODEL, [name])

    def conformed(self, column: pa.Array, slot: int, nan_is_null: bool) -> pa.Array:
        spec, zone = self.plan.specs[slot], self.options.time_zone
        column = conform(column, spec, numbers_as_text=slot in self.only_parsed, zone=zone)
        return nan_as_null(column) if nan_is_null else column
