"""Tags, steps and values, checked where the user gives them."""

import datetime
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from sparkops.ops.errors import shown

_OWN_TAGS = ("training_loss", "validation_loss", "training_accuracy", "validation_accuracy")
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


@dataclass(frozen=True)
class Histogram:
    """Bin i counts the ids from `i * width` up to the next bin."""

    counts: list[int]
    width: int


class Point(NamedTuple):
    tag: str
    step: int
    value: float | Histogram | None
    """None is too large even for float64."""

    def overflows(self) -> bool:
        """Whether the value is finite, and would be infinite as TensorBoard's float32."""
        if self.value is None or isinstance(self.value, Histogram):
            return self.value is None
        return _FLOAT32_OVERFLOW <= abs(self.value) < math.inf


def systemml_tag(layer_name: str, var_type: str, agg_fn: str) -> str:
    return next((own for own in (agg_fn, var_type) if own in _OWN_TAGS), f"{agg_fn}_{var_type}_{layer_name}")


def checked_step(step: Any) -> int:
    if isinstance(step, datetime.date):
        return step.year * 10_000 + step.month * 100 + step.day
    try:
        if not isinstance(step, str | bytes) and -(2**63) <= int(step) < 2**63:
            return int(step)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"step must be a number that fits in int64, or a date, not {shown(step)}.")


def checked_point(tag: Any, value: Any, step: Any) -> tuple[str, int, float]:
    if not isinstance(tag, str) or not tag:
        raise ValueError(f"A tag must be a string that is not empty, not {shown(tag)}.")
    if not hasattr(value, "__float__"):
        raise ValueError(f'The value for "{tag}" must be a number, not {shown(value)}.')
    return tag, checked_step(step), float(value)
