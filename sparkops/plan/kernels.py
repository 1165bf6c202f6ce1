"""Running a plan's kernels over Arrow arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from sparkops.ops.arrays import allowance
from sparkops.ops.errors import BatchTooLarge, ColumnError
from sparkops.plan.steps import Node

Columns = list[pa.Array]


def apply_node(node: Node, columns: Sequence[pa.Array]) -> pa.Array:
    try:
        return node.step.op.apply(*columns)
    except ColumnError as error:
        raise error.about(node.step.stage, node.step.shown_inputs) from None


@dataclass(frozen=True)
class Kernels:
    """Nodes, with the slots that they are given and the slots that are wanted back."""

    nodes: Sequence[Node]
    given: Sequence[int]
    wanted: Sequence[int]

    def run(self, batches: Iterable[Columns]) -> Iterator[Columns]:
        """The wanted columns, in as many runs of rows as memory calls for."""
        for columns in batches:
            yield from self._run(columns)

    def _run(self, columns: Columns) -> Iterator[Columns]:
        values, allowed = dict(zip(self.given, columns, strict=True)), allowance.left.get()
        try:
            for node in self.nodes:
                values[node.slot] = apply_node(node, [values[slot] for slot in node.args])
        except BatchTooLarge:
            values.clear()
            allowance.left.set(allowed)
        else:
            yield [values[slot] for slot in self.wanted]
            return
        half = len(columns[0]) // 2
        yield from self._run([column[:half] for column in columns])
        yield from self._run([column[half:] for column in columns])


def gathered(batches: Iterable[Columns], rows: int, size: int = 32 * 2**20) -> Iterator[Columns]:
    """Join small batches until they reach `rows` rows or `size` bytes, to spread a kernel's fixed costs."""
    waiting: list[Columns] = []
    have_rows = have_size = 0
    for batch in batches:
        waiting.append(batch)
        have_rows += len(batch[0])
        have_size += sum(column.get_total_buffer_size() for column in batch)
        if have_rows >= rows or have_size >= size:
            yield _joined(waiting)
            waiting, have_rows, have_size = [], 0, 0
    if waiting:
        yield _joined(waiting)


def _joined(batches: list[Columns]) -> Columns:
    return batches[0] if len(batches) == 1 else [pa.concat_arrays(parts) for parts in zip(*batches, strict=True)]
