"""Wrapping a worker as one of Spark's Python functions."""

import typing
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine.python.pandas_worker import wire_types
from sparkops.engine.python.shipping import Shipped
from sparkops.engine.schemas import metadata_of, spark_type
from sparkops.engine.workarounds import require_arrow_and_pandas
from sparkops.ops.types import Spec


def result_fields(results: Sequence[Spec]) -> list[T.StructField]:
    return [T.StructField(f"c{at}", spark_type(spec.type), True, metadata_of(spec)) for at, spec in enumerate(results)]


def on_executor(method: Callable[[Any], Any], spark: SparkSession | None) -> Any:
    """A function for Spark to pickle, which calls `method` whether or not the executor has sparkops."""
    require_arrow_and_pandas()
    remote: Any = Shipped(method, spark)

    def sparkops(batches):  # type: ignore[no-untyped-def]  # Spark reads annotations to tell the kind of UDF.
        return remote(batches)

    return sparkops


def _iterator_udf(method: Callable[[Any], Any], takes: Any, gives: Any, spark: SparkSession | None) -> Any:
    function = on_executor(method, spark)
    # Spark recognises only the `typing` spellings on every version.
    hints: Any = typing
    function.__annotations__ = {"batches": hints.Iterator[hints.Tuple[takes, ...]], "return": hints.Iterator[gives]}
    return function


def _returned(types: Sequence[pa.DataType]) -> T.StructType:
    """Without metadata, which Spark would look for in the returned Arrow type."""
    return T.StructType(result_fields([Spec(dtype) for dtype in types]))


def arrow_udf(method: Callable[[Any], Any], results: Sequence[pa.DataType], spark: SparkSession | None) -> Any:
    function = _iterator_udf(method, pa.Array, pa.Array, spark)
    return F.arrow_udf(function, _returned(results))  # type: ignore[attr-defined]


def pandas_udf(method: Callable[[Any], Any], results: Sequence[pa.DataType], spark: SparkSession | None) -> Any:
    on_wire = _returned([part for dtype in results for part in wire_types(dtype)])
    return F.pandas_udf(_iterator_udf(method, pd.Series, pd.DataFrame, spark), on_wire)  # type: ignore[attr-defined]
