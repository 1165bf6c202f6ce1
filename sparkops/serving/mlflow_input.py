"""What the caller gave MLflow, before MLflow rebuilt it.

Any signature makes MLflow rebuild each column through pandas, which turns [1.5, None] into [1.5, NaN] and rounds a long
integer beside a null. A model cannot opt out, and is not told whether a request or `spark_udf` calls it, so
those come from the call stack. Where that has changed, the rebuilt input is used.
"""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Call(NamedTuple):
    given: Any
    is_request: bool
    is_udf: bool


def current_call() -> Call:
    given, is_request, is_udf, frame = None, False, False, inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("sparkops.", "mlflow")):
            break
        if module == "mlflow.pyfunc" and frame.f_code.co_name == "predict":
            given = frame.f_locals.get("data")
        is_request |= "scoring_server" in module
        is_udf |= frame.f_code.co_name == "_predict_row_batch"
    return Call(given, is_request, is_udf)


def _holds_cells(value: Any, ddl: str) -> bool:
    """Whether the value is a column of this type, rather than one cell."""
    if not isinstance(value, list | np.ndarray | pd.Series) or (isinstance(value, np.ndarray) and not value.ndim):
        return False
    if ddl == "vector":
        return any(not isinstance(item, int | float | np.number) for item in value)
    return not ddl.startswith("array<") or any(_holds_cells(item, ddl[6:-1]) for item in value)


def as_given(rebuilt: Any, given: Any, inputs: Mapping[str, str]) -> Any:
    """A frame, or a list of rows for those, one row or a dict of columns. Every value is as it was.

    `inputs` are the plan's.
    """
    for data in (given, rebuilt):
        if isinstance(data, pd.DataFrame):
            # As under any signature, other columns are ignored, even one that has the name of an output.
            return data[list(rebuilt.columns)] if isinstance(rebuilt, pd.DataFrame) else data
        if isinstance(data, Mapping):
            # A struct's cell is a dict, so its column is told as a scalar's is.
            types = {name.partition(".")[0]: "struct" for name in inputs if name not in data} | dict(inputs)
            by_column = any(_holds_cells(data.get(name), ddl) for name, ddl in types.items())
            data = (
                [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)] if by_column else [data]
            )
        if isinstance(data, list) and all(isinstance(row, Mapping) for row in data):
            names = set(rebuilt.columns) if isinstance(rebuilt, pd.DataFrame) else None
            return [{name: cell for name, cell in row.items() if names is None or name in names} for row in data]
    return rebuilt
