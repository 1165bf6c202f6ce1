"""Writing what a Java form is made from, as `Parameters.java` and `Reader.java` read it."""

import base64
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sparkops.ops.types import Spec, to_ddl
from sparkops.plan.steps import Step


def _bytes_of(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, np.ndarray):
        return value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
    return value if isinstance(value, bytes) else struct.pack("<d" if isinstance(value, float) else "<q", value)


def packed(values: Iterable[Any]) -> bytes:
    """Text, bytes, integers, floats and NumPy arrays."""
    return b"".join(part for data in map(_bytes_of, values) for part in (struct.pack("<i", len(data)), data))


def encoded(op: str, subject: str, result: str, sources: Sequence[str], own: bytes, *, is_unboxed: bool = False) -> str:
    return base64.urlsafe_b64encode(packed([op, subject, is_unboxed, result, len(sources), *sources, own])).decode()


def function_name(step: Step, sources: Sequence[Spec], result: Spec, own: bytes, *, is_unboxed: bool = False) -> str:
    types = [to_ddl(source.type) for source in sources]
    return encoded(step.op.name, step.subject, to_ddl(result.type), types, own, is_unboxed=is_unboxed)
