"""Trees as arrays by node, so that all trees take a step for all rows at once."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparkops.ops import limits
from sparkops.ops.arrays.buffers import Flat

LEAF = -1
_MALFORMED = "features must be whole trees in preorder, with a threshold or some categories for each split."


def second_children(features: Sequence[int]) -> tuple[list[int], list[int], int]:
    """For nodes in preorder: each one's second child, or itself for a leaf; the roots; and the greatest depth."""
    second, roots, waiting = list(range(len(features))), list[int](), list[tuple[int, int]]()
    depth = deepest = 0
    for node, (before, feature) in enumerate(itertools.pairwise([LEAF, *features])):
        if before != LEAF:
            depth += 1
        elif waiting:
            parent, depth = waiting.pop()
            second[parent] = node
        else:
            roots.append(node)
            depth = 0
        deepest = max(deepest, depth)
        if feature != LEAF:
            waiting.append((node, depth + 1))
    if waiting or not roots:
        raise ValueError(_MALFORMED)
    return second, roots, deepest


@dataclass(frozen=True)
class Forest:
    """A row goes to the first child if its value is at most the threshold, or is marked in `members`."""

    used: Flat
    """The features that some split reads, in order. `columns` count among these."""
    roots: Flat
    depth: int
    columns: Flat
    thresholds: Flat
    """NaN at a leaf and at a split of categories, so that no value is at most that."""
    children: Flat
    """For each node, the second and then the first. A leaf's second is itself."""
    leaves: Flat
    """For each leaf's node, its number among the leaves."""
    num_categories: int
    """Any value that is not a whole number below this has this code. Any other is its own code."""
    member_starts: Flat
    members: Flat
    """From each node's start, a flag for each code."""

    @classmethod
    def of(cls, features: Flat, thresholds: Flat, category_sets: Sequence[tuple[int, ...]]) -> "Forest":
        """`thresholds` has NaN for each split that takes the next of `category_sets`."""
        second, roots, depth = second_children(features.tolist())
        splits = np.flatnonzero(features != LEAF)
        if len(thresholds) != len(splits) or np.isnan(thresholds).sum() != len(category_sets):
            raise ValueError(_MALFORMED)
        used = np.unique(features[splits]) if len(splits) else np.zeros(1, np.int64)
        by_node, starts = np.full(len(features), np.nan), np.zeros(len(features), np.int64)
        by_node[splits] = thresholds
        distinct = {own: at for at, own in enumerate(dict.fromkeys([(), *category_sets]))}
        count = max(itertools.chain([-1], *distinct)) + 1
        if depth > limits.TREE_DEPTH or len(distinct) * (count + 1) > limits.LOOKUP:
            raise ValueError(
                f"the trees are past the limit of {limits.TREE_DEPTH} levels, or of {limits.LOOKUP:,} for their sets "
                "of categories times the categories. Fit smaller trees."
            )
        members = np.zeros((len(distinct), count + 1), np.bool_)
        for own, at in distinct.items():
            members[at, list(own)] = True
        starts[splits[np.isnan(thresholds)]] = [distinct[own] * (count + 1) for own in category_sets]
        children = np.column_stack([second, np.arange(len(features)) + 1]).ravel()
        columns, leaves = np.searchsorted(used, features), np.cumsum(features == LEAF) - 1
        return cls(used, np.array(roots), depth, columns, by_node, children, leaves, count, starts, members.ravel())

    def leaves_of(self, matrix: Flat) -> Flat:
        """By tree and row, the leaf's number. `matrix` has a line for each of `used`, with the rows along it."""
        rows, values = matrix.shape[1], matrix.ravel()
        if self.num_categories:
            is_code = (values >= 0) & (values < self.num_categories) & (values == np.trunc(values))
            codes = np.where(is_code, values, self.num_categories).astype(np.int64)
        nodes, own_row = self.roots[:, None], np.arange(rows)
        for _ in range(self.depth):
            places = self.columns.take(nodes, mode="wrap") * rows + own_row
            goes_first = values.take(places, mode="wrap") <= self.thresholds.take(nodes, mode="wrap")
            if self.num_categories:
                goes_first |= self.members.take(self.member_starts.take(nodes) + codes.take(places))
            nodes = self.children.take(nodes + nodes + goes_first, mode="wrap")
        return np.broadcast_to(self.leaves.take(nodes), (len(self.roots), rows))
