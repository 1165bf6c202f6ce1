"""A Pipeline that plans its sparkops stages together."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

from pyspark.ml import Estimator, Pipeline, PipelineModel, Transformer
from pyspark.sql import DataFrame, SparkSession

from sparkops.engine import dataframe
from sparkops.engine.schemas import is_case_sensitive
from sparkops.ml.fitting import Fitting, fit_together, transform_training
from sparkops.ml.persistence import Saved
from sparkops.ml.recorded import plan_for_names
from sparkops.ml.reports import Summary, explanation, summarize
from sparkops.ml.stage import RowWise, Stage, overrides
from sparkops.plan.binding import Plan, not_written
from sparkops.plan.model_file import field_from_json, field_to_json
from sparkops.plan.names import feature_names
from sparkops.plan.schema import Field, Schema
from sparkops.plan.steps import Step

_MOST_NAMED_STAGES = 10


def _is_planned(stage: Any) -> bool:
    if isinstance(stage, RowWise):
        return not overrides(stage, "transform", "_transform")
    return isinstance(stage, Fitting) and not overrides(stage, "fit", "_fit", "_model_class")


def _apply_to_training(run: Any, frame: DataFrame) -> DataFrame:
    if isinstance(run, list):
        return transform_training(run, frame)
    return getattr(run, "transformTraining", run.transform)(frame)


def _stage_params(stages: Sequence[Any]) -> dict[str, Any]:
    """What Spark ML's own pipeline reader looks for."""
    return {"stageUids": [stage.uid for stage in stages], "language": "Python"}


def _described(pipeline: object, stages: Sequence[Any]) -> str:
    more = f", ... {len(stages)} in all" if len(stages) > _MOST_NAMED_STAGES else ""
    names = ", ".join(type(stage).__name__ for stage in stages[:_MOST_NAMED_STAGES])
    return f"{type(pipeline).__name__}(stages=[{names}{more}])"


def _runs(stages: Sequence[Any]) -> list[Any]:
    """The stages, with each run of row-wise sparkops stages and their estimators as one list."""
    grouped = itertools.groupby(stages, _is_planned)
    return [run for ours, group in grouped for run in ([list(group)] if ours else group)]


def _steps(run: Sequence[RowWise]) -> list[Step]:
    return [step for stage in run for step in stage._steps()]


def _bind(run: Any, frame: DataFrame, recorded: Sequence[Field]) -> Any:
    """A plan, or the stage that is not ours."""
    return dataframe.bind(frame, _steps(run), recorded=recorded) if isinstance(run, list) else run


def _apply(part: Any, frame: DataFrame) -> DataFrame:
    return dataframe.transform(frame, part) if isinstance(part, Plan) else part.transform(frame)


class FeaturePipelineModel(Saved, PipelineModel):
    """A fitted FeaturePipeline. Each run of row-wise stages makes at most one round trip to Python.

    Args:
        stages: Transformers and fitted models, in order. Spark ML's own may stand among them.

    >>> from sparkops.ml import Bucketize, OneHot
    >>> stages = [Bucketize(inputCol="id", outputCol="size", boundaries=[5]), OneHot(inputCol="size", outputCol="hot")]
    >>> FeaturePipeline(stages=stages).fit(spark.range(9)).featureNames("hot")
    ['size=0', 'size=1']
    """

    _trained_on: Sequence[Sequence[Field]] = ()
    """The columns that each run of sparkops stages read in fitting."""
    _scans: int | None = None
    _training_frame: DataFrame | None = None

    def __init__(self, stages: Sequence[Transformer] = ()) -> None:
        super().__init__(list(stages))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        for run, recorded in self._recorded_runs():
            dataset = _apply(_bind(run, dataset, recorded), dataset)
        return dataset

    def transformTraining(self, dataset: DataFrame) -> DataFrame:
        """As `transform`, but it refuses a frame that lacks the label of a TargetEncode."""
        for run in _runs(self.stages):
            dataset = _apply_to_training(run, dataset)
        return dataset

    def copy(self, extra: Any = None) -> Self:
        that = Transformer.copy(self, extra)
        that.stages = [stage.copy(extra) for stage in self.stages]
        that._training_frame = self._training_frame
        return that

    def __getstate__(self) -> dict[str, Any]:
        """A DataFrame belongs to its session, and cannot be pickled."""
        return vars(self) | {"_training_frame": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        that = object.__new__(type(self))
        vars(that).update(copy.deepcopy(self.__getstate__(), memo), _training_frame=self._training_frame)
        return that

    def _bound(self, frame: DataFrame) -> list[tuple[Any, DataFrame]]:
        """A plan for each run, or the stage that is not ours, with the frame that it is given."""
        bound, runs = [], self._recorded_runs()
        for run, recorded in runs:
            bound.append((part := _bind(run, frame, recorded), frame))
            frame = frame if len(bound) == len(runs) else _apply(part, frame)
        return bound

    def __repr__(self) -> str:
        return _described(self, self.stages)

    def _recorded_runs(self) -> list[tuple[Any, Sequence[Field]]]:
        """Each run, with the columns that it read in fitting."""
        recorded = iter(self._trained_on)
        return [(run, next(recorded, ()) if isinstance(run, list) else ()) for run in _runs(self.stages)]

    def _with_recorded_inputs(self) -> Iterator[tuple[Sequence[Field], Any]]:
        """Each stage, and for the first of a run, the columns that the run read in fitting."""
        for run, fields in self._recorded_runs():
            for at, stage in enumerate(run if isinstance(run, list) else [run]):
                yield () if at else fields, stage

    def featureNames(self, column: str, dataset: DataFrame | None = None) -> list[str]:
        """A unique name for each position of a Vector or a padded array that one of its sparkops stages makes.

        It runs no job. `dataset` gives the input types, where no stage recorded them in fitting.
        """
        if dataset is None:
            return feature_names(plan_for_names(self, column), column)
        plans = [part for part, _ in self._bound(dataset) if isinstance(part, Plan)]
        writing = [plan for plan in plans if plan.key(column) in map(plan.key, plan.outputs)]
        if not writing:
            raise not_written(column, [name for plan in plans for name in plan.outputs], "featureNames")
        return feature_names(writing[-1], column)

    def explain(self, dataset: DataFrame | None = None) -> None:
        """Print the stages, their engines, the scans that fitting took and the round trips to Python.

        It runs no job. Types are those of `dataset`, or of the training data.
        """
        dataset = self._training_frame if dataset is None else dataset
        session = SparkSession.getActiveSession() if dataset is None else dataset.sparkSession
        if dataset is not None:
            parts = [part for part, _ in self._bound(dataset)]
        elif self._scans is None:
            raise ValueError("This model was not made by `fit`, so it does not know its input types. Pass a DataFrame.")
        else:
            schemas, sensitive = map(Schema, self._trained_on), session is not None and is_case_sensitive(session)
            parts = [
                Plan(next(schemas), _steps(run), case_sensitive=sensitive) if isinstance(run, list) else run
                for run in _runs(self.stages)
            ]
        print(explanation(parts, self._scans, dataframe.backends_of(session)))

    def summary(self, dataset: DataFrame | None = None) -> Summary:
        """Null rates, bucket occupancy and vocabulary coverage, from a scan of `dataset` or of the training data."""
        frame = self._training_frame if dataset is None else dataset
        if frame is None:
            raise ValueError(
                "A loaded or unpickled model does not hold its training data. Pass a DataFrame to summary."
            )
        return Summary(
            [row for part, given in self._bound(frame) if isinstance(part, Plan) for row in summarize(given, part)]
        )

    def _saved_params(self) -> dict[str, Any]:
        return _stage_params(self.stages)

    def _saved_stages(self) -> list[Any]:
        return self.stages

    def _saved_state(self) -> dict[str, Any]:
        return {"inputs": [[field_to_json(field) for field in run] for run in self._trained_on], "scans": self._scans}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        model = cls(stages)
        model._trained_on = [[field_from_json(field) for field in run] for run in state["inputs"]]
        model._scans = state["scans"]
        return model


class FeaturePipeline(Saved, Pipeline):
    """A Pipeline whose scans grow with the depth of dependency between its estimators, never with the columns.

    Args:
        stages: Estimators and transformers, in order. Spark ML's own may stand among them.

    >>> from sparkops.ml import Discretize, Scale
    >>> stages = [Discretize(inputCol="id", outputCol="bucket", numBuckets=2), Scale(inputCol="id", outputCol="z")]
    >>> FeaturePipeline(stages=stages).fit(spark.range(3)).transform(spark.range(1)).first()
    Row(id=0, bucket=0, z=-1.0)
    """

    def __init__(self, *, stages: Sequence[Any] | None = None) -> None:
        super().__init__(stages=list(stages or ()))

    def __repr__(self) -> str:
        return _described(self, self.getStages())

    def _fit(self, dataset: DataFrame) -> FeaturePipelineModel:
        for stage in self.getStages():
            if not isinstance(stage, Estimator | Transformer):
                raise TypeError(
                    f"FeaturePipeline: a stage must be an Estimator or a Transformer, not {type(stage).__name__}."
                )
            if isinstance(stage, Stage):
                stage._check()
        model = FeaturePipelineModel()
        scans, frame, pending = 0, dataset, None
        given: dict[int, DataFrame] = {}
        for run in _runs(self.getStages()):
            frame = frame if pending is None else _apply_to_training(pending, frame)
            given[len(model.stages)] = frame
            if isinstance(run, list):
                pending, own_scans = fit_together(frame, run)
                model.stages += pending
                scans += own_scans
            else:
                pending = run.fit(frame) if isinstance(run, Estimator) else run
                model.stages.append(pending)
        # A subclass that fits by itself may give a model that joins the runs around it.
        trained_on, start = [], 0
        for run in _runs(model.stages):
            if isinstance(run, list):
                trained_on.append(dataframe.bind(given[start], _steps(run)).input_fields())
            start += len(run) if isinstance(run, list) else 1
        model._trained_on, model._scans, model._training_frame = trained_on, scans, dataset
        return model

    def _saved_params(self) -> dict[str, Any]:
        return _stage_params(self.getStages())

    def _saved_stages(self) -> list[Any]:
        return self.getStages()

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        return cls(stages=stages)
