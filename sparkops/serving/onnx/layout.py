"""The names, types and shapes of the tensors that stand for a column. docs/onnx.md gives them to clients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, as_numbers, doubles, nulls, raw
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import element
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Path


class NotInOnnx(ColumnError):
    """The text says why, and what to use in its place."""


@dataclass(frozen=True)
class Names:
    values: str

    def null(self, depth: int = 0) -> str:
        return f"{self.values}:null{depth or ''}"

    def lengths(self, depth: int = 0) -> str:
        return f"{self.values}:lengths{depth or ''}"


def stored_as(dtype: pa.DataType) -> np.dtype[Any]:
    """A date is its days from 1970, and a decimal the nearest double."""
    leaf = element(dtype)
    if pa.types.is_timestamp(leaf):
        raise NotInOnnx("is a timestamp, which ONNX lacks. Make numbers of it before the model.")
    return np.dtype("f8" if pa.types.is_decimal(leaf) else "i4" if leaf == pa.date32() else leaf.to_pandas_dtype())


def as_stored(values: pa.Array) -> Flat:
    """With 0, false or the empty text in a null's place."""
    if values.type == pa.string():
        encoded = values.fill_null("").dictionary_encode()  # Each distinct value becomes a Python string once.
        return encoded.dictionary.to_numpy(zero_copy_only=False)[raw(encoded.indices)]
    numbers = doubles(values) if pa.types.is_decimal(values.type) else raw(as_numbers(values))
    return np.where(nulls(values), np.zeros(1, stored_as(values.type)), numbers)


def to_score(plan: Plan) -> Plan:
    """Without what only rows to train on have."""
    if not (optional := plan.optional_inputs()):
        return plan
    plan = plan.without(optional)
    return plan.only_outputs([name for name, slot in plan.outputs.items() if slot not in plan.lacking], "to_onnx")


def input_names(plan: Plan) -> dict[Path, Names]:
    """An input and an output cannot share a name in ONNX."""
    names = {path: ".".join(path) for path in plan.inputs}
    return {path: Names(f"{name}:input" if name in plan.outputs else name) for path, name in names.items()}
