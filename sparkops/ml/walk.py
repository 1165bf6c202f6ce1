"""The one walk over a pipeline's stages. It joins neighbouring stages of ours into runs, which are planned together."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pyspark.ml import PipelineModel
from pyspark.sql import DataFrame

from sparkops.engine import dataframe
from sparkops.ml.base import RowWise, Settling
from sparkops.ml.fitting import Fitting, transform_training
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Field
from sparkops.plan.steps import Step

INPUT_PARAMS = ("inputCol", "inputCols", "featuresCol")
FEATURE_OUTPUT_PARAMS = ("outputCol", "outputCols")
_FITS = ("fit", "_fit", "_model_class")


@dataclass
class Run:
    stages: list[Any]
    """Row-wise stages of ours, or one other stage."""
    is_ours: bool = True
    recorded: Sequence[Field] = ()
    """The columns that it read when its pipeline was fitted."""

    @cached_property
    def steps_by_stage(self) -> list[tuple[RowWise, list[Step]]]:
        return [(stage, stage._steps()) for stage in self.stages if self.is_ours]

    @property
    def steps(self) -> list[Step]:
        return [step for _, own in self.steps_by_stage for step in own]

    def bind(self, frame: DataFrame) -> Plan:
        return dataframe.bind(frame, self.steps, recorded=self.recorded)

    def transform(self, frame: DataFrame) -> DataFrame:
        return dataframe.transform(frame, self.bind(frame)) if self.is_ours else self.stages[0].transform(frame)

    def transform_training(self, frame: DataFrame) -> DataFrame:
        if self.is_ours:
            return transform_training(self.stages, frame)
        return getattr(self.stages[0], "transformTraining", self.stages[0].transform)(frame)


def _overrides(stage: object, *methods: str) -> bool:
    """Whether a user's subclass has replaced one of the methods, so that only calling it gives its result."""
    owners = (next((kind for kind in type(stage).__mro__ if method in vars(kind)), Run) for method in methods)
    return not all(owner.__module__.startswith(("sparkops.", "pyspark.")) for owner in owners)


def runs_of(stages: Sequence[Any], recorded: Iterable[Sequence[Field]] = (), *, to_fit: bool = False) -> Iterator[Run]:
    """`recorded` has an entry for each run of ours. With `to_fit`, our estimators join the runs too."""

    def is_ours(stage: Any) -> bool:
        if isinstance(stage, RowWise):
            return not _overrides(stage, "transform", "_transform")
        return to_fit and isinstance(stage, Fitting | Settling) and not _overrides(stage, *_FITS)

    recorded = iter(recorded)
    for ours, group in itertools.groupby(stages, is_ours):
        alike = list(group)
        yield from [Run(alike, True, next(recorded, ()))] if ours else (Run([each], False) for each in alike)


def columns_named(stage: Any, params: Sequence[str]) -> list[str]:
    """Spark ML's own stages say which columns they read and write. Of any other, nothing is known."""
    if not type(stage).__module__.startswith("pyspark."):
        return []
    given = [stage.getOrDefault(name) for name in params if stage.hasParam(name) and stage.isDefined(name)]
    return [name for each in given for name in ([each] if isinstance(each, str) else each)]


def is_plain_pipeline(model: Any) -> bool:
    return isinstance(model, PipelineModel) and not _overrides(model, "transform", "_transform")


def all_runs_of(model: Any) -> Iterator[Run]:
    """Of a stage or a fitted pipeline, with those of the pipelines inside it."""
    if not is_plain_pipeline(model):
        yield from runs_of([model])
        return
    for run in runs_of(model.stages, getattr(model, "_trained_on", ())):
        for own in [run] if run.is_ours else all_runs_of(run.stages[0]):
            yield own if own.is_ours or own.recorded else replace(own, recorded=getattr(model, "_stock_inputs", ()))
