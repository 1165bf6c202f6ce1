"""The linear and tree models of `pyspark.ml`, as steps."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pyspark.ml import classification, regression
from pyspark.ml.linalg import SparseMatrix, SparseVector

from sparkops import ops
from sparkops.ml.stock.features import step_of
from sparkops.ml.stock.tree_reading import Leaf, read_trees
from sparkops.plan.steps import SCRATCH, Step


def _regressor(model: Any, op: ops.Op) -> list[Step]:
    return [step_of(model, op, [model.getFeaturesCol()], name) for name in filter(None, [model.getPredictionCol()])]


def _classifier(model: Any, scoring: ops.Op, link: ops.Op, of_scores: ops.Op | None, of_shares: ops.Op) -> list[Step]:
    """The class comes from the scores where Spark takes it from them, since their probabilities can round to a tie."""
    raw, probability, prediction = model.getRawPredictionCol(), model.getProbabilityCol(), model.getPredictionCol()
    by_scores = of_scores if raw or not probability else None
    steps = [step_of(model, scoring, [model.getFeaturesCol()], raw or SCRATCH)]
    if probability or not by_scores:
        steps.append(step_of(model, link, [raw or SCRATCH], probability or SCRATCH))
    if prediction:
        steps.append(step_of(model, by_scores or of_shares, [steps[0 if by_scores else 1].output], prediction))
    return steps


def _of_classes(model: Any, scoring: ops.Op, link: ops.Probabilities, *, has_thresholds: bool = True) -> list[Step]:
    thresholds = model.getOrDefault("thresholds") if has_thresholds and model.isSet("thresholds") else ()
    decision = ops.PredictedClass(link.size, thresholds)
    return _classifier(model, scoring, link, None if thresholds else decision, decision)


def _logistic_regression(model: Any) -> list[Step]:
    matrix, classes = model.coefficientMatrix, model.numClasses
    is_multinomial = classes > 2 or model.getFamily().lower() == "multinomial"
    weights, intercepts = matrix.toArray().ravel(), model.interceptVector.toArray().tolist()
    result = "classes" if is_multinomial else "margin"
    scoring = ops.Linear(matrix.numCols, result, weights, intercepts, isinstance(matrix, SparseMatrix))
    if is_multinomial:
        return _of_classes(model, scoring, ops.Probabilities(classes, "softmax"))
    least = model.getThreshold()
    margin = math.log(least / (1 - least)) if 0 < least < 1 else math.inf if least else -math.inf
    has_scores = model.getRawPredictionCol()
    of_scores, of_shares = ops.PredictedClass(2, cutoff=margin), ops.PredictedClass(2, cutoff=least)
    return _classifier(model, scoring, ops.Probabilities(2, "logistic"), of_scores if has_scores else None, of_shares)


def _linear_regression(model: Any) -> list[Step]:
    weights = model.coefficients
    is_sparse = isinstance(weights, SparseVector)
    return _regressor(model, ops.Linear(len(weights), "number", weights.toArray(), [model.intercept], is_sparse))


def _trees(
    model: Any, result: str, values: Callable[[Leaf], Sequence[float]], trees: Sequence[Any], divisor: int = 1
) -> ops.Op:
    splits, leaves = read_trees(trees, model.numFeatures, with_counts=result == "classes")
    return ops.Trees(model.numFeatures, result, *splits, [x for leaf in leaves for x in values(leaf)], divisor)


def _shares(leaf: Leaf) -> Sequence[float]:
    return (np.array(leaf.counts) / (np.cumsum(leaf.counts)[-1] or 1)).tolist()


def _boosted(model: Any, result: str) -> ops.Op:
    weights = model.treeWeights
    return _trees(model, result, lambda leaf: [leaf.prediction * weights[leaf.tree]], model.trees)


def _tree_classifier(model: Any) -> list[Step]:
    scoring = _trees(model, "classes", lambda leaf: leaf.counts, [model])
    # With neither column, Spark gives the leaf's own class whatever the thresholds are.
    has_thresholds = bool(model.getRawPredictionCol() or model.getProbabilityCol())
    return _of_classes(model, scoring, ops.Probabilities(model.numClasses, "share"), has_thresholds=has_thresholds)


def _forest_classifier(model: Any) -> list[Step]:
    scoring = _trees(model, "classes", _shares, model.trees)
    return _of_classes(model, scoring, ops.Probabilities(model.numClasses, "share"))


def _mean_of(model: Any, trees: Sequence[Any]) -> list[Step]:
    return _regressor(model, _trees(model, "number", lambda leaf: [leaf.prediction], trees, len(trees)))


PREDICTORS: dict[type, Callable[[Any], list[Step]]] = {
    classification.LogisticRegressionModel: _logistic_regression,
    classification.DecisionTreeClassificationModel: _tree_classifier,
    classification.RandomForestClassificationModel: _forest_classifier,
    classification.GBTClassificationModel: lambda model: _of_classes(
        model, _boosted(model, "margin"), ops.Probabilities(2, "logistic", 2.0)
    ),
    regression.LinearRegressionModel: _linear_regression,
    regression.DecisionTreeRegressionModel: lambda model: _mean_of(model, [model]),
    regression.RandomForestRegressionModel: lambda model: _mean_of(model, model.trees),
    regression.GBTRegressionModel: lambda model: _regressor(model, _boosted(model, "number")),
}
