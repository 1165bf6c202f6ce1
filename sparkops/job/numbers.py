"""Text that a stage needs as numbers. The job adds a Cast, and words its errors for a config that has none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sparkops import ml
from sparkops.job.config import Place
from sparkops.ml.stage import PerColumn, Stage
from sparkops.ops.errors import ColumnError, subject
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Schema

_NOT_VALID = re.compile(r'(\w+): column "(.*?)" holds "(.*)", which is not a valid (\w+)\. Set handleInvalid.*')


class Parsed(NamedTuple):
    """A text column that is cast into a stage's output column, for the stage to read there."""

    stage: str
    column: str
    output: str


def _is_text(schema: Schema, name: str) -> bool:
    try:
        return bool(re.fullmatch("(array<)*string>*", schema.find(name)[1].ddl))
    except ColumnError:  # A stage makes it, or will say that it does not exist.
        return False


def with_casts(stages: Sequence[Stage], schema: Schema) -> tuple[list[Stage], list[Parsed]]:
    """CSV has only text, and one stray word makes a JSON field text."""
    written, result, parsed = set[str](), list[Stage](), list[Parsed]()
    for stage in stages:
        columns = stage._columns() if isinstance(stage, PerColumn) and stage._needs_numbers() else []
        own = [(a, b) for a, b in columns if a.lower() not in written and _is_text(schema, a)]
        if own:
            result.append(ml.Cast(inputCols=[a for a, _ in own], outputCols=[b for _, b in own], to="float64"))
            stage = stage.copy().setParams(inputCol=None, inputCols=[b if (a, b) in own else a for a, b in columns])
            parsed += (Parsed(stage._label, a, b) for a, b in own)
        result.append(stage)
        written |= {name.lower() for name in stage._output_names()}
    return result, parsed


def casts_in(model: Plan) -> list[Parsed]:
    """Those of a saved model: each is a Cast whose output the next step replaces."""
    casts = {node.slot: node.step for node in model.nodes if node.step.op.converts}
    pairs = ((casts.get(node.args[0]), node.step) for node in model.nodes)
    return [
        Parsed(step.stage, cast.inputs[0], cast.output) for cast, step in pairs if cast and cast.output == step.output
    ]


def reworded(message: str, parsed: Sequence[Parsed], source: Place, is_loaded: bool) -> str:
    """The message with the stage and column that the config names, and advice that it can follow."""
    for each in parsed:
        message = message.replace(subject(each.stage, [each.output]), subject(each.stage, [each.column]))
    found = _NOT_VALID.fullmatch(message)
    if not found:
        return message
    stage, column, value, kind = found.groups()
    readers = [each.stage for each in parsed if each.column == column and kind == "float64"]
    if not (readers or is_loaded):
        return message
    ways = []
    if source.format == "csv" and "nullvalue" not in source.options:
        ways.append(f'set input.options.nullValue to "{value}"')
    cast = f'{{op: cast, input_col: "{column}", output_col: "{column}", to: {kind}, handle_invalid: "null"}}'
    ways.append(f"{'fit the model again with' if is_loaded else 'add'} this first stage: {cast}")
    problem = "a number" if kind == "float64" else f"a valid {kind}"
    return (
        f'{subject(readers[0] if readers else stage, [column])} holds "{value}", which is not {problem}. '
        f"If that marks a missing value, {', or '.join(ways)}"
    )
