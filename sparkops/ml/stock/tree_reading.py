"""Reading Spark's fitted trees through its public API, which is all that Connect and Databricks' shared compute allow.

`toDebugString` has the splits, with digits that read back exactly. It lacks a leaf's counts, and where a split sends a
value that is none of its categories. So each tree is asked to transform Vectors that are made to reach those places.
"""

import functools
import itertools
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyspark.ml.linalg import VectorUDT
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparkops.ops import limits
from sparkops.ops.arrays.cells import sparse_vector
from sparkops.ops.errors import checked_int
from sparkops.ops.predictors.forest import LEAF

_LINE = re.compile(r"^ +(?:If \(feature (\d+) (?:<= (\S+)|in \{(.*)\})\)|Predict: (\S+))$", re.MULTILINE)
_NO_CATEGORY = -1.0
_MOST_PROBES, _MOST_TREES = 50_000, 50
"""In one job."""
_PROBES = T.ArrayType(T.StructType().add("probe", "integer").add("features", VectorUDT()))


@dataclass
class Leaf:
    tree: int
    number: int
    """In its tree, from the left."""
    prediction: float
    counts: Sequence[float] = ()


@dataclass
class _Split:
    feature: int
    threshold: float | None
    categories: frozenset[int]
    """Those that go left."""
    children: "list[_Split | Leaf]"


class Splits(NamedTuple):
    """As the op `Trees` takes them."""

    features: list[int]
    thresholds: list[float | None]
    category_counts: list[int]
    categories: list[int]


_Node = _Split | Leaf
_Path = tuple[tuple[_Split, bool], ...]
"""The splits above a node, each with whether the way to it goes left."""
_Placed = tuple[int, _Split, _Path]
"""With its tree's number."""


def _parsed(text: str, tree: int) -> _Node:
    lines, numbers = _LINE.finditer(text), itertools.count()

    def node() -> _Node:
        feature, threshold, listed, prediction = next(lines).groups()
        if prediction:
            return Leaf(tree, next(numbers), float(prediction))
        categories = frozenset(int(float(each)) for each in (listed or "").split(",") if each)
        return _Split(int(feature), float(threshold) if threshold else None, categories, [node(), node()])

    return node()


def _walk(node: _Node, path: _Path = ()) -> Iterator[tuple[_Node, _Path]]:
    yield node, path
    if isinstance(node, _Split):
        yield from _walk(node.children[0], (*path, (node, True)))
        yield from _walk(node.children[1], (*path, (node, False)))


def _reaching(path: _Path) -> dict[int, float]:
    """Values that take this path. Some exist, since a training row took it."""
    tests: dict[int, list[tuple[Any, bool]]] = {}
    for split, goes_left in path:
        tests.setdefault(split.feature, []).append((split, goes_left))
    values = {}
    for feature, own in tests.items():
        if own[0][0].threshold is None:
            fitting = (x for x in range(limits.IDS) if all((x in split.categories) == left for split, left in own))
            values[feature] = float(next(fitting))
        else:
            values[feature] = min((split.threshold for split, left in own if left), default=sys.float_info.max)
    return values


def _probed(trees: Sequence[Any], probes: Sequence[tuple[int, dict[int, float]]], size: int) -> list[Any]:
    """For each tree's number and values, a row with the `leaf` that they reach, and for a classifier its `counts`."""
    rows, one_row = list[Any](), SparkSession.active().range(0, 1, 1, 1)
    for start in range(0, len(probes), _MOST_PROBES):
        by_tree, parts = dict[int, list[Any]](), []
        for at, (tree, values) in enumerate(probes[start : start + _MOST_PROBES], start):
            stored = sparse_vector(size, sorted(values), [values[feature] for feature in sorted(values)])
            by_tree.setdefault(tree, []).append({"probe": at, "features": stored})
        for tree, own in by_tree.items():  # As a literal, the rows need one task and no Python worker.
            frame = one_row.select(F.inline(F.from_json(F.lit(json.dumps(own)), _PROBES)))
            parts.append(_transformed(trees[tree], frame))
        for first in range(0, len(parts), _MOST_TREES):
            rows += functools.reduce(lambda a, b: a.union(b), parts[first : first + _MOST_TREES]).collect()
    return sorted(rows, key=lambda row: row.probe)


def _transformed(tree: Any, frame: Any) -> Any:
    columns = {"featuresCol": "features", "leafCol": "leaf", "rawPredictionCol": "counts"}
    columns |= dict.fromkeys(("predictionCol", "probabilityCol", "varianceCol"), "")
    params = {tree.getParam(name): column for name, column in columns.items() if tree.hasParam(name)}
    return tree.transform(frame, params).drop("features")


def _first_leaf(node: _Node) -> int:
    return node.number if isinstance(node, Leaf) else _first_leaf(node.children[0])


def _went_left(split: _Split, row: Any) -> bool:
    return bool(_first_leaf(split.children[0]) <= row.leaf < _first_leaf(split.children[1]))


def _category_counts(trees: Sequence[Any], sending_left: Sequence[_Placed], size: int) -> dict[int, int]:
    """By feature. Only a split that lists more than half of the categories sends other values left."""
    chosen = {split.feature: (tree, split, path) for tree, split, path in sending_left}.values()
    tried = [(own, x) for own in chosen for x in range(max(own[1].categories) + 1, 2 * len(own[1].categories) + 1)]
    rows = _probed(trees, [(tree, _reaching(path) | {split.feature: x}) for (tree, split, path), x in tried], size)
    went_left = [
        (split.feature, x) for ((_, split, _), x), row in zip(tried, rows, strict=True) if _went_left(split, row)
    ]
    return dict(reversed(went_left))


def _turn_around(trees: Sequence[Any], sending_left: Sequence[_Placed], size: int) -> None:
    """So that every split sends only the values that it lists to its first child."""
    counts = _category_counts(trees, sending_left, size)
    for _, split, _ in sending_left:
        split.categories = frozenset(range(counts[split.feature])) - split.categories
        split.children.reverse()


def read_trees(trees: Sequence[Any], size: int, *, with_counts: bool) -> tuple[Splits, list[Leaf]]:
    """Of Spark's decision trees over Vectors of this size."""
    roots = [_parsed(tree.toDebugString, at) for at, tree in enumerate(trees)]
    placed = [(at, node, path) for at, root in enumerate(roots) for node, path in _walk(root)]
    checked_int("the number of nodes", len(placed), 1, limits.TREE_NODES, " Fit fewer or smaller trees.")
    asked = [each for each in placed if (with_counts if isinstance(each[1], Leaf) else each[1].threshold is None)]
    probes = [
        (tree, _reaching(path) | ({} if isinstance(node, Leaf) else {node.feature: _NO_CATEGORY}))
        for tree, node, path in asked
    ]
    sending_left = list[_Placed]()
    for (tree, node, path), row in zip(asked, _probed(trees, probes, size), strict=True):
        if isinstance(node, _Split):
            if _went_left(node, row):
                sending_left.append((tree, node, path))
        elif row.leaf == node.number:
            node.counts = row.counts.toArray().tolist()
        else:
            raise ValueError("its trees do not split as their toDebugString says. This Spark is not supported.")
    _turn_around(trees, sending_left, size)
    nodes = [node for root in roots for node, _ in _walk(root)]
    splits = [node for node in nodes if isinstance(node, _Split)]
    listed = [sorted(split.categories) for split in splits if split.threshold is None]
    return Splits(
        [LEAF if isinstance(node, Leaf) else node.feature for node in nodes],
        [split.threshold for split in splits],
        list(map(len, listed)),
        list(itertools.chain(*listed)),
    ), [node for node in nodes if isinstance(node, Leaf)]
