"""Updating a fitted pipeline, whose stages may be Spark ML's own."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pyspark.ml import Model, PipelineModel
from pyspark.sql import DataFrame

from sparkops.ml.fitting import Fitted, updated_stages
from sparkops.ml.walk import (
    FEATURE_OUTPUT_PARAMS,
    INPUT_PARAMS,
    Run,
    all_runs_of,
    columns_named,
    is_plain_pipeline,
    runs_of,
)


def _named(stage: Any, params: Sequence[str]) -> set[str]:
    return {name.lower() for name in columns_named(stage, params)}


def _learns(run: Run) -> bool:
    return any(step.update for step in run.steps) if run.is_ours else isinstance(run.stages[0], Fitted)


@dataclass
class _Walk:
    frame: DataFrame
    runs_left: list[bool]
    """For each run that is still to come, whether it learns, or must follow one that does."""
    changed: dict[str, str] = field(default_factory=dict)
    """For each column whose values the update changes, in lower case, the one that the change began in."""
    untraced: str | None = None
    """The same for a change that has gone through a stage which does not say what it writes."""

    def through(self, model: PipelineModel) -> list[Any]:
        stages: list[Any] = []
        for run in runs_of(model.stages, getattr(model, "_trained_on", ())):
            if not run.is_ours and is_plain_pipeline(inner := run.stages[0]):
                stages.append(with_stages(inner, self.through(inner)))
                continue
            del self.runs_left[0]
            run = Run(self._ours(run) if run.is_ours else [self._other(run.stages[0])], run.is_ours, run.recorded)
            self.frame = run.transform_training(self.frame) if any(self.runs_left) else self.frame
            stages += run.stages
        return stages

    def _cause(self, inputs: set[str]) -> str | None:
        causes = (self.changed[name] for name in sorted(inputs or self.changed) if name in self.changed)
        return next(causes, self.untraced)

    def _ours(self, run: Run) -> list[Any]:
        if not _learns(run) and not any(self.runs_left):
            stages, learning = [stage.copy() for stage in run.stages], set[int]()
        else:
            stages, learning = updated_stages(run.stages, self.frame, run.recorded)
        for at, step in enumerate(run.steps):
            if cause := step.output if at in learning else self._cause({name.lower() for name in step.inputs}):
                self.changed[step.output.lower()] = cause
        return stages

    def _other(self, stage: Any) -> Any:
        if isinstance(stage, Fitted):  # A subclass that transforms in its own way.
            self.untraced = stage._output_names()[0]
            return stage.update(self.frame)
        cause, outputs = self._cause(_named(stage, INPUT_PARAMS)), _named(stage, FEATURE_OUTPUT_PARAMS)
        if cause and isinstance(stage, Model):
            raise ValueError(
                f'update: {type(stage).__name__} was fitted on what is made from "{cause}", which these rows would '
                "change. Update the stages before it, as FeaturePipelineModel(model.stages[:n]).update(rows), and "
                "then fit it again."
            )
        if cause:
            self.changed |= dict.fromkeys(outputs, cause)
            self.untraced = self.untraced if outputs else cause
        return stage


def with_stages(model: Any, stages: Sequence[Any]) -> Any:
    """A copy of a fitted pipeline, which holds no training rows."""
    other = copy.copy(model)
    other.stages = list(stages)
    return other


def updated_pipeline(model: PipelineModel, frame: DataFrame) -> Any:
    runs = [run for own in runs_of(model.stages) for run in ([own] if own.is_ours else all_runs_of(own.stages[0]))]
    return with_stages(model, _Walk(frame, list(map(_learns, runs))).through(model))
