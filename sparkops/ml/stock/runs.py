"""A model's runs, in which each stock stage that can be exported has steps too."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyspark.ml.tuning import CrossValidatorModel, TrainValidationSplitModel

from sparkops.ml.stock.features import FEATURES
from sparkops.ml.stock.predictors import PREDICTORS
from sparkops.ml.walk import FEATURE_OUTPUT_PARAMS, Run, all_runs_of, columns_named
from sparkops.ops import Op
from sparkops.plan.steps import Step

EXPORTED = (*FEATURES, *PREDICTORS)


@dataclass
class StockRun(Run):
    """Its stage is read only when its steps are asked for, since that can take a Spark job."""

    before: "StockRun | None" = None

    @cached_property
    def steps(self) -> list[Step]:
        (stage,) = self.stages
        kind = type(stage)
        try:
            return PREDICTORS[kind](stage) if kind in PREDICTORS else FEATURES[kind](stage, self._maker)
        except KeyError as error:  # How a Param with no value and no default is reported.
            raise ValueError(f"export: {kind.__name__} lacks a Param ({error.args[0]}). Set it.") from None
        except ValueError as error:
            raise ValueError(f"export: {kind.__name__}: {error}") from None

    def _maker(self, column: str) -> Op | None:
        run = self.before
        while run and column not in columns_named(run.stages[0], FEATURE_OUTPUT_PARAMS):
            run = run.before
        return next((step.op for step in reversed(run.steps) if step.output == column), None) if run else None


def _opened(model: Any) -> list[Run]:
    runs = list[Run]()
    for run in all_runs_of(model):
        is_tuned = type(run.stages[0]) in (CrossValidatorModel, TrainValidationSplitModel)
        runs += _opened(run.stages[0].bestModel) if is_tuned else [run]
    return runs


def runs_to_export(model: Any) -> list[Run]:
    """A tuned model stands for its best one."""
    runs, last = _opened(model), None
    for at, run in enumerate(runs):
        if type(run.stages[0]) in EXPORTED:
            runs[at] = last = StockRun(run.stages, False, run.recorded, last)
    return runs
