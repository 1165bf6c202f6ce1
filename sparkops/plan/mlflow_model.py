"""Logged MLflow models name this module as their loader, so it cannot move."""

from typing import Any

from sparkops import load
from sparkops.serving.mlflow_predictor import Predictor


def _load_pyfunc(path: str, model_config: dict[str, Any] | None = None) -> Predictor:
    config = model_config or {}
    return Predictor(load(path, config.get("time_zone"), config.get("missing", "error")))
