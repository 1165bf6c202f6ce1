"""A plan as an MLflow pyfunc model. Logged models name this module as their loader, so it cannot move."""

import os
import tempfile
from typing import Any

import pyarrow as pa

import sparkops
from sparkops.ops.types import element, is_vector
from sparkops.plan.binding import Plan
from sparkops.plan.model_file import write_model
from sparkops.plan.schema import Field
from sparkops.plan.serving import ServingPlan


def _mlflow_type(dtype: pa.DataType, types: Any) -> Any:
    if pa.types.is_list(dtype):
        return types.Array(_mlflow_type(dtype.value_type, types))
    if is_vector(dtype) or pa.types.is_decimal(dtype):
        return types.AnyType()
    # The widest type of each kind, which is what JSON and pandas bring. The plan narrows it as training did.
    kinds = {"long": pa.types.is_integer, "double": pa.types.is_floating, "boolean": pa.types.is_boolean}
    return types.DataType[next((name for name, test in kinds.items() if test(element(dtype))), "string")]


def _column(field: Field, types: Any) -> Any:
    return types.ColSpec(types.AnyType() if field.fields else _mlflow_type(field.spec.type, types), field.name)


def log_model(plan: Plan, name: str, **options: Any) -> Any:
    try:
        import mlflow
        from mlflow.types import schema as types
    except ImportError as error:
        raise ImportError("Logging to MLflow needs the mlflow extra: install sparkops[mlflow].") from error
    inputs = types.Schema([_column(field, types) for field in plan.input_fields()])
    outputs = [
        types.ColSpec(_mlflow_type(plan.specs[slot].type, types), output) for output, slot in plan.outputs.items()
    ]
    # The package's own code goes with the model, so that serving needs neither an install of it nor pyspark.
    defaults = {
        "signature": mlflow.models.ModelSignature(inputs, types.Schema(outputs)),
        "code_paths": [os.path.dirname(sparkops.__file__)],
        "pip_requirements": ["numpy>=1.26.4", "pandas>=1.5.3", f"pyarrow=={pa.__version__}", "xxhash>=3.4.1"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_model(plan, folder := os.path.join(scratch, "model"), overwrite=False)
        return mlflow.pyfunc.log_model(name=name, loader_module=__name__, data_path=folder, **defaults | options)


class _Predictor:
    def __init__(self, plan: ServingPlan) -> None:
        self.plan = plan

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """The outputs alone, as Python objects, which MLflow can write as JSON."""
        import pandas as pd

        result = self.plan.transform(model_input)
        columns = {name: pa.array(result[name]).to_pylist() for name in self.plan.outputs}
        return pd.DataFrame(columns, index=result.index, dtype=object)


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(sparkops.load(path))
