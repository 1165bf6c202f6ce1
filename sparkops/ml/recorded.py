"""A model as one plan, without a DataFrame: its stages' steps, on the input types that they recorded in fitting."""

import contextlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pyspark.errors import PySparkRuntimeError
from pyspark.ml import Estimator, PipelineModel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparkops.engine import sql_text as sql
from sparkops.engine.schemas import is_case_sensitive
from sparkops.ml.base import RowWise, Supplying
from sparkops.ml.input_types import Key, input_types, recorded_fields
from sparkops.ml.stock.runs import EXPORTED, StockRun, runs_to_export
from sparkops.ml.walk import FEATURE_OUTPUT_PARAMS, Run, all_runs_of, columns_named
from sparkops.ops.errors import RefusedColumnError, listing
from sparkops.plan.absent import optional_columns
from sparkops.plan.binding import Plan, not_written
from sparkops.plan.schema import Field, Schema, joined_fields
from sparkops.plan.steps import SCRATCH, Step

_NOT_EXPORTED = ("leafCol", "varianceCol")
_OUTPUT_PARAMS = (*FEATURE_OUTPUT_PARAMS, "predictionCol", "rawPredictionCol", "probabilityCol", *_NOT_EXPORTED)
_PASS_SCHEMA = "Pass schema=df.schema."
_KEPT = "__sparkops_kept"
_EXPORT_EARLIER = "Export the stages before it, as FeaturePipelineModel(model.stages[:n])."


def _refusal(stage: Any) -> ValueError:
    if isinstance(stage, Estimator):
        why = "is not fitted. Export the model that its `fit` returns."
    elif isinstance(stage, (PipelineModel, RowWise, *EXPORTED)):
        why = f"overrides how it transforms, and that code cannot run without Spark. {_EXPORT_EARLIER}"
    else:
        known = ", ".join(kind.__name__.removesuffix("Model") for kind in EXPORTED)
        why = f"cannot run without Spark. Only sparkops' row-wise stages can, and Spark's {known}. {_EXPORT_EARLIER}"
    return ValueError(f"export: {type(stage).__name__} {why}")


def _columns_added(stage: Any) -> list[str]:
    """By one of Spark ML's own stages that says so. It changes no other column."""
    return [] if isinstance(stage, Estimator) else columns_named(stage, _OUTPUT_PARAMS)


def _stock_steps(run: Run, wanted: Collection[str], key: Key) -> list[Step]:
    """Of a stage that is not ours, which must give the columns with the `wanted` keys."""
    if not isinstance(run, StockRun):
        raise _refusal(run.stages[0])
    for param in _NOT_EXPORTED:
        for name in (name for name in columns_named(run.stages[0], [param]) if key(name) in wanted):
            raise ValueError(
                f'export: {type(run.stages[0]).__name__} cannot give its {param} "{name}" without Spark. '
                f'Set {param} to "", or pass outputs without that column.'
            )
    return run.steps


def _needed_steps(runs: Sequence[Run], outputs: Sequence[str], key: Key, *, is_strict: bool) -> list[Step]:
    needed, steps = set(map(key, outputs)), list[Step]()
    for run in reversed(runs):
        own = run.steps if run.is_ours else []
        if _supplies(run):
            needed -= set(map(key, run.stages[0]._output_names()))
        elif is_strict and not run.is_ours:
            added = set(map(key, _columns_added(run.stages[0])))
            wanted = added & needed - optional_columns(steps[::-1], key)
            own = _stock_steps(run, wanted, key) if wanted or not added else []
            needed -= added - wanted  # A TargetEncode's label that such a stage makes is an input of the export.
        for step in reversed(own):
            if key(step.output) in needed:
                needed = needed - {key(step.output)} | set(map(key, step.inputs))
                steps.append(step)
    return steps[::-1]


def _steps_to_score(runs: Sequence[Run], key: Key) -> list[Step]:
    """All but those that only make a predictor's label or weight, whose inputs a row to score does not have."""
    if foreign := [run for run in runs if not (run.is_ours or isinstance(run, StockRun) or _supplies(run))]:
        raise _refusal(foreign[0].stages[0])
    if not any(isinstance(run, StockRun) for run in runs):
        return [step for run in runs for step in run.steps]
    outputs, read, for_training = list[str](), set[str](), set[str]()
    for run in reversed(runs):
        for step in reversed(run.steps):
            if key(step.output) in for_training and key(step.output) not in read:
                for_training.update(map(key, step.inputs))
            else:
                outputs.append(step.output)
                read.update(map(key, step.inputs))
        outputs += filter(None, columns_named(run.stages[0], _NOT_EXPORTED))
        for_training.update(map(key, columns_named(run.stages[0], ("labelCol", "weightCol"))))
    return _needed_steps(runs, [name for name in outputs if name != SCRATCH], key, is_strict=True)


def _is_case_sensitive() -> bool:
    with contextlib.suppress(PySparkRuntimeError):  # Stages can be built and exported with no session.
        return is_case_sensitive(SparkSession.active())
    return False


def _check_written(steps: Iterable[Step], outputs: Sequence[str], key: Key, caller: str) -> None:
    written = [step.output for step in steps if step.output != SCRATCH]
    for name in outputs:
        if key(name) not in map(key, written):
            raise not_written(name, written, caller)


def _our_steps(runs: Sequence[Run]) -> list[Step]:
    return [step for run in runs if run.is_ours for step in run.steps]


def _supplies(run: Run) -> bool:
    return isinstance(run.stages[0], Supplying)


def supplied_columns(model: Any) -> list[str]:
    return [name for run in filter(_supplies, runs_to_export(model)) for name in run.stages[0]._output_names()]


def with_supplied(model: Any, frame: DataFrame) -> DataFrame:
    """The frame as it is, with the columns that an export takes as inputs though the model makes them."""
    if not (names := [name for name in supplied_columns(model) if name not in frame.columns]):
        return frame
    made, kept = frame.select("*", F.struct("*").alias(_KEPT)), dict[str, str]()
    for run in runs_to_export(model):
        if len(kept) < len(names):
            made = run.transform_training(made)
            for name in (name for name in names if name in made.columns and name not in kept):
                kept[name] = f"{_KEPT}_{len(kept)}"  # A later stage may replace it.
                made = made.withColumn(kept[name], F.col(sql.name(name)))
    return made.select(f"{_KEPT}.*", *(F.col(own).alias(name) for name, own in kept.items()))


def plan_to_export(
    model: Any, schema: Schema | None, outputs: Sequence[str] | None, rows: Schema | None = None
) -> Plan:
    """Without a `schema`, the columns whose types no stage recorded have those of some training `rows`."""
    runs, sensitive = runs_to_export(model), _is_case_sensitive()
    key: Key = str if sensitive else str.lower
    if outputs is None:
        steps = _steps_to_score(runs, key)
    else:
        steps = _needed_steps(runs, outputs, key, is_strict=True)
        if not set(map(key, outputs)) <= {key(step.output) for step in steps}:
            converted = (step for run in runs if isinstance(run, StockRun) for step in run.steps)
            _check_written([*_our_steps(runs), *converted], outputs, key, "export")
    recorded, assumed = Schema(recorded_fields(runs, steps, key)), list[Field]()
    if schema is None:
        schema, assumed = input_types(runs, steps, key, "export", _PASS_SCHEMA, rows.fields if rows else ())
    else:  # It may be the schema of rows to score, which lack the optional columns.
        lacking = [name for name in optional_columns(steps, key) if not schema.search(name)]
        lacking += supplied_columns(model)
        parents = {name for each in lacking for name in (each, each.partition(".")[0])}
        schema = Schema(joined_fields(schema.fields, (f for f in recorded.fields if key(f.name) in parents)))
    try:
        plan = Plan(schema, steps, case_sensitive=sensitive, recorded=recorded, needs_all=True)
    except RefusedColumnError as error:
        if not assumed:
            raise
        types = listing(f"{field.name} {field.ddl}" for field in assumed)
        raise ValueError(f"{error} No stage recorded the types, so export assumed {types}. {_PASS_SCHEMA}") from None
    plan.refuse_field_outputs()
    return plan if outputs is None else plan.only_outputs(outputs, "export")


def plan_for_names(model: Any, column: str) -> Plan:
    """What other stages than ours make is an input here."""
    runs, sensitive = list(all_runs_of(model)), _is_case_sensitive()
    key: Key = str if sensitive else str.lower
    _check_written(_our_steps(runs), [column], key, "featureNames")
    steps = _needed_steps(runs, [column], key, is_strict=False)
    return Plan(input_types(runs, steps, key, "featureNames", "Pass a DataFrame.")[0], steps, case_sensitive=sensitive)
