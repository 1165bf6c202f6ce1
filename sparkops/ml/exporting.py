"""From stages to the exported model, and back into Spark."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pyspark.errors import PySparkRuntimeError
from pyspark.ml import Estimator, PipelineModel, Transformer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from sparkops.engine import dataframe
from sparkops.engine.schemas import is_case_sensitive, schema_of, tells_apart
from sparkops.ml.fitting import Fitted
from sparkops.ml.params import Param, accessors
from sparkops.ml.pipeline import FeaturePipelineModel
from sparkops.ml.stage import HasEngine, RowWise, overrides
from sparkops.ops.errors import one_of
from sparkops.plan.binding import ENGINES, Plan, Step
from sparkops.plan.model_file import read_model, write_model
from sparkops.plan.schema import Field, MissingColumn, Schema, differ_only_in_case


class ExportedModel(HasEngine, Transformer):
    """Applies an exported model to a DataFrame, reading each column as the type that training saw.

    Saving this stage stores the path, not the model.
    """

    path: Param[str | os.PathLike[str] | None] = Param("the folder that `export` or a job wrote")
    getPath, setPath = accessors(path)

    def _check(self) -> None:
        with self._named_errors():
            one_of("engine", self._get("engine"), ENGINES)
            self._need("path")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        self._check()
        saved = read_model(self._get("path"))
        steps = [replace(node.step, engine=self._get("engine").lower()) for node in saved.nodes]
        outputs = [step.output for step in steps]
        sensitive = tells_apart(dataset.sparkSession, [*dataset.columns, *outputs])
        if differ_only_in_case([*(field.name for field in saved.schema.fields), *outputs]):
            if saved.case_sensitive and not is_case_sensitive(dataset.sparkSession):
                raise ValueError(
                    "ExportedModel: the model has columns whose names differ only in letter case. "
                    "Set spark.sql.caseSensitive to true, as it was at export."
                )
            sensitive = saved.case_sensitive
        plan = Plan(schema_of(dataset.schema), steps, trained_on=saved.schema, case_sensitive=sensitive)
        return dataframe.transform(dataset, plan)


def _parts(model: Any) -> Iterator[tuple[Sequence[Field], list[Step]]]:
    """In order, the input types that each part recorded, and its steps."""
    if isinstance(model, PipelineModel | RowWise) and overrides(model, "transform", "_transform"):
        raise ValueError(
            f"export: {type(model).__name__} overrides how it transforms, and that code cannot run without Spark. "
            "Export the stages before it, as FeaturePipelineModel(model.stages[:n])."
        )
    if isinstance(model, PipelineModel):
        if isinstance(model, FeaturePipelineModel) and model._trained_on:
            yield model._trained_on[0], []
        for stage in model.stages:
            yield from _parts(stage)
    elif isinstance(model, RowWise):
        yield model._trained_on if isinstance(model, Fitted) else (), model._steps()
    elif isinstance(model, Estimator):
        raise ValueError(f"export: {type(model).__name__} is not fitted. Export the model that its `fit` returns.")
    else:
        raise ValueError(
            f"export: {type(model).__name__} cannot run without Spark: only sparkops' row-wise stages can. "
            "Export the stages before it, as FeaturePipelineModel(model.stages[:n])."
        )


def _recorded(parts: Sequence[tuple[Sequence[Field], list[Step]]], key: Callable[[str], str]) -> Schema:
    fields: dict[str, Field] = {}
    written: set[str] = set()
    for recorded, steps in parts:
        for field in recorded:
            if key(field.name) not in written:
                earlier = fields.setdefault(field.name, field)
                inside = {each.name: each for each in (*field.fields, *earlier.fields)}
                fields[field.name] = replace(earlier, fields=list(inside.values()))
        written.update(key(step.output) for step in steps)
    schema, written = Schema(fields.values()), set()
    for step in (step for _, steps in parts for step in steps):
        for name in step.inputs:
            try:
                if name.lower() not in written:
                    schema.find(name)
            except MissingColumn:
                raise ValueError(
                    f'export: {step.stage} reads "{name}", whose type no stage recorded. Pass schema=df.schema.'
                ) from None
        written.add(step.output.lower())
    return schema


def export(
    model: Transformer,
    path: str | os.PathLike[str],
    *,
    schema: T.StructType | str | None = None,
    overwrite: bool = False,
) -> None:
    """Write a row-wise stage, or a fitted pipeline of them, for `sparkops.load` and `ExportedModel`.

    Fitted models know their input types. Other stages need `schema`, as a StructType or DDL.
    """
    parts = list(_parts(model))
    if isinstance(schema, str):
        schema = SparkSession.active().createDataFrame([], schema).schema
    sensitive = False
    with contextlib.suppress(PySparkRuntimeError):  # Stages can be built and exported with no session.
        sensitive = is_case_sensitive(SparkSession.active())
    known = _recorded(parts, str if sensitive else str.lower) if schema is None else schema_of(schema)
    plan = Plan(known, [step for _, steps in parts for step in steps], case_sensitive=sensitive)
    write_model(plan, path, overwrite=overwrite)
