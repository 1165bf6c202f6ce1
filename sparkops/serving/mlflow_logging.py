"""Logging a plan as an MLflow pyfunc model."""

import os
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from sparkops.ops.types import element, is_vector
from sparkops.plan.binding import Plan
from sparkops.plan.model_folder import write_model
from sparkops.serving.inputs import LoadOptions


def _mlflow_type(dtype: pa.DataType, types: Any) -> Any:
    if pa.types.is_list(dtype):
        return types.Array(_mlflow_type(dtype.value_type, types))
    if is_vector(dtype) or pa.types.is_temporal(dtype):
        return types.AnyType()
    kinds = {"long": pa.types.is_integer, "double": pa.types.is_floating, "boolean": pa.types.is_boolean}
    return types.DataType[next((name for name, test in kinds.items() if test(element(dtype))), "string")]


def _signature(plan: Plan, options: LoadOptions, mlflow: Any) -> Any:
    types, needed = mlflow.types.schema, {field.name for field in plan.input_fields(but=plan.optional_inputs())}
    names = sorted((field.name for field in plan.input_fields()), key=lambda name: name not in needed)
    # Given a type, MLflow would refuse a null integer and truncate 39.5. The plan checks the types itself.
    inputs = [types.ColSpec(types.AnyType(), name, name in needed and options.missing == "error") for name in names]
    outputs = [types.ColSpec(_mlflow_type(plan.specs[slot].type, types), name) for name, slot in plan.outputs.items()]
    params = types.ParamSchema([types.ParamSpec("nan_is_null", "boolean", None)])
    return mlflow.models.ModelSignature(types.Schema(inputs), types.Schema(outputs), params)


def _requirements(extra: Any) -> list[str]:
    """`extra` is a list, or the path of a requirements file, as in MLflow."""
    ours = ["numpy>=1.26.4", "pandas>=1.5.3", f"pyarrow=={pa.__version__}", "xxhash>=3.4.1", "tzdata"]
    return ours + ([f"-r {extra}"] if isinstance(extra, str | os.PathLike) else list(extra or ()))


def log_model(plan: Plan, options: LoadOptions, name: str, given: dict[str, Any]) -> Any:
    try:
        import mlflow.types.schema
    except ImportError as error:
        raise ImportError("Logging to MLflow needs the mlflow extra: install sparkops[mlflow].") from error
    keywords = {"signature": _signature(plan, options, mlflow)} | given
    # The package's own code goes with the model, so that serving needs neither an install of it nor pyspark.
    keywords["code_paths"] = list(dict.fromkeys([str(Path(__file__).parents[1]), *(given.get("code_paths") or ())]))
    keywords["model_config"] = asdict(options) | (given.get("model_config") or {})
    if given.get("pip_requirements") is None and given.get("conda_env") is None:
        keywords["pip_requirements"] = _requirements(keywords.pop("extra_pip_requirements", None))
    with tempfile.TemporaryDirectory() as scratch:
        write_model(plan, folder := os.path.join(scratch, "model"), overwrite=False)
        return mlflow.pyfunc.log_model(name=name, loader_module="sparkops", data_path=folder, **keywords)
