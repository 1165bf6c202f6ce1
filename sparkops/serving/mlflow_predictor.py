"""A plan behind MLflow's `predict`."""

from typing import Any

import pandas as pd
import pyarrow as pa

from sparkops.ops import Cast
from sparkops.ops.arrays.buffers import single
from sparkops.ops.types import element
from sparkops.serving.mlflow_input import as_frame, current_call
from sparkops.serving.plan import ServingPlan


class Predictor:
    def __init__(self, plan: ServingPlan) -> None:
        self.plan = plan

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """The outputs alone, as Python objects, which MLflow can write as JSON."""
        call, nan_is_null = current_call(), (params or {}).get("nan_is_null")
        frame = as_frame(model_input, call.given, self.plan.inputs)
        if not call.is_request:
            return self._outputs(frame, nan_is_null, decimals_as_text=False)
        try:
            # JSON has no NaN, and MLflow has already turned a null among numbers into one.
            return self._outputs(frame, nan_is_null is not False, decimals_as_text=True)
        except ValueError as error:
            from mlflow.exceptions import MlflowException

            # The server hides the message of any other exception from its client.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _outputs(self, frame: Any, nan_is_null: bool | None, *, decimals_as_text: bool) -> Any:
        result, columns = self.plan.transform(frame, nan_is_null=nan_is_null), {}
        for name in self.plan.outputs:
            cells = single(pa.array(result[name]))
            if decimals_as_text and pa.types.is_decimal(element(cells.type)):
                cells = Cast("string").apply(cells)
            columns[name] = cells.to_pylist()
        return pd.DataFrame(columns, index=result.index, dtype=object)
