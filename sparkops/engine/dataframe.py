"""Running a plan on a DataFrame."""

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame, SparkSession

from sparkops.engine.backend import Backend
from sparkops.engine.jvm.backend import JvmBackend
from sparkops.engine.planner import phases_of
from sparkops.engine.python.backend import ArrowBackend, PandasBackend
from sparkops.engine.schemas import schema_of, tells_apart
from sparkops.engine.sql.backend import SqlBackend
from sparkops.engine.versions import SparkVersion
from sparkops.engine.workspace import Slots
from sparkops.plan.binding import Plan
from sparkops.plan.schema import Field, Schema
from sparkops.plan.steps import Step


def backends_of(session: SparkSession | None) -> list[Backend]:
    version = SparkVersion.of(session)
    return [JvmBackend(session), SqlBackend(version), ArrowBackend(version), PandasBackend(version)]


def require_spark(frame: object) -> None:
    if not hasattr(frame, "sparkSession"):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise TypeError(
            f"A stage takes a Spark DataFrame, not {kind}. Pass spark.createDataFrame(frame), or export a fitted model "
            "and apply it with sparkops.load."
        )


def bind(
    frame: DataFrame,
    steps: Sequence[Step] = (),
    later_outputs: Sequence[str] = (),
    *,
    recorded: Sequence[Field] = (),
    needs_all: bool = False,
) -> Plan:
    """`later_outputs` are those of steps that are still to be added. `Plan` explains the keywords."""
    require_spark(frame)
    sensitive = tells_apart(frame.sparkSession, [*frame.columns, *(step.output for step in steps), *later_outputs])
    schema = schema_of(frame.schema)
    plan = Plan(schema, steps, case_sensitive=sensitive, recorded=Schema(recorded), needs_all=needs_all)
    plan.refuse_field_outputs()
    return plan


def compute(frame: DataFrame, plan: Plan, wanted: Iterable[int]) -> Slots:
    slots, wanted = Slots(frame, plan), set(wanted)
    phases = phases_of(plan, backends_of(frame.sparkSession))
    last_reads = {slot: at for at, phase in enumerate(phases) for node in phase.nodes for slot in node.args}
    for at, (backend, nodes) in enumerate(phases):
        backend.run(slots, nodes, {n.slot for n in nodes if n.slot in wanted or last_reads.get(n.slot, at) > at})
    return slots


def transform(frame: DataFrame, plan: Plan) -> DataFrame:
    return compute(frame, plan, plan.outputs.values()).with_outputs()
