"""What `engine="auto"` picks, and the order in which the steps then run. docs/performance.md has the figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkops.engine import native
from sparkops.engine.versions import Spark
from sparkops.ops import AnyReduce, BestIndex, Bucketize, Op, Pick, Vocabulary
from sparkops.ops.types import Spec, is_vector, rank, to_ddl
from sparkops.plan.binding import Node, Plan, Step

_ORDER = ("native", "arrow", "pandas")
_MOST_NATIVE_BUCKETIZES = {"arrow": 100, "pandas": 256}


@dataclass(frozen=True)
class Rule:
    spark: Spark
    transport: str
    """How `"auto"` crosses into Python."""
    bucketizes: int = 1

    @classmethod
    def of(cls, plan: Plan, spark: Spark) -> "Rule":
        # Before `arrow_udf`, Arrow means `mapInArrow`, which blocks pushdown and pruning. So it is kept for when there
        # is no other column to push down on, and for Vectors, which a pandas UDF cannot return.
        reads_all = len({path for path in plan.inputs if len(path) == 1}) == len(plan.schema.fields)
        makes_vectors = any(is_vector(plan.specs[node.slot].type) for node in plan.nodes)
        asked = {node.step.engine for node in plan.nodes}
        arrow = spark.has_arrow_udf or reads_all or makes_vectors or "arrow" in asked
        bucketizes = sum(isinstance(node.step.op, Bucketize) for node in plan.nodes)
        return cls(spark, "arrow" if arrow and "pandas" not in asked else "pandas", bucketizes)

    def prefers_native(self, op: Op, source: Spec) -> bool:
        """Crossing into Python costs more than most native expressions do. These are the exceptions."""
        if is_vector(source.type) and not isinstance(op, AnyReduce | BestIndex | Pick):
            return False  # SQL makes a sparse Vector dense piece by piece.
        if isinstance(op, Vocabulary):
            return len(op.labels) <= 32  # SQL compares with each label in turn.
        if not isinstance(op, Bucketize):
            return True
        if len(op.boundaries) > 4096:
            return False  # The tables would take longer to plan than to use.
        if self.bucketizes > _MOST_NATIVE_BUCKETIZES[self.transport]:
            return False  # One row's code and tables outgrow the CPU's caches, where a kernel takes a column at a time.
        # An interpreted lambda with more than two comparisons for each element is slower than the crossing.
        return not rank(source.type) or self.spark.compiles_lambdas or len(op.boundaries) <= 3

    def engine_for(self, step: Step, sources: Sequence[Spec]) -> str:
        supported = native.supports(step.op, sources)
        if step.engine == "native" and not supported:
            types = ", ".join(dict.fromkeys(to_ddl(source.type) for source in sources))
            raise ValueError(f'{step.subject} is {types}, for which it has no native expression. Set engine to "auto".')
        if step.engine != "auto":
            return step.engine
        return "native" if supported and self.prefers_native(step.op, sources[0]) else self.transport


@dataclass(frozen=True)
class Phase:
    """Steps that run together: in one crossing into Python, or as native projections."""

    engine: str
    nodes: list[Node]


def phases_of(plan: Plan, spark: Spark) -> list[Phase]:
    rule = Rule.of(plan, spark)
    engines = {node.slot: rule.engine_for(node.step, plan.sources(node)) for node in plan.nodes}
    after_python, before_python = set[int](), set[int]()
    for node in plan.nodes:
        if engines[node.slot] != "native" or after_python.intersection(node.args):
            after_python.add(node.slot)
    for node in reversed(plan.nodes):
        if engines[node.slot] != "native" or node.slot in before_python:
            before_python.update((node.slot, *node.args))

    # A step between two in Python stays there, so that the plan crosses once.
    turns: dict[int, int] = {}
    by_turn: dict[int, list[Node]] = {}
    for node in plan.nodes:
        in_python = node.step.engine == "auto" and node.slot in after_python and node.slot in before_python
        engine = rule.transport if in_python else engines[node.slot]
        earliest = max(turns.get(slot, 0) for slot in node.args)
        turns[node.slot] = earliest + (_ORDER.index(engine) - earliest) % len(_ORDER)
        by_turn.setdefault(turns[node.slot], []).append(node)
    return [Phase(_ORDER[turn % len(_ORDER)], by_turn[turn]) for turn in sorted(by_turn)]
