"""What a column's positions and ids stand for."""

import functools
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from sparkops.ops import limits
from sparkops.ops.arrays.text import to_text
from sparkops.ops.base import InputNames
from sparkops.ops.errors import subject
from sparkops.ops.types import is_vector, rank
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Node

# Spark copies a column's metadata into every plan and file.
MOST_IN_METADATA, _MOST_LETTERS = 1000, 100_000
_LETTERS_AROUND = 22  # The JSON that holds one name.
_NULL, _UNSEEN = "<null>", "<unseen>"


def _unique(names: list[str]) -> list[str]:
    """A repeated name gets `#2`, `#3` and so on."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    counts, result = dict[str, int](), []
    for name in names:
        counts[name] = counts.get(name, 0) + 1
        while counts[name] > 1 and f"{name}#{counts[name]}" in taken:
            counts[name] += 1
        result.append(f"{name}#{counts[name]}" if counts[name] > 1 else name)
    return result


class _Naming:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.makers = plan, {node.slot: node for node in plan.nodes}
        self.named = {slot: list(spec.names) for slot, spec in enumerate(plan.specs) if spec.names}

    def labelled(self, slot: int) -> Node | None:
        """The step that gave this slot's ids to labels."""
        while (node := self.makers.get(slot)) and self.plan.specs[slot].inherits_ids:
            slot = node.args[0]
        return node if node and node.step.op.first_label_id is not None else None

    def labels_of(self, node: Node) -> pa.Array:
        return node.step.op.labels_as(self.plan.sources(node)[0].type)

    def id_labels(self, slot: int, count: int) -> list[str]:
        texts: list[Any] = []
        if (maker := self.makers.get(slot)) and (own := maker.step.op.id_names()):
            texts = own[:count]
        elif node := self.labelled(slot):
            unseen = min(node.step.op.first_label_id or 0, count) - 1
            texts = [_NULL][: unseen + 1] + [_UNSEEN if unseen == 1 else f"<unseen {at + 1}>" for at in range(unseen)]
            texts += to_text(self.labels_of(node)[: count - len(texts)]).to_pylist()
        return [*texts, *map(str, range(len(texts), count))]

    def id_names(self, slot: int, column: str, count: int) -> list[str]:
        column = node.step.inputs[0] if (node := self.labelled(slot)) else column
        return [f"{column}={text}" for text in self.id_labels(slot, count)]

    def positions(self, slot: int, column: str) -> list[str]:
        spec = self.plan.specs[slot]
        return self.named.get(slot) or (
            [f"{column}_{at}" for at in range(spec.size or 0)] if rank(spec.type) else [column]
        )

    def part(self, slot: int, column: str) -> InputNames:
        return InputNames(
            functools.partial(self.positions, slot, column),
            functools.partial(self.id_names, slot, column),
            functools.partial(self.id_labels, slot),
            column,
            slot in self.named,
        )

    def name(self, nodes: Iterable[Node], most: int) -> None:
        for node in nodes:
            size = self.plan.specs[node.slot].size
            if size and size <= most:
                own = node.step.op.position_names(*map(self.part, node.args, node.step.inputs))
                if own and len(own) == size:
                    self.named[node.slot] = own


def feature_names(plan: Plan, column: str) -> list[str]:
    node = plan.written(column, "Feature names")
    spec, needed = plan.specs[node.slot], plan.only_for([node.slot]).nodes
    about = subject("Feature names", [column])
    if rank(spec.type) and not spec.size:
        loose = (
            name for name, of in zip(node.step.inputs, plan.sources(node), strict=True) if rank(of.type) and not of.size
        )
        raise ValueError(
            f'{about} has no fixed length, since "{next(loose, column)}" has none. Pad it, or use VectorSizeHint.'
        )
    if (spec.size or 0) > limits.NAMES:
        raise ValueError(f"{about} has {spec.size:,} positions, past the limit of {limits.NAMES:,}. Use fewer buckets.")
    naming = _Naming(plan)
    naming.name(needed, limits.NAMES)
    return _unique(naming.positions(node.slot, node.step.output))


def position_names(plan: Plan, slot: int) -> list[str]:
    naming = _Naming(plan)
    naming.name(plan.only_for([slot]).nodes, limits.NAMES)
    return _unique(naming.positions(slot, ""))


def known_names(plan: Plan, slot: int) -> list[str]:
    """The names that a small Vector came with, or got from its parts."""
    naming = _Naming(plan)
    naming.name(plan.only_for([slot]).nodes, MOST_IN_METADATA)
    return naming.named.get(slot, [])


def for_metadata(plan: Plan) -> dict[int, list[str]]:
    """By slot, the names of the output Vectors that have few and short ones. The last Vectors get the room first."""
    naming, found, room = _Naming(plan), {}, _MOST_LETTERS
    naming.name(plan.nodes, MOST_IN_METADATA)
    for slot in sorted(naming.named.keys() & plan.outputs.values(), reverse=True):
        letters = sum(len(name) + _LETTERS_AROUND for name in naming.named[slot])
        if is_vector(plan.specs[slot].type) and letters <= room:
            found[slot], room = _unique(naming.named[slot]), room - letters
    return found


def labels(plan: Plan, column: str) -> list[Any]:
    slot = plan.written(column, "labels").slot
    if not (node := (naming := _Naming(plan)).labelled(slot)):
        raise ValueError(f"{subject('labels', [column])} holds no ids of a Vocabulary or a LabelEncode.")
    values = [None] * (node.step.op.first_label_id or 0) + naming.labels_of(node).to_pylist()
    return values + [None] * ((plan.specs[slot].ids or 0) - len(values))
