"""Logging a plan as an MLflow pyfunc model."""

import os
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from sparkops.ops.types import element, is_vector
from sparkops.plan.binding import Plan
from sparkops.plan.model_file import write_model

_LOADER = "sparkops.plan.mlflow_model"


def _mlflow_type(dtype: pa.DataType, types: Any) -> Any:
    if pa.types.is_list(dtype):
        return types.Array(_mlflow_type(dtype.value_type, types))
    if is_vector(dtype) or pa.types.is_decimal(dtype) or pa.types.is_temporal(dtype):
        return types.AnyType()
    kinds = {"long": pa.types.is_integer, "double": pa.types.is_floating, "boolean": pa.types.is_boolean}
    return types.DataType[next((name for name, test in kinds.items() if test(element(dtype))), "string")]


def log_model(plan: Plan, name: str, **options: Any) -> Any:
    try:
        import mlflow
        from mlflow.types import schema as types
    except ImportError as error:
        raise ImportError("Logging to MLflow needs the mlflow extra: install sparkops[mlflow].") from error
    # Given a type, MLflow would refuse a null integer and truncate 39.5. The plan checks the types itself.
    inputs = types.Schema([types.ColSpec(types.AnyType(), field.name) for field in plan.input_fields()])
    params = types.ParamSchema([types.ParamSpec("nan_is_null", "boolean", None)])
    outputs = [
        types.ColSpec(_mlflow_type(plan.specs[slot].type, types), output) for output, slot in plan.outputs.items()
    ]
    # The package's own code goes with the model, so that serving needs neither an install of it nor pyspark.
    defaults = {
        "signature": mlflow.models.ModelSignature(inputs, types.Schema(outputs), params),
        "code_paths": [str(Path(__file__).parents[1])],
        "pip_requirements": ["numpy>=1.26.4", "pandas>=1.5.3", f"pyarrow=={pa.__version__}", "xxhash>=3.4.1"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_model(plan, folder := os.path.join(scratch, "model"), overwrite=False)
        return mlflow.pyfunc.log_model(name=name, loader_module=_LOADER, data_path=folder, **defaults | options)
