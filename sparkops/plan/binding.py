"""Binding steps to the columns of a table: every name and type is checked here, before any row is read."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sparkops.ops import Cast, Op
from sparkops.ops.errors import ColumnError, subject
from sparkops.ops.types import Spec, element, is_vector, rank, to_ddl
from sparkops.plan.conform import mistyped
from sparkops.plan.schema import Field, MissingColumn, Path, Schema

ENGINES = ("auto", "native", "arrow", "pandas")


@dataclass(frozen=True)
class Step:
    """An op with its column names."""

    op: Op
    inputs: Sequence[str]
    output: str
    stage: str
    """The name that the user knows it by, for messages."""
    engine: str = "auto"

    @property
    def subject(self) -> str:
        return subject(self.stage, self.inputs)


@dataclass(frozen=True)
class Node:
    """A step that reads and writes slots. Unlike a name, a slot is never reused."""

    step: Step
    args: tuple[int, ...]
    slot: int


class Plan:
    def __init__(self, schema: Schema, steps: Iterable[Step] = (), trained_on: Schema | None = None) -> None:
        """Columns are read as the types in `trained_on`, where that is given."""
        self.schema = schema
        self._trained_on = trained_on
        self._converted: dict[Path, int] = {}
        self.specs: list[Spec] = []
        """By slot."""
        self.inputs: dict[Path, int] = {}
        self.nodes: list[Node] = []
        self._written: dict[str, Node] = {}
        for step in steps:
            self.add(step)

    @property
    def outputs(self) -> dict[str, int]:
        return {node.step.output: node.slot for node in self._written.values()}

    def sources(self, node: Node) -> list[Spec]:
        return [self.specs[slot] for slot in node.args]

    def slot_of(self, name: str, stage: str) -> int:
        """The slot that holds the column after the steps so far."""
        if name.lower() in self._written:
            return self._written[name.lower()].slot
        try:
            try:
                path, field = self.schema.find(name)
            except MissingColumn:  # Again, for a message that knows the columns made so far.
                made = [Field(output) for output in self.outputs if output not in self.schema]
                path, field = Schema([*self.schema.fields, *made]).find(name)
            if path not in self.inputs:
                self.inputs[path] = self._new_slot(field.spec)
                if self._trained_on:
                    self._convert(path, name, stage, self._trained_on.find(name)[1].spec)
        except ColumnError as error:
            raise error.about(stage, [name]) from None
        return self._converted.get(path, self.inputs[path])

    def _convert(self, path: Path, name: str, stage: str, trained: Spec) -> None:
        slot = self.inputs[path]
        have, wanted = self.specs[slot].type, trained.type
        if have == wanted:
            self.specs[slot] = replace(trained, size=self.specs[slot].size or trained.size)
        if have == wanted or element(wanted) == pa.string():  # Ops that take text judge other types for themselves.
            return
        from_whole = pa.types.is_integer(element(have)) or element(have) == pa.string()
        exact = pa.types.is_floating(element(wanted)) or (from_whole and pa.types.is_integer(element(wanted)))
        if not exact or rank(have) != rank(wanted) or is_vector(wanted):
            raise mistyped(f"is {to_ddl(have)}", wanted)
        self._converted[path] = self._new_slot(trained)
        self.nodes.append(
            Node(Step(Cast(to_ddl(element(wanted))), [name], name, stage), (slot,), self._converted[path])
        )

    def check_output(self, output: str, inputs: Sequence[str], stage: str) -> None:
        taken = output in self.schema or output.lower() in self._written
        if taken and output.lower() not in [name.lower() for name in inputs]:
            raise ValueError(
                f"{subject(stage, [output])} already exists. Choose another output name, or drop it first."
            )

    def add(self, step: Step) -> None:
        args = tuple(self.slot_of(name, step.stage) for name in step.inputs)
        self.check_output(step.output, step.inputs, step.stage)
        sources = [self.specs[slot] for slot in args]
        op = step.op.resolve(*sources)
        try:
            spec = op.output(*sources)
        except ColumnError as error:
            raise error.about(step.stage, _culprits(op, step.inputs, sources)) from None
        node = Node(replace(step, op=op), args, self._new_slot(spec))
        self.nodes.append(node)
        self._written[step.output.lower()] = node

    def _new_slot(self, spec: Spec) -> int:
        self.specs.append(spec)
        return len(self.specs) - 1

    def only_for(self, slots: Iterable[int]) -> "Plan":
        """The plan without what these slots do not need."""
        needed = set(slots)
        for node in reversed(self.nodes):
            if node.slot in needed:
                needed.update(node.args)
        pruned = copy.copy(self)
        pruned.nodes = [node for node in self.nodes if node.slot in needed]
        pruned.inputs = {path: slot for path, slot in self.inputs.items() if slot in needed}
        pruned.schema = Schema(pruned.input_fields())
        return pruned

    def input_fields(self) -> list[Field]:
        """The part of the schema that the plan reads."""
        return _fields_of([(path, self.specs[slot]) for path, slot in self.inputs.items()])


def _culprits(op: Op, names: Sequence[str], sources: Sequence[Spec]) -> Sequence[str]:
    """Of several columns that an op refuses, the first that it refuses along with only those before it."""
    for count in range(1, len(names)):
        try:
            op.output(*sources[:count])
        except ColumnError:
            return [names[count - 1]]
        except ValueError:  # The op takes a fixed number of columns.
            return names
    return names[-1:]


def _fields_of(columns: list[tuple[Path, Spec]]) -> list[Field]:
    fields = [Field(path[0], to_ddl(spec.type), spec.size, spec.ids) for path, spec in columns if len(path) == 1]
    for parent in dict.fromkeys(path[0] for path, _ in columns if len(path) > 1):
        inside = [(path[1:], spec) for path, spec in columns if path[0] == parent]
        fields.append(Field(parent, "struct", fields=_fields_of(inside)))
    return fields
