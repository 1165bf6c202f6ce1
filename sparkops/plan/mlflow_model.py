"""Logged MLflow models name this module as their loader, so it cannot move."""

from sparkops import load
from sparkops.serving.mlflow_predictor import Predictor


def _load_pyfunc(path: str) -> Predictor:
    return Predictor(load(path))
