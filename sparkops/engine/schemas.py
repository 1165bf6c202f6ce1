"""Between Spark's schemas and a plan's."""

from typing import Any

import pyarrow as pa
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import types as T

from sparkops.ops.types import Spec, is_vector, rank, to_ddl
from sparkops.plan.schema import Field, Schema

_SCALARS = {
    dtype.simpleString(): dtype
    for dtype in (
        *(T.BooleanType(), T.ByteType(), T.ShortType(), T.IntegerType(), T.LongType()),
        *(T.FloatType(), T.DoubleType(), T.StringType()),
    )
}


def ddl_of(dtype: T.DataType) -> str:
    depth = 0
    while isinstance(dtype, T.ArrayType):
        dtype, depth = dtype.elementType, depth + 1
    if isinstance(dtype, T.StringType | T.CharType | T.VarcharType):
        name = "string"
    elif isinstance(dtype, T.UserDefinedType) and not isinstance(dtype, VectorUDT):
        name = f"{dtype.module()}.{type(dtype).__name__}"
    else:
        name = dtype.simpleString()
    return "array<" * depth + name + ">" * depth


def _field(field: T.StructField) -> Field:
    if isinstance(field.dataType, T.StructType):
        return Field(field.name, "a struct", fields=[_field(each) for each in field.dataType.fields])
    attribute = field.metadata.get("ml_attr", {})
    ids = attribute.get("num_vals") or len(attribute.get("vals", ())) or field.metadata.get("sparkops_num_vals")
    return Field(field.name, ddl_of(field.dataType), attribute.get("num_attrs"), ids or None)


def schema_of(schema: T.StructType) -> Schema:
    return Schema(map(_field, schema.fields))


def spark_type(dtype: pa.DataType) -> T.DataType:
    if pa.types.is_list(dtype):
        return T.ArrayType(spark_type(dtype.value_type))
    if pa.types.is_decimal(dtype):
        return T.DecimalType(dtype.precision, dtype.scale)
    return VectorUDT() if is_vector(dtype) else _SCALARS[to_ddl(dtype)]


def metadata_of(spec: Spec) -> dict[str, Any]:
    if spec.size:
        return {"ml_attr": {"num_attrs": spec.size}}
    if not spec.ids:
        return {}
    # Spark ML has no attribute for an array of ids.
    return (
        {"sparkops_num_vals": spec.ids} if rank(spec.type) else {"ml_attr": {"type": "nominal", "num_vals": spec.ids}}
    )
