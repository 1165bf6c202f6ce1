"""What linear and tree models share: each gives one or more scores for a Vector."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, wrap
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.base import RowFunction
from sparkops.ops.errors import checked_int, one_of
from sparkops.ops.stock.common import OfVectors, as_vectors
from sparkops.ops.types import VECTOR, Spec

RESULTS = ("number", "margin", "classes")
Scorer = Callable[[Sequence[int], list[float]], list[float]]


@dataclass(frozen=True)
class Scoring(OfVectors, abstract=True):
    size: int
    result: str
    """"number" is the one score, "margin" a Vector of its negative and itself, and "classes" a Vector of all."""

    def __post_init__(self) -> None:
        self._store(size=checked_int("the number of features", self.size, 1, limits.IDS))
        self._store(result=one_of("result", self.result, RESULTS))

    def _check_score_count(self) -> None:
        checked_int("the number of scores", self.num_scores, 1, limits.DENSE_VECTOR if self.result == "classes" else 1)

    @property
    @abstractmethod
    def num_scores(self) -> int: ...

    @abstractmethod
    def scores(self, vectors: Vectors) -> Flat:
        """With a row for each Vector. Sums go from first to last, so that no batch or machine changes a bit."""

    @abstractmethod
    def scorer(self) -> Scorer:
        """The same, from one Vector's stored indices and values."""

    def moves_with(self, moving: Sequence[bool]) -> bool:
        return False

    def output(self, *sources: Spec) -> Spec:
        self.require_vectors(*sources)
        if self.result == "number":
            return Spec(pa.float64())
        return Spec(VECTOR, 2 if self.result == "margin" else self.num_scores, is_dense=True)

    def apply(self, *columns: pa.Array) -> pa.Array:
        with np.errstate(all="ignore"):
            scores = self.scores(self.read(*columns))
        if self.result == "number":
            return wrap(scores[:, 0])
        return as_vectors(np.hstack([-scores, scores]) if self.result == "margin" else scores).to_cells(sparse=False)

    def on_row(self, *sources: Spec) -> RowFunction:
        scorer, entries, result = self.scorer(), self.entries, self.result

        def score(cell: Any) -> Any:
            scores = scorer(*entries(cell))
            if result == "number":
                return scores[0]
            values = [-scores[0], scores[0]] if result == "margin" else scores
            return {"type": 1, "size": None, "indices": None, "values": values}

        return score
