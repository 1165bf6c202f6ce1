"""Doing at load what the first request would otherwise wait for: search grids, imports and cold code."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from sparkops.ops.arrays.cells import dense_vector
from sparkops.ops.types import is_vector
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Field


def _any_cell(dtype: pa.DataType) -> Any:
    if pa.types.is_list(dtype):
        return [_any_cell(dtype.value_type)]
    if is_vector(dtype):
        return dense_vector([0.0])
    return (pa.scalar(0, dtype) if pa.types.is_temporal(dtype) else pa.scalar("0").cast(dtype)).as_py()


def _any_row(fields: Sequence[Field]) -> dict[str, Any]:
    return {f.name: _any_row(f.fields) if f.fields else _any_cell(f.read_as(timestamps=True).type) for f in fields}


def warm_up(plan: Plan, serve_row: Callable[[Any], object]) -> None:
    """On made-up values, which a step may well refuse."""
    for node in plan.nodes:
        with contextlib.suppress(ValueError):
            node.step.op.apply(*(pa.array([_any_cell(source.type)], source.type) for source in plan.sources(node)))
    with contextlib.suppress(ValueError, ImportError):  # Only rows need xxhash, so tables work without it.
        serve_row(_any_row(plan.input_fields(but=plan.optional_inputs())))
