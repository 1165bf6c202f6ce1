"""How an op gets a native expression."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import pyarrow as pa

from sparkops.engine import sql
from sparkops.ops import Op
from sparkops.ops.types import element, is_vector, rank


@dataclass(frozen=True)
class Cell:
    sql: str
    type: pa.DataType
    subject: str
    """How a message about it begins."""
    compiles_lambdas: bool = False

    @property
    def element(self) -> pa.DataType:
        return element(self.type)

    @property
    def rank(self) -> int:
        return rank(self.type)

    @property
    def dense(self) -> str:
        return sql.dense(self.sql, self.subject) if is_vector(self.type) else self.sql

    def each(self, body: Callable[[str], str]) -> str:
        return sql.each(self.dense, self.rank, body)


class Writer(NamedTuple):
    write: Callable[..., str]
    applies: Callable[..., bool]


WRITERS: dict[type[Op], Writer] = {}
Write = TypeVar("Write", bound=Callable[..., str])


def native(op: type[Op], when: Callable[..., bool] = lambda *_: True) -> Callable[[Write], Write]:
    """Register `write(op, *cells)`. `when(op, *types)` says where it applies."""

    def register(write: Write) -> Write:
        WRITERS[op] = Writer(write, when)
        return write

    return register
