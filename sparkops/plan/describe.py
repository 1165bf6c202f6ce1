"""Plans and tables as text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from sparkops.ops.types import Spec, to_ddl
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Step


def text_table(rows: Sequence[Sequence[Any]], indent: str = "  ") -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(indent + line.rstrip() for line in lines)


def _spec(spec: Spec) -> str:
    return to_ddl(spec.type) + (f" of size {spec.size}" if spec.size else f", {spec.ids} ids" if spec.ids else "")


def in_short(value: Any, most: int = 4) -> str:
    """A parameter, with only the start of a long list or text."""
    if isinstance(value, pa.Array | tuple | list):
        items = value[:most].to_pylist() if isinstance(value, pa.Array) else value[:most]
        more = [f"... {len(value)} in all"] if len(value) > most else []
        return f"[{', '.join([*(in_short(item, 2 if len(value) > 2 else most) for item in items), *more])}]"
    return repr(f"{value[:57]}..." if isinstance(value, str) and len(value) > 60 else value)


def _param(value: Any) -> str:
    is_tree = isinstance(value, tuple) and any(isinstance(each, tuple) for each in value)
    return textwrap.shorten(str(value), 80) if is_tree else in_short(value)


def _params(step: Step) -> str:
    return ", ".join(f"{name}={_param(value)}" for name, value in step.op.params.items())


def _some(names: Iterable[str], most: int) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f", ... {len(distinct)} in all" if len(distinct) > most else "")


def columns_of(*steps: Step) -> str:
    most = 1 if steps[1:] else 3
    inputs, outputs = (name for step in steps for name in step.inputs), (step.output for step in steps)
    return f"{_some(inputs, most)} -> {_some(outputs, most)}"


def describe(plan: Plan) -> str:
    steps = [node.step for node in plan.nodes]
    sections: dict[str, Sequence[Sequence[str]]] = {
        "Inputs": [(".".join(path), _spec(plan.specs[slot])) for path, slot in plan.inputs.items()],
        "Outputs": [(name, _spec(plan.specs[slot])) for name, slot in plan.outputs.items()],
        "Stages": [(step.stage, columns_of(step), _params(step)) for step in steps],
    }
    if plan.baseline:
        sections["Baseline"] = [[f"{len(plan.baseline.columns)} columns, from {plan.baseline.rows:,} rows"]]
    return "\n".join(f"{title}\n{text_table(rows)}" for title, rows in sections.items())
