"""A Pipeline that plans its sparkops stages together."""

import copy
from collections.abc import Sequence
from typing import Any, Self, cast

from pyspark.ml import Estimator, Pipeline, PipelineModel, Transformer
from pyspark.sql import DataFrame, SparkSession

from sparkops.engine import dataframe
from sparkops.engine.schemas import is_case_sensitive, schema_of
from sparkops.ml.extras import Extras
from sparkops.ml.fitting import fit_together
from sparkops.ml.persistence import Saved
from sparkops.ml.pipeline_updates import updated_pipeline
from sparkops.ml.recorded import plan_for_names
from sparkops.ml.reports import Summary, explanation, summarize
from sparkops.ml.stage import Stage
from sparkops.ml.walk import INPUT_PARAMS, Run, all_runs_of, columns_named, runs_of
from sparkops.plan.binding import Plan, not_written
from sparkops.plan.model_file import field_from_json, field_to_json
from sparkops.plan.names import feature_names
from sparkops.plan.schema import Field, Schema
from sparkops.stats.findings import Findings

_MOST_NAMED_STAGES = 10


def _stage_params(stages: Sequence[Any]) -> dict[str, Any]:
    """What Spark ML's own pipeline reader looks for."""
    return {"stageUids": [stage.uid for stage in stages], "language": "Python"}


def _described(pipeline: object, stages: Sequence[Any]) -> str:
    more = f", ... {len(stages)} in all" if len(stages) > _MOST_NAMED_STAGES else ""
    names = ", ".join(type(stage).__name__ for stage in stages[:_MOST_NAMED_STAGES])
    return f"{type(pipeline).__name__}(stages=[{names}{more}])"


def _stock_inputs(model: PipelineModel, dataset: DataFrame) -> list[Field]:
    names = [name for run in all_runs_of(model) for name in columns_named(run.stages[0], INPUT_PARAMS)]
    keys = {each.lower() for name in names for each in (name.strip("`"), name.partition(".")[0])}
    return [field for field in schema_of(dataset.schema).fields if field.name.lower() in keys] if keys else []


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
    _stock_inputs: Sequence[Field] = ()
    """Those of the training frame that Spark ML's own stages read, since they record no types."""
    _scans: int | None = None
    _training_frame: DataFrame | None = None
    _findings: Findings | None = None
    """About that frame."""

    def __init__(self, stages: Sequence[Transformer] = ()) -> None:
        super().__init__(list(stages))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        for run in self._runs():
            dataset = run.transform(dataset)
        return dataset

    def transformTraining(self, dataset: DataFrame) -> DataFrame:
        """As `transform`, but it refuses a frame that lacks the label of a TargetEncode."""
        for run in self._runs():
            dataset = run.transform_training(dataset)
        return dataset

    def update(self, dataset: DataFrame) -> Self:
        """A new model that has learnt from these rows too. No id changes its meaning.

        It scans only these rows, once for each level of dependency. It refuses to change the input of a model of
        Spark ML's own.
        """
        return updated_pipeline(self, dataset)

    def copy(self, extra: Any = None) -> Self:
        that = Transformer.copy(self, extra)
        that.stages = [stage.copy(extra) for stage in self.stages]
        that._training_frame, that._findings = self._training_frame, self._findings
        return that

    def __getstate__(self) -> dict[str, Any]:
        """A DataFrame belongs to its session, and cannot be pickled."""
        return vars(self) | {"_training_frame": None, "_findings": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        that = object.__new__(type(self))
        vars(that).update(copy.deepcopy(self.__getstate__(), memo))
        that._training_frame, that._findings = self._training_frame, self._findings
        return that

    def _runs(self) -> list[Run]:
        return list(runs_of(self.stages, self._trained_on))

    def _bound(self, frame: DataFrame) -> list[tuple[Any, DataFrame]]:
        """A plan for each run, or the stage that is not ours, with the frame that it is given."""
        bound, runs = [], self._runs()
        for run in runs:
            bound.append((part := run.bind(frame) if run.is_ours else run.stages[0], frame))
            if run is not runs[-1]:
                frame = dataframe.transform(frame, part) if run.is_ours else run.transform(frame)
        return bound

    def __repr__(self) -> str:
        return _described(self, self.stages)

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
            sensitive = session is not None and is_case_sensitive(session)
            parts = [
                Plan(Schema(run.recorded), run.steps, case_sensitive=sensitive) if run.is_ours else run.stages[0]
                for run in self._runs()
            ]
        print(explanation(parts, self._scans, dataframe.backends_of(session)))

    def summary(self, dataset: DataFrame | None = None) -> Summary:
        """Null rates, bucket occupancy and vocabulary coverage, of `dataset` or of the training data.

        It takes one scan, or none where the fit has counted all that it needs.
        """
        frame = self._training_frame if dataset is None else dataset
        if frame is None:
            raise ValueError(
                "A loaded, unpickled or updated model does not hold its training data. Pass a DataFrame to summary."
            )
        plans = [(part, given) for part, given in self._bound(frame) if isinstance(part, Plan)]
        known = [self._findings if dataset is None and given is frame else None for _, given in plans]
        return Summary([row for (p, given), own in zip(plans, known, strict=True) for row in summarize(given, p, own)])

    def _saved_params(self) -> dict[str, Any]:
        return _stage_params(self.stages)

    def _saved_stages(self) -> list[Any]:
        return self.stages

    def _saved_state(self) -> dict[str, Any]:
        state = {"inputs": [[field_to_json(field) for field in run] for run in self._trained_on], "scans": self._scans}
        return state | ({"stock_inputs": list(map(field_to_json, self._stock_inputs))} if self._stock_inputs else {})

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        model = cls(stages)
        model._trained_on = [[field_from_json(field) for field in run] for run in state["inputs"]]
        model._stock_inputs = list(map(field_from_json, state.get("stock_inputs", ())))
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
        return self._fit_with(dataset, Extras())

    def _fit_with(self, dataset: DataFrame, extras: Extras) -> FeaturePipelineModel:
        for stage in self.getStages():
            if not isinstance(stage, Estimator | Transformer):
                raise TypeError(
                    f"FeaturePipeline: a stage must be an Estimator or a Transformer, not {type(stage).__name__}."
                )
            if isinstance(stage, Stage):
                stage._check_params()
        model, scans, frame, last = FeaturePipelineModel(), 0, dataset, None
        given: dict[int, DataFrame] = {}  # By the position of a run's first stage.
        for run in runs_of(self.getStages(), to_fit=True):
            given[len(model.stages)] = frame = last.transform_training(frame) if last else frame
            if run.is_ours:
                fitted, own_scans = fit_together(frame, run.stages, extras if frame is dataset else Extras(()))
                scans += own_scans
            else:
                (other,) = run.stages
                other = other.fit(frame) if isinstance(other, Estimator) else other
                fitted = [cast(Any, other._settled_on(frame) if isinstance(other, Stage) else other)]
            last = Run(fitted, run.is_ours)
            model.stages += fitted
        # A subclass that fits by itself may give a model that joins the runs around it.
        trained_on, start = [], 0
        for run in model._runs():
            if run.is_ours:
                trained_on.append(run.bind(given[start]).input_fields())
            start += len(run.stages)
        model._trained_on, model._scans, model._training_frame = trained_on, scans, dataset
        model._findings, model._stock_inputs = extras.findings, _stock_inputs(model, dataset)
        return model

    def _saved_params(self) -> dict[str, Any]:
        return _stage_params(self.getStages())

    def _saved_stages(self) -> list[Any]:
        return self.getStages()

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        return cls(stages=stages)
