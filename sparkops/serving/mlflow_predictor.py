"""A plan behind MLflow's `predict`."""

from typing import Any

import pandas as pd
import pyarrow as pa

from sparkops.ops import Cast
from sparkops.ops.types import Spec, element, from_ddl, rank
from sparkops.serving.mlflow_input import Call, as_given, current_call
from sparkops.serving.plan import ServingPlan
from sparkops.serving.tables import column_named


class Predictor:
    def __init__(self, plan: ServingPlan) -> None:
        self.plan = plan

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """The outputs alone, in a form that MLflow can write as JSON."""
        call, nan_is_null = current_call(), (params or {}).get("nan_is_null")
        data = as_given(model_input, call.given, self.plan.inputs)
        if not call.is_request:
            return self._outputs(data, nan_is_null, call)
        try:
            # JSON has no NaN, and MLflow has already turned a null among numbers into one.
            return self._outputs(data, nan_is_null is not False, call)
        except ValueError as error:
            from mlflow.exceptions import MlflowException

            # The server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _outputs(self, data: Any, nan_is_null: bool | None, call: Call) -> Any:
        result = self.plan.transform(data, nan_is_null=nan_is_null)
        index = result.index if isinstance(result, pd.DataFrame) else pd.RangeIndex(len(result))
        columns = {}
        for name, ddl in self.plan.outputs.items():
            cells = column_named(result, name, Spec(from_ddl(ddl, timestamps=True)))
            if call.is_request and pa.types.is_decimal(element(cells.type)):
                cells = Cast("string").apply(cells)
            columns[name] = _as_column(cells, name, is_udf=call.is_udf)
        return pd.DataFrame(columns).set_axis(index)


def _as_column(cells: pa.Array, name: str, *, is_udf: bool) -> pd.Series:
    """NumPy's where that loses nothing, since `spark_udf` takes no other numbers. Otherwise Python's objects."""
    is_float = pa.types.is_floating(cells.type)
    if is_float and (is_udf or not cells.null_count):
        return pd.Series(cells.to_numpy(zero_copy_only=False).astype(float))
    if is_udf and cells.null_count and not rank(cells.type):
        raise ValueError(
            f'Model: column "{name}" holds null, which mlflow.pyfunc.spark_udf cannot return. '
            "On Spark, apply the model with sparkops.ml.ExportedModel."
        )
    if not cells.null_count and (pa.types.is_integer(cells.type) or cells.type == pa.bool_()):
        return pd.Series(cells.to_pylist(), dtype=bool if cells.type == pa.bool_() else "int64")
    return pd.Series(cells.to_pylist(), dtype=object)
