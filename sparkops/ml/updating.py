"""Updating steps with new rows, in as few scans as their dependencies allow. No id changes its meaning."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from sparkops.engine.collector import scan_of
from sparkops.ml.learner import Learner, Learnt
from sparkops.ops.arrays.buffers import Flat
from sparkops.ops.base import FromSparkML
from sparkops.ops.errors import ColumnError
from sparkops.plan.binding import Plan
from sparkops.plan.names import position_names
from sparkops.plan.steps import Node, Step
from sparkops.stats.collector import collect


class Growth(NamedTuple):
    """Of one step that gives ids to labels."""

    at: int
    """Its place among the steps that were given."""
    column: str
    gained: int
    ids: int
    limit: int | None
    """Its `maxSize`, if it is full."""
    shares: Flat
    """For each label, its share of the new rows' values."""

    def __str__(self) -> str:
        full = f". It is full: maxSize is {self.limit:,}, so further values stay unseen" if self.limit else ""
        return f'"{self.column}" gained {self.gained:,} id{"s" * (self.gained != 1)}, and has {self.ids:,}{full}'


class Update(NamedTuple):
    steps: list[list[Step]]
    """What takes the place of each of those that were given."""
    growth: list[Growth]
    changed: set[int]
    """The places of the steps that have learnt something."""


@dataclass
class _Bound:
    plan: Plan
    nodes: list[list[Node]]
    """For each of the steps that were given, those that now stand in its place."""
    others: dict[int, list[int]]
    """For a step that learns, the slots of the further columns that it reads."""

    def learner(self, places: Sequence[int]) -> Learner:
        nodes = [node for at in places for node in self.nodes[at]]
        return Learner.by_kind[(nodes[0].step.update or {})["kind"]](self.plan, nodes, self.others[places[0]])


def _new_positions(old: Plan, old_slot: int, new: Plan, new_slot: int) -> Flat:
    """For each position of a Vector that has grown, where it was, or -1."""
    before = {name: at for at, name in enumerate(position_names(old, old_slot))}
    return np.array([before.get(name, -1) for name in position_names(new, new_slot)], np.int64)


def _bind(
    plan: Plan, steps: Sequence[Sequence[Step]], old: _Bound | None = None, own: frozenset[int] = frozenset()
) -> _Bound:
    """`plan` has no steps yet. A step follows a column that has grown since `old`, unless it is a learner's `own`."""
    bound, slots = _Bound(plan, [], {}), dict[int, int]()
    for at, group in enumerate(steps):
        bound.nodes.append([])
        for step in group:
            if step.update:
                bound.others[at] = [plan.slot_of(name, step.stage) for name in step.update.get("reads", ())]
            if old and at not in own and (source := (was := old.nodes[at][0]).args[0]) in slots:
                before, after = old.plan.specs[source], plan.specs[slots[source]]
                if (before.ids, before.size) != (after.ids, after.size):
                    positions = functools.partial(_new_positions, old.plan, source, plan, slots[source])
                    try:
                        step = replace(step, op=was.step.op.grown(before, after, positions))
                    except ColumnError as error:
                        raise error.about(step.stage, step.inputs) from None
            plan.add(step)
            bound.nodes[at].append(plan.nodes[-1])
        if old and group:
            slots[old.nodes[at][0].slot] = plan.nodes[-1].slot
    return bound


def _learners_in(bound: _Bound) -> Iterator[list[int]]:
    nodes, taken = [node for (node,) in bound.nodes], set[int]()
    for at, node in enumerate(nodes):
        if node.step.update and at not in taken:
            taken.update(places := Learner.by_kind[node.step.update["kind"]].places(bound.plan, nodes, at))
            yield places


def _ready(bound: _Bound, waiting: Sequence[list[int]]) -> list[tuple[list[int], Learner]]:
    """Those that read nothing which a waiting one makes."""
    learners = [(places, bound.learner(places)) for places in waiting]
    unknown = {node.slot for _, learner in learners for node in learner.nodes}
    for node in bound.plan.nodes:
        if not unknown.isdisjoint(node.args):
            unknown.add(node.slot)
    return [(places, learner) for places, learner in learners if unknown.isdisjoint(learner.read_slots)]


def _learnt(frame: DataFrame, plan: Plan, learners: Sequence[Learner]) -> Iterator[Learnt]:
    asked = [learner.requests() for learner in learners]
    purpose = f"update {', '.join(dict.fromkeys(learner.first.step.stage for learner in learners))}"
    scan, requests = scan_of(frame, plan, purpose), [each for own in asked for each in own]
    results = iter(collect(scan, requests).results if requests else ())
    for learner, own in zip(learners, asked, strict=True):
        try:
            yield learner.learn(list(itertools.islice(results, len(own))))
        except ColumnError as error:
            raise error.about(learner.first.step.stage, learner.first.step.inputs) from None


def _refuse_changed_inputs(bound: _Bound, changed: set[int]) -> None:
    causes: dict[int, str] = {}
    for at, node in ((at, node) for at, own in enumerate(bound.nodes) for node in own):
        cause = next((causes[slot] for slot in node.args if slot in causes), None)
        if cause and isinstance(node.step.op, FromSparkML) and node.step.op.is_fitted:
            raise ValueError(
                f'update: {node.step.stage} was fitted on what is made from "{cause}", which these rows would change. '
                "Export and update only the outputs before it, and then fit it again."
            )
        if cause or at in changed:
            causes[node.slot] = cause or node.step.output


def update(frame: DataFrame, given: Sequence[Step], new_plan: Callable[[], Plan]) -> Update:
    """`new_plan` gives a plan with no steps on the frame."""
    steps, growth, changed = [[step] for step in given], list[Growth](), set[int]()
    bound = old = _bind(new_plan(), steps)
    waiting = list(_learners_in(old))
    own = frozenset(at for places in waiting for at in places)
    for places in waiting:  # Each that cannot be updated says so before any scan.
        old.learner(places).requests()
    while ready := _ready(bound, waiting):
        for (places, _), learnt in zip(ready, _learnt(frame, bound.plan, [each for _, each in ready]), strict=True):
            for at, replacing in zip(places, learnt.steps, strict=True):
                steps[at] = list(replacing)
                changed |= {at} if learnt.has_changed else set()
                if given[at].update:
                    before, after = (getattr(each.op, "ids", 0) for each in (given[at], replacing[0]))
                    growth.append(Growth(at, given[at].output, after - before, after, learnt.limit, learnt.shares))
        _refuse_changed_inputs(old, changed)
        done = {places[0] for places, _ in ready}
        waiting, bound = [places for places in waiting if places[0] not in done], _bind(new_plan(), steps, old, own)
    followed = [
        [replace(step, op=node.step.op) for step, node in zip(*pair, strict=True)]
        for pair in zip(steps, bound.nodes, strict=True)
    ]
    return Update(followed, sorted(growth, key=lambda each: each.at), changed)
