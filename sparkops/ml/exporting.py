"""From stages to the exported model, and back into Spark."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, cast

from pyspark.ml import Transformer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparkops.drift import comparing, measuring
from sparkops.drift.columns import compared
from sparkops.drift.result import Drift
from sparkops.engine import dataframe
from sparkops.engine.collector import scan_of
from sparkops.engine.schemas import is_case_sensitive, schema_of, tells_apart
from sparkops.ml.base import HasEngine
from sparkops.ml.export_updates import updated_plan
from sparkops.ml.params import Names, Param, accessors
from sparkops.ml.pipeline import FeaturePipelineModel
from sparkops.ml.recorded import plan_to_export, with_supplied
from sparkops.ml.reports import Summary, explanation, summarize
from sparkops.ml.updating import Growth
from sparkops.ops.errors import one_of, shown
from sparkops.plan.binding import Plan
from sparkops.plan.model_file import read_model
from sparkops.plan.model_folder import check_destination, write_model
from sparkops.plan.names import feature_names
from sparkops.plan.schema import differ_only_in_case
from sparkops.plan.steps import ENGINES


def _tells_case_apart(saved: Plan, dataset: DataFrame) -> bool:
    dataframe.require_spark(dataset)
    outputs = [node.step.output for node in saved.nodes]
    sensitive = tells_apart(dataset.sparkSession, [*dataset.columns, *outputs])
    if differ_only_in_case([*(field.name for field in saved.schema.fields), *outputs]):
        if saved.case_sensitive and not is_case_sensitive(dataset.sparkSession):
            raise ValueError(
                "ExportedModel: the model has columns whose names differ only in letter case. "
                "Set spark.sql.caseSensitive to true, as it was at export."
            )
        return saved.case_sensitive
    return sensitive


def bind_saved(saved: Plan, dataset: DataFrame, engine: str = "auto") -> Plan:
    steps, sensitive = [replace(node.step, engine=engine) for node in saved.nodes], _tells_case_apart(saved, dataset)
    return Plan(schema_of(dataset.schema), steps, saved.schema, case_sensitive=sensitive, wanted=saved.wanted)


def update_saved(saved: Plan, dataset: DataFrame, engine: str = "auto") -> tuple[Plan, list[Growth]]:
    return updated_plan(saved, dataset, _tells_case_apart(saved, dataset), engine)


def _bind_to_count(saved: Plan, dataset: DataFrame, engine: str = "auto") -> Plan:
    """It adds no column, so the frame may already have the outputs."""
    without_outputs = copy.copy(saved)
    without_outputs.wanted = ()
    return bind_saved(without_outputs, dataset, engine)


def with_baseline(plan: Plan, dataset: DataFrame, model: Transformer) -> Plan:
    """`plan` is that of `model`."""
    bound = _bind_to_count(plan, dataset)
    was_fitted_on = isinstance(model, FeaturePipelineModel) and dataset is model._training_frame
    findings = cast(FeaturePipelineModel, model)._findings if was_fitted_on else None
    return measuring.with_baseline(plan, bound, scan_of(dataset, bound, "measure the baseline"), findings)


def drift_of(saved: Plan, dataset: DataFrame, engine: str = "auto") -> Drift:
    bound = _bind_to_count(saved, dataset, engine)
    return comparing.compare(saved, bound, scan_of(dataset, bound, "compare them with the baseline"))


class ExportedModel(HasEngine, Transformer):
    """Applies an exported model to a DataFrame, reading each column as the type that training saw.

    Saving this stage stores the path, not the model.

    >>> from sparkops.ml import Bucketize
    >>> export(Bucketize(inputCol="age", outputCol="age_id", boundaries=[18, 65]), "out/ages", schema="age int")
    >>> ExportedModel(path="out/ages").transform(spark.sql("select 39 as age")).first()
    Row(age=39, age_id=1)
    """

    path: Param[str | os.PathLike[str] | None] = Param("the folder that `export` or a job wrote")
    getPath, setPath = accessors(path)
    outputCols: Param[Names | None] = Param("the only outputs to make; all of the model's when unset")
    getOutputCols, setOutputCols = accessors(outputCols)
    _updated = cast(tuple[Any, Plan] | None, None)
    """The path that it was updated from, and the result."""

    def _check(self) -> None:
        with self._named_errors():
            one_of("engine", self._get("engine"), ENGINES)
            self._names("outputCols", least=0)
            self._need("path")

    def _unexported(self) -> Plan | None:
        return self._updated[1] if self._updated and self._updated[0] == self._get("path") else None

    def _whole_plan(self) -> Plan:
        self._check()
        return copy.copy(self._unexported()) or read_model(self._get("path"))

    def _saved_plan(self) -> Plan:
        saved, outputs = self._whole_plan(), self._get("outputCols")
        return saved if outputs is None else saved.only_outputs(outputs, self._label)

    def _saved_params(self) -> dict[str, Any]:
        if self._unexported():
            raise ValueError(
                "ExportedModel: saving stores only the path, and this update is not there yet. Call "
                "export(model, path, overwrite=True), and save ExportedModel(path=path)."
            )
        return super()._saved_params()

    def update(self, dataset: DataFrame) -> Self:
        """A new model that has learnt from these rows too. The folder stays as it is until you `export` that one."""
        updated = self.copy()
        updated._updated = self._get("path"), update_saved(self._whole_plan(), dataset, self._get("engine").lower())[0]
        return updated

    def _bind(self, saved: Plan, dataset: DataFrame) -> Plan:
        return bind_saved(saved, dataset, self._get("engine").lower())

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return dataframe.transform(dataset, self._bind(self._saved_plan(), dataset))

    def featureNames(self, column: str) -> list[str]:
        """A unique name for each position of a Vector or a padded array."""
        return feature_names(self._saved_plan(), column)

    def compare(self, dataset: DataFrame) -> Drift:
        """How `dataset` differs from the model's baseline, from one scan."""
        return drift_of(self._saved_plan(), dataset, self._get("engine").lower())

    def explain(self, dataset: DataFrame | None = None) -> None:
        """Print the steps, their engines and the round trips to Python, for the types of `dataset` or of training."""
        plan = self._saved_plan() if dataset is None else self._bind(self._saved_plan(), dataset)
        session = SparkSession.getActiveSession() if dataset is None else dataset.sparkSession
        print(explanation([plan], None, dataframe.backends_of(session)))

    def summary(self, dataset: DataFrame | None = None) -> Summary:
        """Null rates, bucket occupancy and vocabulary coverage, from a scan of `dataset`."""
        if dataset is None:
            raise ValueError("An exported model does not hold its training data. Pass a DataFrame to summary.")
        return Summary(summarize(dataset, self._bind(self._saved_plan(), dataset)))


def export(
    model: Transformer,
    path: str | os.PathLike[str],
    *,
    schema: T.StructType | str | None = None,
    overwrite: bool = False,
    outputs: Sequence[str] | None = None,
    baseline: DataFrame | None = None,
) -> None:
    """Write a model for `sparkops.load` and `ExportedModel`.

    Args:
        model: A row-wise stage, one of the stages of `pyspark.ml` that the manual lists, a fitted pipeline of those,
            a CrossValidatorModel, or an ExportedModel.
        path: A folder: a local path, `dbfs:/...`, or a URI that `pyarrow.fs` knows.
        schema: The input types, as a StructType or DDL. sparkops' fitted models know theirs, and `baseline` has
            them. Otherwise a stock stage's input is a double, text or a Vector, where that cannot change a result.
        overwrite: Whether to replace a model that is there.
        outputs: The only columns to give. The stages and inputs that they do not need are left out.
        baseline: The training rows. Their null rates and distributions are stored, for `compare`.

    >>> from sparkops.ml import FeaturePipeline, Scale
    >>> stage = Scale(inputCols=["a", "b"], outputCols=["x", "y"])
    >>> model = FeaturePipeline(stages=[stage]).fit(spark.range(3).selectExpr("id as a", "id as b"))
    >>> export(model, "out/scaled", outputs=["x"])
    >>> sparkops.load("out/scaled").transform_row({"a": 2})
    {'a': 2, 'x': 1.0}
    """
    if outputs is not None and (isinstance(outputs, str) or not outputs or not all(type(n) is str for n in outputs)):
        raise ValueError(f"export: outputs must be a list of column names, not {shown(outputs)}.")
    if baseline is not None and not hasattr(baseline, "sparkSession"):
        raise TypeError(f"export: baseline must be a Spark DataFrame, not {type(baseline).__name__}.")
    if isinstance(schema, str):
        schema = SparkSession.active().createDataFrame([], schema).schema
    if type(model) is ExportedModel:
        plan = model._saved_plan() if outputs is None else model._saved_plan().only_outputs(outputs, "export")
    else:
        baseline = None if baseline is None else with_supplied(model, baseline)
        given = None if schema is None else schema_of(schema)
        plan = plan_to_export(model, given, outputs, None if baseline is None else schema_of(baseline.schema))
    if baseline is not None:
        check_destination(path, overwrite)
        plan = with_baseline(plan, baseline, model)
        if not (plan.baseline and plan.baseline.rows):
            raise ValueError("export: the baseline has no rows. Check its filters.")
    elif plan.baseline:  # Nothing is kept of the columns that were left out.
        plan.baseline = replace(plan.baseline, columns=[own for _, own in compared(plan) if own])
    write_model(plan, path, overwrite=overwrite)
