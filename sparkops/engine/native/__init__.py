"""Catalyst expressions for the ops that have one. Each gives the kernel's result, with ANSI mode on or off."""

from collections.abc import Sequence

from sparkops.engine.native import any_reduce, bucketize, cast, categorical, choose_maximum, simple  # noqa: F401
from sparkops.engine.native.registry import WRITERS, Cell
from sparkops.engine.versions import Spark
from sparkops.ops import Op
from sparkops.ops.types import Spec
from sparkops.plan.binding import Step


def supports(op: Op, sources: Sequence[Spec]) -> bool:
    return type(op) in WRITERS and WRITERS[type(op)].applies(op, *(source.type for source in sources))


def expression(step: Step, cells: Sequence[str], sources: Sequence[Spec], spark: Spark) -> str:
    """SQL for `step`, given SQL for its inputs, with Vectors unwrapped."""
    operands = [
        Cell(cell, source.type, step.subject, spark.compiles_lambdas)
        for cell, source in zip(cells, sources, strict=True)
    ]
    return WRITERS[type(step.op)].write(step.op, *operands)
