"""Running one op on Columns, whose types Spark does not tell."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.engine.dataframe import backends_of
from sparkops.engine.operand import ColumnOrName, Operand
from sparkops.engine.planner import phases_of
from sparkops.engine.schemas import ddl_of, stored_ddl
from sparkops.engine.versions import SparkVersion
from sparkops.engine.workarounds import is_inside_lambda, kept_in_a_projection
from sparkops.ops import Op
from sparkops.ops.errors import ColumnError, one_of
from sparkops.ops.types import SCALARS, element, from_ddl, is_vector, to_ddl
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Field, Schema
from sparkops.plan.steps import ENGINES, Step

InputType = str | T.DataType

_ANY_DECIMAL = pa.decimal128(38, 18)
_INTEGERS = ("tinyint", "smallint", "int", "bigint")


class Written(NamedTuple):
    column: Column
    in_python: bool


def _typed(op: Op, stage: str, operands: Sequence[Operand], types: Sequence[pa.DataType], engine: str) -> Written:
    # Labels go into messages only, so two may be alike.
    names = [
        operand.label + " " * sum(o.label.lower() == operand.label.lower() for o in operands[:at])
        for at, operand in enumerate(operands)
    ]
    schema = Schema(Field(name, to_ddl(dtype)) for name, dtype in zip(names, types, strict=True))
    plan = Plan(schema, [Step(op, names, names[0], stage, engine)])
    # A Column may be used in any session, and another may lack the JAR.
    backends = [b for b in backends_of(SparkSession.getActiveSession()) if b.name == engine or not b.needs_session]
    ((backend, (node,)),) = phases_of(plan, backends)
    if backend.in_python and is_inside_lambda():
        raise ValueError(
            f"{stage}: it runs in Python here, which Spark does not allow inside a lambda. Pass the whole array, with "
            'its input_type, such as "array<int>".'
        )
    return Written(backend.column(node, plan, operands), backend.in_python)


def _refusal(stage: str, operand: Operand, reason: str) -> Column:
    before = F.lit(f'{stage}: column "{operand.label}" is ')
    return F.raise_error(F.concat(before, F.typeof(operand.column), F.lit(reason)))


def _declared(op: Op, stage: str, operands: list[Operand], declared: Sequence[InputType], engine: str) -> Written:
    types = []
    for at, (operand, given) in enumerate(zip(operands, declared, strict=True)):
        try:
            types.append(from_ddl(given if isinstance(given, str) else ddl_of(given)))
        except ColumnError as error:
            raise error.about(stage, [operand.label]) from None
        if is_vector(types[-1]):
            operands[at] = Operand(F.unwrap_udt(operand.column), operand.label)
    plain = [  # Without a collation.
        operand.cast(dtype) if element(dtype) == pa.string() else operand
        for operand, dtype in zip(operands, types, strict=True)
    ]
    result, in_python = _typed(op, stage, plain, types, engine)
    for operand, dtype in zip(operands, types, strict=True):
        matches = (operand.type_name == stored_ddl(dtype)) | (operand.type_name == "void")
        refusal = _refusal(stage, operand, f", but input_type says {to_ddl(dtype)}. Correct input_type.")
        result = F.when(matches, result).otherwise(refusal)
    return Written(result, in_python)


def _branches(op: Op, operand: Operand) -> list[tuple[Column, Operand, pa.DataType]]:
    """For each kind of scalar: a test for it, the operand as that, and its type."""
    actual = operand.type_name
    if op.reads_text:  # Every type casts to text, where a date would not pass analysis in a branch for numbers.
        text = operand.as_text()
        written_alike = actual.isin(*_INTEGERS, "boolean", "string", "date") | actual.startswith("decimal")
        floats = [(actual == name, text.cast(SCALARS[name]), SCALARS[name]) for name in ("float", "double")]
        return [(written_alike, text, pa.string()), *floats]
    tests = {pa.int64(): actual.isin(*_INTEGERS)}
    tests |= {SCALARS[name]: actual == name for name in ("boolean", "float", "double", "string")}
    tests[_ANY_DECIMAL] = actual.rlike(r"^decimal\((([0-9]|1[0-9]|20),([0-9]|1[0-8])|38,18)\)$")
    return [(test, operand.cast(dtype), dtype) for dtype, test in tests.items()]


def _any_scalar(op: Op, stage: str, operand: Operand, engine: str) -> Written:
    """One branch for each scalar type that the op takes. The optimizer keeps the one that applies."""
    result = _refusal(
        stage, operand, ", which it takes only with input_type set, if at all. Set input_type, or cast it."
    )
    branches, failures, any_in_python = _branches(op, operand), [], False
    for applies, cast, dtype in branches:
        try:
            branch, in_python = _typed(op, stage, [cast], [dtype], engine)
            any_in_python |= in_python
            applies |= operand.type_name == "void"  # A column of only nulls goes to any branch that works.
        except ValueError as error:
            failures.append(error)
            branch = F.raise_error(F.lit(str(error)))
        result = F.when(applies, branch).otherwise(result)
    if len(failures) == len(branches):
        raise failures[0]
    return Written(result, any_in_python)


def apply(
    op: Op, stage: str, columns: Sequence[ColumnOrName], types: Sequence[InputType] | None, engine: str
) -> Column:
    engine = one_of("engine", engine, ENGINES)
    operands = [Operand.of(column) for column in columns]
    name, first = f"{op.name}({', '.join(operand.label for operand in operands)})", operands[0].column
    if types is None:
        result, in_python = _any_scalar(op, stage, operands[0], engine)
    else:
        result, in_python = _declared(op, stage, operands, types, engine)
    if in_python and SparkVersion.of(SparkSession.getActiveSession()).reads_udf_input_by_column:
        # `nullif` uses its argument twice, so Spark computes that in a projection below.
        result = F.when(F.nullif(kept_in_a_projection(first), F.lit(False)), result)
    return result.alias(name)
