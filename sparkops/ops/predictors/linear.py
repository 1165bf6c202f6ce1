"""Linear."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparkops.ops.arrays.buffers import Flat, raw
from sparkops.ops.arrays.nested import check_expansion
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.errors import checked_bool
from sparkops.ops.predictors.scores import Scorer, Scoring
from sparkops.ops.stock.common import checked_array


@dataclass(frozen=True)
class Linear(Scoring):
    """Each score is the sum of the features times its weights, plus its intercept."""

    weights: pa.Array
    """Those of the first score, then those of the next."""
    intercepts: Sequence[float]
    is_sparse: bool = False
    """Whether a feature whose weight is 0 is not read, so that NaN there does no harm."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(weights=checked_array("weights", self.weights, pa.float64()))
        self._store(intercepts=tuple(map(float, self.intercepts)), is_sparse=checked_bool("is_sparse", self.is_sparse))
        self._check_score_count()
        if len(self.weights) != self.size * self.num_scores:
            raise ValueError("weights must hold one for each feature and intercept.")

    @property
    def num_scores(self) -> int:
        return len(self.intercepts)

    @property
    def matrix(self) -> Flat:
        return raw(self.weights).reshape(self.num_scores, self.size)

    def scores(self, vectors: Vectors) -> Flat:
        rows, owners = len(vectors.sizes), vectors.rows.owners()
        check_expansion(np.full(rows, self.num_scores))
        sums = np.empty((rows, self.num_scores))
        for at, weights in enumerate(self.matrix):
            own = weights[vectors.indices]
            values = np.where(own == 0, 0.0, vectors.values) if self.is_sparse else vectors.values
            sums[:, at] = np.bincount(owners, values * own, rows)
        return sums + self.intercepts

    def scorer(self) -> Scorer:
        # A view gives Python's floats one at a time, and a hashed model's millions take no more memory.
        each_score = [(row.data, intercept) for row, intercept in zip(self.matrix, self.intercepts, strict=True)]
        is_dense = not self.is_sparse

        def scores(indices: Sequence[int], values: list[float]) -> list[float]:
            result = []
            for weights, intercept in each_score:
                total = 0.0
                for at, value in zip(indices, values):  # noqa: B905  # `strict` adds to every request.
                    if is_dense or weights[at]:
                        total += value * weights[at]
                result.append(total + intercept)
            return result

        return scores
