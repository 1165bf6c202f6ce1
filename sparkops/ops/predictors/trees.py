"""Trees."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat, raw
from sparkops.ops.arrays.nested import check_expansion
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.errors import checked_int
from sparkops.ops.predictors.forest import LEAF, Forest
from sparkops.ops.predictors.scores import Scorer, Scoring
from sparkops.ops.stock.common import checked_array

_BLOCK = 2**15  # Of rows times trees. It keeps every temporary in the CPU's cache.
_MOST_IN_BLOCK = 2**21


@dataclass(frozen=True)
class Trees(Scoring):
    """The scores are the sums of the values of the leaves that a Vector reaches, divided by `divisor`."""

    features: pa.Array
    """For each node of each tree, in preorder: the position that it splits, or -1 for a leaf."""
    thresholds: pa.Array
    """For each split: the greatest value that goes to its first child, or null if it splits categories."""
    category_counts: pa.Array
    categories: pa.Array
    """For each of those splits in turn, the values that go to its first child. Any other goes to the second."""
    values: pa.Array
    """For each leaf in turn, one for each score."""
    divisor: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_int("the number of nodes", len(self.features), 1, limits.TREE_NODES, " Fit fewer or smaller trees.")
        for name in ("features", "category_counts", "categories"):
            self._store(**{name: checked_array(name, getattr(self, name), pa.int64())})
        self._store(thresholds=checked_array("thresholds", self.thresholds, pa.float64(), allows_null=True))
        self._store(values=checked_array("values", self.values, pa.float64()))
        self._store(divisor=checked_int("divisor", self.divisor, 1, limits.TREE_NODES))
        features, counts, categories = map(raw, (self.features, self.category_counts, self.categories))
        if (
            features.min() < LEAF
            or features.max() >= self.size
            or min(counts.min(initial=0), categories.min(initial=0))
        ):
            raise ValueError(f"features must be from -1 to {self.size - 1}, and categories must not be negative.")
        if counts.sum() != len(categories) or len(self.values) % (self.forest.leaves[-1] + 1):
            raise ValueError("categories must be as many as their counts say, and values as many for each leaf.")
        self._check_score_count()

    def _category_sets(self) -> list[tuple[int, ...]]:
        categories = iter(self.categories.to_pylist())
        return [tuple(itertools.islice(categories, count)) for count in self.category_counts.to_pylist()]

    @cached_property
    def forest(self) -> Forest:
        return Forest.of(raw(self.features), raw(self.thresholds.fill_null(np.nan)), self._category_sets())

    @property
    def num_scores(self) -> int:
        return len(self.values) // int(self.forest.leaves[-1] + 1)

    @property
    def by_leaf(self) -> Flat:
        return raw(self.values).reshape(-1, self.num_scores)

    def scores(self, vectors: Vectors) -> Flat:
        forest, rows, by_leaf = self.forest, len(vectors.sizes), self.by_leaf
        check_expansion(np.full(rows, self.num_scores))
        used, trees = forest.used, len(forest.roots)
        columns = np.searchsorted(used, vectors.indices)
        is_unread = used.take(columns, mode="clip") != vectors.indices
        columns[is_unread] = len(used)  # They share a spare line of the matrix.
        step = max(1, min(_BLOCK // trees, _MOST_IN_BLOCK // max(len(used), trees * self.num_scores)))
        sums, owners = np.empty((rows, self.num_scores)), vectors.rows.owners()
        for start in range(0, rows, step):
            end = min(start + step, rows)
            matrix, own = np.zeros((len(used) + 1, end - start)), slice(*vectors.rows.offsets[[start, end]])
            matrix[columns[own], owners[own] - start] = vectors.values[own]
            sums[start:end] = _added_in_order(by_leaf.take(forest.leaves_of(matrix), axis=0))
        return sums / self.divisor

    def _linked(self) -> list[Any]:
        """A split is a tuple of its feature, threshold, categories and children. A leaf is a list of its values."""
        thresholds, sets, leaves = self.thresholds.to_pylist(), self._category_sets(), self.by_leaf.tolist()
        shared, built = {own: frozenset(own) for own in set(sets)}, list[Any]()
        for feature in reversed(raw(self.features).tolist()):
            if feature == LEAF:
                built.append(leaves.pop())
            else:
                threshold = thresholds.pop()
                categories = shared[sets.pop()] if threshold is None else None
                built.append((feature, threshold, categories, built.pop(), built.pop()))
        return built[::-1]

    def scorer(self) -> Scorer:
        roots, zeros, divisor = self._linked(), dict.fromkeys(self.forest.used.tolist(), 0.0), self.divisor

        def scores(indices: Sequence[int], values: list[float]) -> list[float]:
            row, reached, result = zeros.copy(), [], []
            row.update(zip(indices, values, strict=True))
            for node in roots:
                while type(node) is tuple:
                    feature, threshold, categories, first, second = node
                    goes_first = row[feature] <= threshold if categories is None else row[feature] in categories
                    node = first if goes_first else second
                reached.append(node)
            for of_one_score in zip(*reached, strict=True):
                total = 0.0
                for value in of_one_score:
                    total += value
                result.append(total / divisor)
            return result

        return scores


def _added_in_order(terms: Flat) -> Flat:
    """Along the first axis, from 0.0. NumPy's sum goes so too, unless that is the only axis."""
    return (terms.sum(axis=0) if terms[0].size > 1 else terms.cumsum(axis=0)[-1]) + 0.0
