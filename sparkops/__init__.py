"""Feature transforms for Spark that give the same values in training and in serving."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparkops.serving.plan import ServingPlan

__version__ = "0.1.0"
__all__ = ["load"]


def load(path: str | os.PathLike[str]) -> ServingPlan:
    """Open a model that `sparkops.ml.export` or a job saved. It needs neither pyspark nor a JVM."""
    from sparkops.plan.model_file import read_model
    from sparkops.serving.plan import ServingPlan

    return ServingPlan(read_model(path))
