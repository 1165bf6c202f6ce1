"""Plans and tables as text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from sparkops.ops.types import Spec, to_ddl
from sparkops.plan.binding import Plan, Step


def text_table(rows: Sequence[Sequence[Any]], indent: str = "  ") -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)


def _spec(spec: Spec) -> str:
    return to_ddl(spec.type) + (f" of size {spec.size}" if spec.size else f", {spec.ids} ids" if spec.ids else "")


def _param(value: Any) -> str:
    if isinstance(value, tuple) and any(isinstance(each, tuple) for each in value):
        return textwrap.shorten(str(value), 80)
    if isinstance(value, pa.Array | tuple):
        items = value[:4].to_pylist() if isinstance(value, pa.Array) else list(value[:4])
        return str(items) if len(value) <= 4 else f"{str(items)[:-1]}, ... {len(value)} in all]"
    return repr(value)


def _params(step: Step) -> str:
    return ", ".join(f"{name}={_param(value)}" for name, value in step.op.params.items())


def columns_of(step: Step) -> str:
    more = f", ... {len(step.inputs)} in all" if len(step.inputs) > 3 else ""
    return f"{', '.join(step.inputs[:3])}{more} -> {step.output}"


def describe(plan: Plan) -> str:
    steps = [node.step for node in plan.nodes]
    sections: dict[str, Sequence[Sequence[str]]] = {
        "Inputs": [(".".join(path), _spec(plan.specs[slot])) for path, slot in plan.inputs.items()],
        "Outputs": [(name, _spec(plan.specs[slot])) for name, slot in plan.outputs.items()],
        "Stages": [(step.stage, columns_of(step), _params(step)) for step in steps],
    }
    return "\n".join(f"{title}\n{text_table(rows)}" for title, rows in sections.items())
