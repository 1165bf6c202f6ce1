"""From a classifier's scores to its probabilities and its class."""

import functools
import math
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, wrap
from sparkops.ops.arrays.cells import dense_vector
from sparkops.ops.base import RowFunction
from sparkops.ops.errors import checked_int, one_of
from sparkops.ops.stock.common import OfVectors, as_vectors
from sparkops.ops.types import VECTOR, Spec

LINKS = ("logistic", "softmax", "share")
_LARGEST_EXPONENT = math.log(sys.float_info.max)


def _row_sums(matrix: Flat) -> Flat:
    return matrix.cumsum(axis=1)[:, -1:]


def _softmax(scores: Flat) -> Flat:
    """The first infinite score takes all."""
    powers = np.exp(scores - np.fmax.reduce(scores, axis=1, keepdims=True, initial=-sys.float_info.max))
    is_infinite = scores == np.inf
    is_first = is_infinite & (is_infinite.cumsum(axis=1) == 1)
    return np.where(is_infinite.any(axis=1, keepdims=True), is_first, powers * (1 / _row_sums(powers)))


@dataclass(frozen=True)
class Probabilities(OfVectors):
    """For each class, the logistic function of `factor` times its score, the softmax, or its share of their sum."""

    restates = True

    size: int
    link: str
    factor: float = 1.0

    def __post_init__(self) -> None:
        self._store(link=one_of("link", self.link, LINKS), factor=float(self.factor))
        least, most = (2, 2) if self.link == "logistic" else (1, limits.DENSE_VECTOR)
        self._store(size=checked_int("the number of classes", self.size, least, most))

    def output(self, *sources: Spec) -> Spec:
        self.require_vectors(*sources)
        return Spec(VECTOR, self.size, is_dense=True)

    def _of(self, scores: Flat) -> Flat:
        with np.errstate(all="ignore"):
            if self.link == "logistic":
                first = 1 / (1 + np.exp(-self.factor * scores[:, :1]))
                return np.hstack([first, 1 - first])
            return _softmax(scores) if self.link == "softmax" else scores / _row_sums(scores)

    def apply(self, *columns: pa.Array) -> pa.Array:
        return as_vectors(self._of(self.read_matrix(*columns))).to_cells(sparse=False)

    def on_row(self, *sources: Spec) -> RowFunction:
        link, factor, is_known = self.link, -self.factor, sources[0].is_dense and sources[0].size

        def probabilities(cell: Any) -> Any:
            scores = cell["values"] if is_known and cell else self.all_values(cell)
            # NumPy's `exp`, as in the kernel. The kernel itself takes what is not finite.
            if link == "logistic" and (exponent := factor * scores[0]) < _LARGEST_EXPONENT:
                first = 1 / (1 + float(np.exp(exponent)))
                return {"type": 1, "size": None, "indices": None, "values": [first, 1 - first]}
            if link != "logistic" and math.isfinite(total := functools.reduce(operator.add, scores)):
                if link == "softmax":
                    most = max(scores)
                    powers = np.exp([score - most for score in scores]).tolist()
                    return dense_vector(list(map((1 / functools.reduce(operator.add, powers)).__mul__, powers)))
                if total:
                    return dense_vector([score / total for score in scores])
            return dense_vector(self._of(np.array([scores]))[0].tolist())

        return probabilities


@dataclass(frozen=True)
class PredictedClass(OfVectors):
    """The first class with the highest score, after dividing by any `thresholds`, as a double.

    With a `cutoff`, it is 1 where the second of two scores is above that.
    """

    size: int
    thresholds: Sequence[float] = ()
    cutoff: float | None = None

    def __post_init__(self) -> None:
        least, most = (1, limits.DENSE_VECTOR) if self.cutoff is None else (2, 2)
        self._store(size=checked_int("the number of classes", self.size, least, most))
        self._store(thresholds=tuple(map(float, self.thresholds)))
        self._store(cutoff=None if self.cutoff is None else float(self.cutoff))
        if len(self.thresholds) not in (0, self.size):
            raise ValueError(f"thresholds must be one for each of the {self.size} classes.")

    def output(self, *sources: Spec) -> Spec:
        self.require_vectors(*sources)
        return Spec(pa.float64(), ids=self.size)

    def _of(self, scores: Flat) -> Flat:
        if self.cutoff is not None:
            return (scores[:, 1] > self.cutoff).astype(np.float64)
        with np.errstate(all="ignore"):
            scores = scores / self.thresholds if self.thresholds else scores
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=1)
        # Without thresholds Spark starts from the first score, and nothing is greater than NaN.
        return np.where(np.isnan(scores[:, 0]) & (not self.thresholds), 0.0, best)

    def apply(self, *columns: pa.Array) -> pa.Array:
        return wrap(self._of(self.read_matrix(*columns)))

    def on_row(self, *sources: Spec) -> RowFunction:
        cutoff, thresholds, is_known = self.cutoff, self.thresholds, sources[0].is_dense and sources[0].size

        def predicted(cell: Any) -> float:
            scores = cell["values"] if is_known and cell else self.all_values(cell)
            if cutoff is not None:
                return 1.0 if scores[1] > cutoff else 0.0
            if math.isnan(sum(scores)) or 0 in thresholds:
                return float(self._of(np.array([scores]))[0])
            scores = list(map(operator.truediv, scores, thresholds)) if thresholds else scores
            return float(scores.index(max(scores)))

        return predicted
