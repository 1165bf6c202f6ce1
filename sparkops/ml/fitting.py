"""Estimators, and fitting a run of stages in as few scans as their dependencies allow."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.sql import DataFrame

from sparkops.engine import dataframe
from sparkops.engine.planner import phases_of
from sparkops.fit.base import HasRows, Statistic
from sparkops.fit.collector import Request, collect
from sparkops.ml.stage import PerColumn, RowWise
from sparkops.ops import Op
from sparkops.ops.errors import ColumnError, subject
from sparkops.ops.types import Spec
from sparkops.plan.binding import Plan, Step
from sparkops.plan.model_file import field_from_json, field_to_json
from sparkops.plan.schema import Field


class Fitted(PerColumn, RowWise, Model):
    """A model whose Params hold all that was learnt."""

    _trained_on = tuple[Field, ...]()

    def _ops(self) -> list[Op]:
        raise NotImplementedError

    def _make_steps(self) -> list[Step]:
        return self._steps_of(self._ops())

    def _saved_state(self) -> dict[str, Any]:
        return {"inputs": [field_to_json(field) for field in self._trained_on]}

    @classmethod
    def _restore(cls, params: dict[str, Any], state: dict[str, Any], stages: list[Any]) -> Self:
        model = super()._restore(params, state, stages)
        model._trained_on = tuple(map(field_from_json, state["inputs"]))
        return model


class Fitting(PerColumn, Estimator[Any]):
    """An estimator: it names a statistic for each column, and makes a model from the results."""

    _model_class: ClassVar[type[Fitted]]

    def _stand_in(self, source: Spec) -> Op:
        """An op with the fitted one's types, so that the whole plan is checked before any scan."""
        raise NotImplementedError

    def _statistic(self, source: Spec) -> Statistic[Any] | None:
        """What it needs to know about a column. Raises for a bad Param."""
        raise NotImplementedError

    def _of_input(self, statistic: Statistic[Any], source: Spec) -> Statistic[Any] | None:
        """A statistic of its input that gives what `statistic` would of its output, if it knows one."""
        return None

    def _learn(self, result: Any, source: Spec, column: str) -> dict[str, Any]:
        """This column's entry in each of the model's list Params. May raise `ColumnError`."""
        raise NotImplementedError

    def _neutral(self) -> tuple[dict[str, Any], str]:
        """What `_learn` would give for a column with no values, and that in words."""
        raise NotImplementedError

    def _check(self) -> None:
        with self._named_errors():
            self._statistic(any_column := Spec(pa.float64()))
            self._steps_of([self._stand_in(any_column)] * len(self._columns()))

    def _fit(self, dataset: DataFrame) -> Any:
        return fit_together(dataset, [self]).stages[0]

    def _model(self, results: Sequence[Any], sources: Sequence[Spec], trained_on: Sequence[Field]) -> Fitted:
        learnt = []
        for result, source, (column, _) in zip(results, sources, self._columns(), strict=True):
            if result is None and self._statistic(source):
                entry, outcome = self._neutral()
                warnings.warn(f"{subject(self._label, [column])} has no values to fit on, so {outcome}.", stacklevel=2)
                learnt.append(entry)
                continue
            try:
                learnt.append(self._learn(result, source, column))
            except ColumnError as error:
                raise error.about(self._label, [column]) from None
        model = self._model_class()
        model.setParams(**{key.name: self._get(key.name) for key in self.params if model.hasParam(key.name)})
        model.setParams(**{name: [entry[name] for entry in learnt] for name in learnt[0]})
        model._trained_on = tuple(trained_on)
        return model._resetUid(self.uid)  # As in Spark ML, so that a grid's Params reach the model.


class FittedRun(NamedTuple):
    stages: list[RowWise]
    scans: int


class _Ready(NamedTuple):
    at: int
    estimator: Fitting
    slots: list[int]
    requests: list[Request | None]


def fit_together(frame: DataFrame, given: Sequence[RowWise | Fitting]) -> FittedRun:
    stages, scans = list(given), 0
    for stage in stages:
        stage._check()
    while True:
        plan, ready = _draft(frame, stages)
        if not ready:
            return FittedRun([stage for stage in stages if isinstance(stage, RowWise)], scans)
        requests = {
            (each.at, slot): request
            for each in ready
            for slot, request in zip(each.slots, each.requests, strict=True)
            if request
        }
        any_rows = [Request(slots, HasRows()) for slots, _ in requests.values()][:1]
        collected = collect(frame, plan, [*requests.values(), *any_rows])
        if any_rows and not collected.results[-1]:
            raise ValueError(f"{ready[0].estimator._label}: the DataFrame has no rows to fit on. Check its filters.")
        results = dict(zip(requests, collected.results, strict=False))
        scans += collected.scans
        for at, estimator, slots, _ in ready:
            trained_on = plan.only_for(set(slots) & set(plan.inputs.values())).input_fields()
            sources = [plan.specs[slot] for slot in slots]
            stages[at] = estimator._model([results.get((at, slot)) for slot in slots], sources, trained_on)


def _outputs_of(stages: Sequence[RowWise | Fitting]) -> list[str]:
    made = [output for stage in stages if isinstance(stage, Fitting) for _, output in stage._columns()]
    return made + [step.output for stage in stages if isinstance(stage, RowWise) for step in stage._steps()]


def _draft(frame: DataFrame, stages: Sequence[RowWise | Fitting]) -> tuple[Plan, list[_Ready]]:
    """The plan with stand-ins for what is not fitted, and the estimators that the next scan can fit."""
    plan, ready, unknown = dataframe.bind(frame, later_outputs=_outputs_of(stages)), [], set[int]()
    origins: dict[int, tuple[Fitting, int]] = {}

    def request(estimator: Fitting, slot: int) -> Request | None:
        statistic = estimator._statistic(plan.specs[slot])
        if statistic and slot in origins:
            maker, slot = origins[slot]
            statistic = maker._of_input(statistic, plan.specs[slot])
        return Request([slot], statistic) if statistic and slot not in unknown else None

    for at, stage in enumerate(stages):
        is_ready = False
        if isinstance(stage, Fitting):
            slots = [plan.slot_of(column, stage._label) for column, _ in stage._columns()]
            steps = stage._steps_of([stage._stand_in(plan.specs[slot]) for slot in slots])
            requests = [request(stage, slot) for slot in slots]
            if is_ready := all(own or slot not in unknown for slot, own in zip(slots, requests, strict=True)):
                ready.append(_Ready(at, stage, slots, requests))
        else:
            steps = stage._steps()
        for step in steps:
            plan.add(step)
            node = plan.nodes[-1]
            if isinstance(stage, Fitting) or not unknown.isdisjoint(node.args):
                unknown.add(node.slot)
            if is_ready:
                origins[node.slot] = ready[-1].estimator, node.args[0]
    phases_of(plan, dataframe.backends_of(frame.sparkSession))  # Raises now for an engine that a step lacks.
    return plan, ready
