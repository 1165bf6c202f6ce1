"""What `engine="auto"` picks, and the order in which the steps then run. docs/performance.md has the figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkops.engine import native
from sparkops.engine.versions import Spark
from sparkops.ops import AnyReduce, BestIndex, Bucketize, Op, Pick, Vocabulary
from sparkops.ops.types import Spec, is_vector, rank, to_ddl
from sparkops.plan.binding import Node, Plan, Step

_ORDER = ("native", "arrow", "pandas")


def prefers_native(op: Op, sources: Sequence[Spec], spark: Spark) -> bool:
    """Crossing into Python costs more than most native expressions do. These are the exceptions."""
    source = sources[0].type
    if not native.supports(op, sources):
        return False
    if is_vector(source) and not isinstance(op, AnyReduce | BestIndex | Pick):
        return False  # SQL makes a sparse Vector dense piece by piece.
    if isinstance(op, Vocabulary):
        return len(op.labels) <= 32  # SQL compares with each label in turn.
    if isinstance(op, Bucketize):
        # Large tables slow planning down, and an interpreted lambda for each element is slower than the crossing.
        return len(op.boundaries) <= 4096 and (not rank(source) or spark.compiles_lambdas)
    return True


def engine_for(step: Step, sources: Sequence[Spec], spark: Spark) -> str:
    if step.engine == "native" and not native.supports(step.op, sources):
        types = ", ".join(dict.fromkeys(to_ddl(source.type) for source in sources))
        raise ValueError(
            f'{step.subject} is {types}, for which this op has no native expression. Set engine to "auto".'
        )
    if step.engine != "auto":
        return step.engine
    return "native" if prefers_native(step.op, sources, spark) else "arrow"


@dataclass(frozen=True)
class Phase:
    """Steps that run together: in one crossing into Python, or as native projections."""

    engine: str
    nodes: list[Node]


def phases_of(plan: Plan, spark: Spark) -> list[Phase]:
    engines = {node.slot: engine_for(node.step, plan.sources(node), spark) for node in plan.nodes}
    after_python, before_python = set[int](), set[int]()
    for node in plan.nodes:
        if engines[node.slot] != "native" or after_python.intersection(node.args):
            after_python.add(node.slot)
    for node in reversed(plan.nodes):
        if engines[node.slot] != "native" or node.slot in before_python:
            before_python.update((node.slot, *node.args))

    # A step between two in Python stays there, and all take a transport that the user asked for, to cross once.
    transport = "pandas" if any(node.step.engine == "pandas" for node in plan.nodes) else "arrow"
    turns: dict[int, int] = {}
    by_turn: dict[int, list[Node]] = {}
    for node in plan.nodes:
        in_python = node.step.engine == "auto" and node.slot in after_python and node.slot in before_python
        engine = transport if in_python else engines[node.slot]
        earliest = max(turns.get(slot, 0) for slot in node.args)
        turns[node.slot] = earliest + (_ORDER.index(engine) - earliest) % len(_ORDER)
        by_turn.setdefault(turns[node.slot], []).append(node)
    return [Phase(_ORDER[turn % len(_ORDER)], by_turn[turn]) for turn in sorted(by_turn)]
