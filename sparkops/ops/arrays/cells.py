"""One cell as plain Python values, for serving a single row. A Vector is a dict of its stored fields."""

import struct
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa

from sparkops.ops.arrays import allowance
from sparkops.ops.arrays.vectors import require_densifiable
from sparkops.ops.types import is_vector, rank

_FLOAT32 = struct.Struct("<f")


def to_float32(x: float) -> float:
    """Raises `OverflowError` for a finite number that is too large."""
    return _FLOAT32.unpack(_FLOAT32.pack(x))[0]


def sparse_vector(size: int, indices: list[int], values: list[float]) -> dict[str, Any]:
    return {"type": 0, "size": size, "indices": indices, "values": values}


def dense_vector(values: list[float]) -> dict[str, Any]:
    return {"type": 1, "size": None, "indices": None, "values": values}


def as_list(vector: dict[str, Any]) -> list[float]:
    if vector["type"] or vector["size"] == len(vector["values"]):
        return vector["values"]
    require_densifiable(vector["size"])
    allowance.spend(vector["size"])
    return with_zeros(vector["size"], vector["indices"], vector["values"])


def with_zeros(size: int, indices: Iterable[int], stored: Iterable[float]) -> list[float]:
    values = [0.0] * size
    for index, value in zip(indices, stored, strict=True):
        values[index] = value
    return values


def elements(cell: Any, depth: int) -> list[Any]:
    """All elements of a cell with `depth` axes, in order. A null slice has none."""
    items = [as_list(cell) if type(cell) is dict else cell]
    for _ in range(depth):
        items = [item for each in items for item in each or ()]
    return items


def for_each(function: Callable[[Any], Any], dtype: pa.DataType) -> Callable[[Any], Any]:
    """From a function of one element, a function of a cell of this type."""
    if not rank(dtype):
        return function
    if is_vector(dtype):
        return lambda cell: None if cell is None else list(map(function, as_list(cell)))
    inner = for_each(function, dtype.value_type)
    return lambda cell: None if cell is None else list(map(inner, cell))
