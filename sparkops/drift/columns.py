"""Which columns of a plan are compared."""

from dataclasses import dataclass

import pyarrow as pa

from sparkops.ops.base import OfLabels, OfTrainingColumns
from sparkops.ops.types import element
from sparkops.plan.baseline import Bins, Distribution
from sparkops.plan.binding import Plan
from sparkops.plan.steps import Node

MOST_BINS = 20
"""Besides those for null, unseen and other values. More would add noise to the PSI of a small day."""
NO_BASELINE = (
    "The model has no baseline to compare with. Add one from its training rows, with "
    "export(ExportedModel(path=PATH), PATH, baseline=df, overwrite=True), or run the job that saves it again."
)


@dataclass(frozen=True)
class Column:
    """An input, or a column of ids."""

    name: str
    slot: int
    maker: Node | None = None
    """The step that gives the ids."""
    is_categorical: bool = False
    """Whether it is an input whose values have no order."""
    indexer: Node | None = None
    """A vocabulary that reads it, in whose column its new values show."""

    @property
    def first_label_id(self) -> int:
        """For a vocabulary's ids, of which 0 is null and the rest below this one are unseen. Otherwise 0."""
        return (self.maker.step.op.first_label_id or 0) if self.maker else 0

    def id_bins(self, ids: int) -> Bins:
        """A vocabulary's ids go by frequency, so its first labels get a bin each. Other ids get equal ranges."""
        if first := self.first_label_id:
            return Bins(boundaries=list(range(first, min(first + MOST_BINS + 1, ids))))
        return Bins(boundaries=sorted({ids * part // MOST_BINS for part in range(MOST_BINS)} - {0}))


def columns_of(plan: Plan, bound: Plan | None = None) -> list[Column]:
    """`bound` is the plan on some rows. What needs an optional column that they lack is left out."""
    readers: dict[int, list[Node]] = {}
    for node in plan.nodes:
        for slot in () if isinstance(node.step.op, OfTrainingColumns) else node.args:  # A row's key is new every day.
            readers.setdefault(slot, []).append(node)
    columns = {}
    for path, slot in plan.inputs.items():
        name, leaf, own = ".".join(path), element(plan.specs[slot].type), readers.get(slot, [])
        if not own:
            continue
        parsed = [n.slot for n in own if plan.parses_numbers(n)]
        if parsed:  # As from CSV. Its numbers tell more than its spellings.
            columns[name] = Column(name, parsed[0])
            continue
        are_labels = pa.types.is_integer(leaf) and all(isinstance(node.step.op, OfLabels) for node in own)
        indexer = next((node for node in own if node.step.op.first_label_id), None)
        columns[name] = Column(name, slot, None, are_labels or leaf in (pa.string(), pa.bool_()), indexer)
    inputs = set(map(plan.key, columns))
    for node in plan.nodes:
        if plan.specs[node.slot].ids and not plan.specs[node.slot].inherits_ids:
            name = node.step.output + ":ids" * (plan.key(node.step.output) in inputs)
            columns[name] = Column(name, node.slot, node)
    lacking = {old for old, new in bound.slots_for(plan).items() if new in bound.lacking} if bound else set()
    return [column for column in columns.values() if column.slot not in lacking]


def compared(plan: Plan, bound: Plan | None = None) -> list[tuple[Column, Distribution]]:
    """The plan's columns that its baseline describes."""
    if plan.baseline is None:
        raise ValueError(NO_BASELINE)
    known = {each.column: each for each in plan.baseline.columns}
    pairs = ((column, known[column.name]) for column in columns_of(plan, bound) if column.name in known)
    # With fewer outputs, the Cast whose numbers were counted may be gone.
    is_text = {slot: element(spec.type) == pa.string() for slot, spec in enumerate(plan.specs)}
    return [(column, own) for column, own in pairs if own.bins.values is not None or not is_text[column.slot]]
