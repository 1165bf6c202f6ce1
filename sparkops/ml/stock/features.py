"""The feature stages of `pyspark.ml`, as steps."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from pyspark.ml import feature
from pyspark.ml.linalg import SparseVector
from pyspark.sql import SparkSession

from sparkops import ops
from sparkops.ml.base import in_place_last
from sparkops.ops.arrays.buffers import Flat
from sparkops.plan.steps import Step

Maker = Callable[[str], ops.Op | None]
"""Gives the op of the earlier stock stage that makes a column."""


def step_of(stage: Any, op: ops.Op, inputs: Sequence[str], output: str) -> Step:
    """A step's names are never quoted."""
    return Step(op, [name.replace("`", "") for name in inputs], output, type(stage).__name__.removesuffix("Model"))


def _is_of_many(stage: Any) -> bool:
    return bool(stage.hasParam("inputCols") and stage.isSet("inputCols"))


def _inputs(stage: Any) -> list[str]:
    return list(stage.getInputCols()) if _is_of_many(stage) else [stage.getInputCol()]


def _each_column(stage: Any, each: Iterable[ops.Op]) -> list[Step]:
    outputs = stage.getOutputCols() if _is_of_many(stage) else [stage.getOutputCol()]
    columns = zip(each, _inputs(stage), outputs, strict=True)
    return in_place_last([step_of(stage, op, [column], output) for op, column, output in columns])


def _string_indexer(stage: Any, maker: Maker) -> list[Step]:
    labels = [list(own) for own in stage.labelsArray]
    if any(len(set(own)) < len(own) for own in labels):
        raise ValueError("a label is repeated. Give each label once.")
    return _each_column(stage, (ops.StringIndexer(own, stage.getHandleInvalid()) for own in labels))


def _index_to_string(stage: Any, maker: Maker) -> list[Step]:
    column, labels = stage.getInputCol(), stage.isDefined("labels") and stage.getLabels()
    if not (labels := labels or ((op := maker(column)) and op.id_names())):
        raise ValueError(f'it has no labels, and no StringIndexer before it makes "{column}". Call its setLabels.')
    return [
        step_of(stage, ops.Cast("int32"), [column], stage.getOutputCol()),
        step_of(stage, ops.Lookup(labels, "string"), [stage.getOutputCol()], stage.getOutputCol()),
    ]


def _bucketizer(stage: Any, maker: Maker) -> list[Step]:
    def op(splits: Sequence[float]) -> ops.Op:
        lower, upper = (None if math.isinf(end) else end for end in (splits[0], splits[-1]))
        return ops.Bucketizer(splits[1:-1], lower, upper, stage.getHandleInvalid())

    return _each_column(stage, map(op, stage.getSplitsArray() if _is_of_many(stage) else [stage.getSplits()]))


def _imputer(stage: Any, maker: Maker) -> list[Step]:
    fills, gap = stage.surrogateDF.first().asDict(), stage.getMissingValue()
    return _each_column(stage, (ops.Imputer(fills[name], None if math.isnan(gap) else gap) for name in _inputs(stage)))


def _one_hot_encoder(stage: Any, maker: Maker) -> list[Step]:
    settings = stage.getDropLast(), stage.getHandleInvalid()
    return _each_column(stage, (ops.OneHotEncoder(count, *settings) for count in stage.categorySizes))


def _sparse_overhead() -> int:
    return _sparse_overhead_of(SparkSession.active().version)


@functools.cache
def _sparse_overhead_of(version: str) -> int:
    """Spark 3.5 counts 12 bytes and 4.3 counts 16. Two zeros are sparse only with the former."""
    zeros = SparkSession.active().sql("select 0 as a, 0 as b")
    (row,) = feature.VectorAssembler(inputCols=["a", "b"], outputCol="v").transform(zeros).collect()
    return 12 if isinstance(row.v, SparseVector) else 16


def _vector_assembler(stage: Any, maker: Maker) -> list[Step]:
    op = ops.VectorAssembler(stage.getHandleInvalid(), _sparse_overhead())
    return [step_of(stage, op, stage.getInputCols(), stage.getOutputCol())]


def _over(numerator: float, spreads: Flat, for_zero: float = 0.0) -> Flat:
    with np.errstate(all="ignore"):
        return np.where(spreads == 0, for_zero, numerator / spreads)


def _centering(stage: Any, center: Any, spread: Any, is_centered: bool, is_scaled: bool) -> list[Step]:
    factors = _over(1.0, spread.toArray()) if is_scaled else np.ones(len(spread))
    return _each_column(stage, [ops.VectorScaler(center.toArray() if is_centered else [], factors)])


def _standard_scaler(stage: Any, maker: Maker) -> list[Step]:
    return _centering(stage, stage.mean, stage.std, stage.getWithMean(), stage.getWithStd())


def _robust_scaler(stage: Any, maker: Maker) -> list[Step]:
    return _centering(stage, stage.median, stage.range, stage.getWithCentering(), stage.getWithScaling())


def _max_abs_scaler(stage: Any, maker: Maker) -> list[Step]:
    return _each_column(stage, [ops.VectorScaler([], _over(1.0, stage.maxAbs.toArray(), 1.0))])


def _min_max_scaler(stage: Any, maker: Maker) -> list[Step]:
    least, lower, upper = stage.originalMin.toArray(), stage.getMin(), stage.getMax()
    with np.errstate(all="ignore"):
        factors = _over(upper - lower, stage.originalMax.toArray() - least)
    return _each_column(stage, [ops.MinMaxScaler(least, factors, lower, (lower + upper) / 2, _sparse_overhead())])


FEATURES: dict[type, Callable[[Any, Maker], list[Step]]] = {
    feature.StringIndexerModel: _string_indexer,
    feature.IndexToString: _index_to_string,
    feature.Bucketizer: _bucketizer,
    feature.ImputerModel: _imputer,
    feature.OneHotEncoderModel: _one_hot_encoder,
    feature.VectorAssembler: _vector_assembler,
    feature.StandardScalerModel: _standard_scaler,
    feature.RobustScalerModel: _robust_scaler,
    feature.MaxAbsScalerModel: _max_abs_scaler,
    feature.MinMaxScalerModel: _min_max_scaler,
}
