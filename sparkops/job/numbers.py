"""Advice that a config can follow, for text that is not the number that a stage needs."""

import json

from sparkops import ops
from sparkops.engine.sql_text import quoted
from sparkops.job.config import Config
from sparkops.ml.configured import Casts
from sparkops.ops.errors import subject
from sparkops.ops.types import to_ddl
from sparkops.plan.binding import Plan
from sparkops.plan.spellings import as_plain_number


def casts_in(model: Plan) -> Casts:
    readers, inputs = {n.args[0]: n.step.stage for n in model.nodes if n.step.parsed_from}, set(model.inputs.values())
    return [
        (n.step, readers.get(n.slot)) for n in model.nodes if isinstance(n.step.op, ops.Cast) and n.args[0] in inputs
    ]


def advised(message: str, casts: Casts, config: Config) -> str:
    """If one of the Casts wrote `message`, one with advice that changes no other value than the one it refused."""
    for step, reader in casts:
        if isinstance(step.op, ops.Cast) and (value := step.op.value_refused_in(message, step.subject)) is not None:
            start = f'{subject(reader or step.stage, step.inputs)} holds "{value}", which is not '
            advice = _advice(value, step.inputs[0], to_ddl(step.op.target), bool(reader), config)
            return f"{start}{'a number' if reader else f'a valid {step.op.to}'}. {advice}" if advice else message
    return message


def _advice(value: str, column: str, ddl: str, is_added: bool, config: Config) -> str | None:
    def first_stage(text: str) -> str:
        refit = "fit the model again with" + ("" if is_added else " the column as string in input.schema, and")
        name, expr = (json.dumps(each, ensure_ascii=False) for each in (column, f"cast({text} as {ddl})"))
        stage = f"{{op: expression, input_col: {name}, output_col: {name}, expr: {expr}}}"
        return f"{refit if config.load_model else 'add'} this first stage: {stage}"

    number, without_marks = as_plain_number(value)
    if number and without_marks != "_":
        return f"If that means {number}, {first_stage(without_marks)}"
    if not (is_added or config.load_model):
        return None  # The config has this Cast, so its own advice can be followed.
    if number and "int" in ddl:
        return "Fit the model again, with the column as double in input.schema and no cast to an integer."
    can_be_null = config.input.format == "csv" and "nullvalue" not in config.input.options
    option = f'set input.options.nullValue to "{value}", or ' if can_be_null else ""
    return f"If that marks a missing value, {option}{first_stage(f'nullif(_, {quoted(value)})')}"
