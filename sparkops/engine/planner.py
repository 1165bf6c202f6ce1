"""Which backend runs each step of a plan, and in what order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sparkops.engine.backend import Backend
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Node


class Phase(NamedTuple):
    """Steps that one backend runs together."""

    backend: Backend
    nodes: list[Node]


def _costs(plan: Plan, backends: Sequence[Backend]) -> dict[int, dict[Backend, float]]:
    """For each node's slot, the backends that may run it."""
    costs: dict[int, dict[Backend, float]] = {node.slot: {} for node in plan.nodes}
    for backend in backends:
        able = []
        for node in plan.nodes:
            if node.step.engine in ("auto", backend.name):
                if not (refusal := backend.refusal(node, plan)):
                    able.append(node)
                elif node.step.engine == backend.name:
                    raise ValueError(f'{node.step.subject} {refusal}. Set engine to "auto".')
        for node, cost in zip(able, backend.costs(plan, able), strict=True):
            costs[node.slot][backend] = cost
    return costs


def _in_or_after_python(plan: Plan, chosen: Mapping[int, Backend]) -> set[int]:
    slots = set[int]()
    for node in plan.nodes:
        if chosen[node.slot].in_python or slots.intersection(node.args):
            slots.add(node.slot)
    return slots


def _chosen(plan: Plan, backends: Sequence[Backend]) -> dict[int, Backend]:
    """The cheapest, except that a step between two in Python stays there, so that the rows make one round trip."""
    costs = _costs(plan, backends)
    chosen = {slot: min(own, key=own.__getitem__) for slot, own in costs.items()}
    after_python, before_python = _in_or_after_python(plan, chosen), set[int]()
    for node in reversed(plan.nodes):
        if chosen[node.slot].in_python or node.slot in before_python:
            before_python.update((node.slot, *node.args))
    for slot in after_python & before_python:
        in_python = [backend for backend in costs[slot] if backend.in_python]
        chosen[slot] = min(in_python, key=costs[slot].__getitem__, default=chosen[slot])
    return chosen


def phases_of(plan: Plan, backends: Sequence[Backend]) -> list[Phase]:
    """The backends take turns, and each runs all its steps whose inputs are ready."""
    chosen, turns, phases = _chosen(plan, backends), dict[int, int](), dict[int, Phase]()
    for node in plan.nodes:
        backend, earliest = chosen[node.slot], max(turns.get(slot, 0) for slot in node.args)
        turns[node.slot] = earliest + (backends.index(backend) - earliest) % len(backends)
        phases.setdefault(turns[node.slot], Phase(backend, [])).nodes.append(node)
    return [phases[turn] for turn in sorted(phases)]


def left_for_python(plan: Plan, backends: Sequence[Backend]) -> list[Node]:
    """The last steps, which a scan that ends in Python runs there itself, to spare the rows a round trip."""
    chosen = _chosen(plan, backends)
    left = _in_or_after_python(plan, chosen)
    for node in reversed(plan.nodes):
        if node.slot not in left or not (node.step.engine == "auto" or chosen[node.slot].in_python):
            left.difference_update((node.slot, *node.args))
    return [node for node in plan.nodes if node.slot in left]
