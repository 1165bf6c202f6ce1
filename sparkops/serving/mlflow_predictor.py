"""A plan behind MLflow's `predict`."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.exceptions import MlflowException

from sparkops.ops import Cast
from sparkops.ops.types import Spec, element, from_ddl, rank
from sparkops.serving.plan import ServingPlan
from sparkops.serving.tables import column_named


class RefusedInputError(MlflowException, ValueError):
    """MLflow's server hides the message of any other exception from its client."""


class Predictor:
    def __init__(self, plan: ServingPlan) -> None:
        self.plan = plan

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """The outputs alone, in a form that MLflow can write as JSON."""
        data = _as_table(model_input, self.plan.inputs)
        try:
            result = self.plan.transform(data, nan_is_null=(params or {}).get("nan_is_null"))
        except ValueError as error:
            raise RefusedInputError.invalid_parameter_value(str(error)) from None
        index = result.index if isinstance(result, pd.DataFrame) else pd.RangeIndex(len(result))
        specs = {name: Spec(from_ddl(ddl, timestamps=True)) for name, ddl in self.plan.outputs.items()}
        columns = {name: _as_column(column_named(result, name, spec), name) for name, spec in specs.items()}
        return pd.DataFrame(columns).set_axis(index)


def _as_table(given: Any, inputs: Mapping[str, str]) -> Any:
    """Under a signature MLflow gives a frame. With none, it passes on one row or a dict of columns as it came."""
    if not isinstance(given, Mapping):
        return list(given) if isinstance(given, np.ndarray) else given
    # A struct's cell is a dict, so its column is told as a scalar's is.
    types = {name.partition(".")[0]: "struct" for name in inputs if name not in given} | dict(inputs)
    if not any(_is_column(given.get(name), ddl) for name, ddl in types.items()):
        return [given]
    return [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]


def _is_column(value: Any, ddl: str) -> bool:
    """Whether the value is a column of this type, rather than one cell."""
    if not isinstance(value, list | np.ndarray | pd.Series) or (isinstance(value, np.ndarray) and not value.ndim):
        return False
    if ddl == "vector":
        return any(not isinstance(item, int | float | np.number) for item in value)
    return not ddl.startswith("array<") or any(_is_column(item, ddl[6:-1]) for item in value)


def _as_column(cells: pa.Array, name: str) -> pd.Series:
    """NumPy's where that loses nothing, since `spark_udf` takes no other numbers. Otherwise Python's objects."""
    in_spark_task = (pyspark := sys.modules.get("pyspark")) and pyspark.TaskContext.get() is not None
    if pa.types.is_decimal(element(cells.type)):
        cells = Cast("string").apply(cells)
    if pa.types.is_floating(cells.type) and (in_spark_task or not cells.null_count):
        return pd.Series(cells.to_numpy(zero_copy_only=False).astype(float))
    if in_spark_task and cells.null_count and not rank(cells.type):
        raise ValueError(
            f'Model: column "{name}" holds null, which mlflow.pyfunc.spark_udf cannot return. '
            "On Spark, apply the model with sparkops.ml.ExportedModel."
        )
    if not cells.null_count and (pa.types.is_integer(cells.type) or cells.type == pa.bool_()):
        return pd.Series(cells.to_pylist(), dtype=bool if cells.type == pa.bool_() else "int64")
    return pd.Series(cells.to_pylist(), dtype=object)
