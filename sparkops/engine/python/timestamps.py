"""Timestamps travel to Python as microseconds. pandas would get them in the session's zone, which repeats an hour."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from sparkops.engine import sql_text as sql
from sparkops.engine.python.worker import Worker, retyped
from sparkops.engine.workspace import Workspace
from sparkops.ops.types import Spec, element, rank, without_timestamps


def _converted(
    space: Workspace, cells: Sequence[str], types: Sequence[pa.DataType], convert: Callable[..., str]
) -> list[str]:
    places = [at for at, dtype in enumerate(types) if without_timestamps(dtype) != dtype]
    texts = [
        sql.each(cells[at], rank(types[at]), functools.partial(convert, dtype=element(types[at]))) for at in places
    ]
    names = dict(zip(places, space.add_sql(texts), strict=True))
    return [names.get(at, cell) for at, cell in enumerate(cells)]


def sent(space: Workspace, cells: Sequence[str], types: Sequence[pa.DataType]) -> list[str]:
    return _converted(space, cells, types, sql.micros)


def received(space: Workspace, cells: Sequence[str], results: Sequence[Spec]) -> list[str]:
    return _converted(space, cells, [spec.type for spec in results], lambda x, dtype: f"timestamp_micros({x})")


def as_sent(spec: Spec) -> Spec:
    return replace(spec, type=without_timestamps(spec.type))


def in_micros(worker: Worker) -> Worker:
    work = functools.partial(retyped, worker.work, worker.types)
    return replace(worker, work=work, types=list(map(without_timestamps, worker.types)))
