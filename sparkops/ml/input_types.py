"""The types of a model's inputs, without a DataFrame: those that fitting recorded, or that stock stages imply."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from sparkops.ml.walk import Run
from sparkops.ops.base import FromSparkML
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import Spec
from sparkops.plan.schema import Field, Path, Schema, fields_of, joined_fields
from sparkops.plan.steps import Step

Key = Callable[[str], str]
"""Names with one key are one column."""


def recorded_fields(runs: Sequence[Run], steps: Sequence[Step], key: Key) -> list[Field]:
    """The columns that the stages read in fitting, and that none before them, nor any of the `steps`, made."""
    fields, written = list[Field](), _new_columns(steps, key)
    for run in runs:
        fields += (field for field in run.recorded if key(field.name) not in written)
        for stage, own in run.steps_by_stage:
            fields += (field for field in stage._trained_on if key(field.name) not in written)
            written.update(key(step.output) for step in own)
    return joined_fields((), fields)


def _new_columns(steps: Sequence[Step], key: Key) -> set[str]:
    first_writers = {key(step.output): step for step in reversed(steps)}
    return {name for name, step in first_writers.items() if name not in map(key, step.inputs)}


def input_types(
    runs: Sequence[Run], steps: Sequence[Step], key: Key, caller: str, way_out: str, others: Sequence[Field] = ()
) -> tuple[Schema, list[Field]]:
    """The types of what `steps` read, as the model was given it, and those among them that are only assumed."""
    fields = recorded_fields(runs, steps, key)
    taken = _new_columns(steps, key) | {key(field.name) for field in fields}
    schema, written = Schema([*fields, *(each for each in others if key(each.name) not in taken)]), set()
    readers = dict[str, list[tuple[str, Step]]]()
    for step in steps:
        for name in step.inputs:
            if name.lower() not in written and not schema.search(name):
                readers.setdefault(key(name), []).append((name, step))
        written.add(step.output.lower())
    assumed = fields_of([_assumed(own, caller, way_out) for own in readers.values()])
    return Schema(joined_fields(schema.fields, assumed) if assumed else schema.fields), assumed


def _assumed(readers: Sequence[tuple[str, Step]], caller: str, way_out: str) -> tuple[Path, Spec]:
    """A column that no stage recorded is read as the stock stages that read it would convert it."""
    specs = set[Spec]()
    for name, step in readers:
        problem = f'{caller}: {step.stage} reads "{name}", whose type no stage recorded'
        try:
            specs.add(step.op.assumed_input() if isinstance(step.op, FromSparkML) else Spec(pa.null()))
        except ColumnError as error:
            raise ValueError(f"{problem}. It {error} {way_out}") from None
        if len(specs) > 1 or Spec(pa.null()) in specs:
            raise ValueError(f"{problem}. {way_out}")
    return tuple(readers[0][0].split(".")), specs.pop()
