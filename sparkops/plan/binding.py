"""Binding steps to the columns of a table: every name and type is checked here, before any row is read."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sparkops.ops import Cast, Op
from sparkops.ops.errors import ColumnError, listing, subject
from sparkops.ops.fixed_width import FixedWidth
from sparkops.ops.types import Spec, element, from_ddl, is_plain_label, is_vector, mistyped, rank, to_ddl
from sparkops.plan.schema import Field, MissingColumn, Path, Schema

ENGINES = ("auto", "jvm", "native", "arrow", "pandas")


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
    def __init__(
        self,
        schema: Schema,
        steps: Iterable[Step] = (),
        trained_on: Schema | None = None,
        *,
        case_sensitive: bool = False,
    ) -> None:
        """Columns are read as the types in `trained_on`, where that is given."""
        self.schema = schema
        self.case_sensitive = case_sensitive
        self._trained_on = trained_on
        self._converted: dict[Path, int] = {}
        self._once_text: set[int] = set()
        """Inputs that were text in training, and now have a type whose text may be spelt otherwise."""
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

    def key(self, name: str) -> str:
        """Names with one key are one column."""
        return name if self.case_sensitive else name.lower()

    def is_given(self, name: str) -> bool:
        return self.key(name) in map(self.key, self.schema.spellings(name))

    def _exists(self, name: str) -> bool:
        return self.key(name) in self._written or self.is_given(name)

    def _spelt(self, name: str) -> str:
        """A name that no column has exactly finds one in another letter case."""
        if self._exists(name) or not self.case_sensitive:
            return name
        alike = {*self.schema.spellings(name), *(each for each in self._written if each.lower() == name.lower())}
        if len(alike) > 1:
            raise ColumnError(f"is ambiguous: it could be {listing(sorted(alike))}. Spell it as one of them.")
        return alike.pop() if alike else name

    def sources(self, node: Node) -> list[Spec]:
        return [self.specs[slot] for slot in node.args]

    def slot_of(self, name: str, stage: str, *, timestamps: bool = False) -> int:
        """The slot that holds the column after the steps so far."""
        slot = self._slot_of(name, stage)
        if not timestamps and pa.types.is_timestamp(element(self.specs[slot].type)):
            try:
                from_ddl(to_ddl(self.specs[slot].type))
            except ColumnError as error:
                raise error.about(stage, [name]) from None
        return slot

    def _slot_of(self, name: str, stage: str) -> int:
        try:
            if node := self._written.get(self.key(self._spelt(name))):
                return node.slot
            try:
                path, field = self.schema.find(name)
            except MissingColumn:  # Again, for a message that knows the columns made so far.
                made = [Field(output) for output in self.outputs if output not in self.schema]
                path, field = Schema([*self.schema.fields, *made]).find(name)
            if path not in self.inputs:
                self.inputs[path] = self._new_slot(field.read_as(timestamps=True))
                if self._trained_on:
                    self._convert(path, name, stage, self._trained_on.find(name)[1].read_as(timestamps=True))
        except ColumnError as error:
            raise error.about(stage, [name]) from None
        return self._converted.get(path, self.inputs[path])

    def _convert(self, path: Path, name: str, stage: str, trained: Spec) -> None:
        slot = self.inputs[path]
        have, wanted = self.specs[slot].type, trained.type
        if have == wanted:
            if trained.width and trained.width != self.specs[slot].width:
                self._add_conversion(path, FixedWidth(trained.width), name, stage, trained)
            self.specs[slot] = replace(trained, size=self.specs[slot].size or trained.size)
            return
        if (
            pa.types.is_timestamp(element(have))
            and pa.types.is_timestamp(element(wanted))
            and rank(have) == rank(wanted)
        ):
            return  # An op reads one with no zone in its own.
        if element(wanted) == pa.string():  # Ops that take text judge other types for themselves.
            if not is_plain_label(element(have)):
                self._once_text.add(slot)
            return
        from_whole = pa.types.is_integer(element(have)) or element(have) == pa.string()
        exact = pa.types.is_floating(element(wanted)) or (from_whole and pa.types.is_integer(element(wanted)))
        if not exact or rank(have) != rank(wanted) or is_vector(wanted):
            raise mistyped(f"is {to_ddl(have)}", wanted)
        self._add_conversion(path, Cast(to_ddl(element(wanted))), name, stage, trained)

    def _add_conversion(self, path: Path, op: Op, name: str, stage: str, trained: Spec) -> None:
        self._converted[path] = self._new_slot(trained)
        self.nodes.append(Node(Step(op, [name], name, stage), (self.inputs[path],), self._converted[path]))

    def check_output(self, output: str, inputs: Sequence[str], stage: str) -> None:
        if self._exists(output) and self.key(output) not in [self.key(self._spelt(name)) for name in inputs]:
            raise ValueError(
                f"{subject(stage, [output])} already exists. Choose another output name, or drop it first."
            )

    def add(self, step: Step) -> None:
        args = tuple(self._input_of(step, position) for position in range(len(step.inputs)))
        self.check_output(step.output, step.inputs, step.stage)
        sources = [self.specs[slot] for slot in args]
        for name, slot, source in zip(step.inputs, args, sources, strict=True):
            if slot in self._once_text and not step.op.converts:
                raise mistyped(f"is {to_ddl(source.type)}", pa.string()).about(step.stage, [name])
        op = step.op.resolve(*sources)
        try:
            spec = op.output(*sources)
        except ColumnError as error:
            raise error.about(step.stage, _culprits(op, step.inputs, sources)) from None
        node = Node(replace(step, op=op), args, self._new_slot(spec))
        self.nodes.append(node)
        self._written[self.key(step.output)] = node

    def _input_of(self, step: Step, position: int) -> int:
        try:
            return self.slot_of(step.inputs[position], step.stage, timestamps=step.op.takes_timestamps)
        except ValueError as error:
            raise ValueError(f"{error}{step.op.about_input(position)}") from None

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
    fields = [
        Field(path[0], to_ddl(spec.type), spec.size, spec.ids, width=spec.width)
        for path, spec in columns
        if len(path) == 1
    ]
    for parent in dict.fromkeys(path[0] for path, _ in columns if len(path) > 1):
        inside = [(path[1:], spec) for path, spec in columns if path[0] == parent]
        fields.append(Field(parent, "struct", fields=_fields_of(inside)))
    return fields
