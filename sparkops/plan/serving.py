"""Running a plan without Spark."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa

from sparkops.ops import Cast
from sparkops.ops.base import Shortcut
from sparkops.ops.buffers import single
from sparkops.ops.errors import ColumnError
from sparkops.ops.types import VECTOR, to_ddl
from sparkops.ops.vectors import Vectors
from sparkops.plan import tables
from sparkops.plan.binding import Node, Plan
from sparkops.plan.conform import conform, from_python, ready_test
from sparkops.plan.describe import describe
from sparkops.plan.kernels import Kernels, apply_node
from sparkops.plan.schema import Field, Path, Schema

Table = TypeVar("Table")
_BATCH_ROWS = 2**17
_MODEL = "Model"


class ServingPlan:
    """An exported model, as `sparkops.load` returns it. Threads can share one."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._outputs = plan.outputs
        self._kernels = Kernels(plan.nodes, list(plan.inputs.values()), list(self._outputs.values()))
        self._inputs = [(path, slot, ready_test(plan.specs[slot].type)) for path, slot in plan.inputs.items()]
        self._new_names = {name.lower(): name for name in self._outputs if name not in plan.schema}
        not_cast = {slot for node in plan.nodes if not _parses(node) for slot in node.args}
        self._only_parsed = set(plan.inputs.values()) - not_cast

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that the plan needs, with their Spark SQL types."""
        return {".".join(path): to_ddl(self._plan.specs[slot].type) for path, slot in self._plan.inputs.items()}

    @property
    def outputs(self) -> dict[str, str]:
        """The columns that the plan adds or replaces, with their Spark SQL types."""
        return {name: to_ddl(self._plan.specs[slot].type) for name, slot in self._outputs.items()}

    def __str__(self) -> str:
        return describe(self._plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return ServingPlan, (self._plan,)

    def transform(self, data: Table) -> Table:
        """Add the outputs to an Arrow table or a pandas frame, and return a new one of the same kind."""
        names = tables.column_names(data)
        self._check_free(names)
        schema = Schema(map(Field, names))
        columns = [self._read(data, names, schema, path, slot) for path, slot, _ in self._inputs]
        starts = range(0, len(columns[0]) if columns else 0, _BATCH_ROWS)
        pieces = list(self._kernels.run([column[at : at + _BATCH_ROWS] for column in columns] for at in starts))
        results = {
            name: pa.chunked_array([piece[at] for piece in pieces], self._plan.specs[slot].type)
            for at, (name, slot) in enumerate(self._outputs.items())
        }
        return tables.with_columns(data, results)

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Add the outputs to one row, and return a new dict."""
        if not isinstance(row, Mapping):
            raise TypeError(f"transform_row takes a dict, not {type(row).__name__}.")
        result = dict(row)
        if not self._new_names.keys().isdisjoint([str(name).lower() for name in row]):
            self._check_free([str(name) for name in row])
        values: list[Any] = [None] * len(self._plan.specs)
        for path, slot, ready in self._inputs:
            value = row.get(path[0], NotImplemented) if len(path) == 1 else NotImplemented
            values[slot] = value if value is None or ready(value) else self._read_cell(row, path, slot)
        for node, shortcut in self._shortcuts:
            args = [values[slot] for slot in node.args]
            value = shortcut(*args) if shortcut else NotImplemented
            values[node.slot] = self._through_kernel(node, args) if value is NotImplemented else value
        for name, slot in self._outputs.items():
            result[name] = values[slot]
        return result

    @staticmethod
    def to_csr(vectors: Any) -> Any:
        """A Vector column from `transform`, or a list of Vectors from `transform_row`, as a SciPy CSR matrix."""
        from scipy.sparse import csr_matrix

        cells = vectors if isinstance(vectors, pa.Array | pa.ChunkedArray) else pa.array(vectors, VECTOR)
        batch = Vectors.read(single(cells))
        if batch.rows.null.any():
            raise ValueError(f"to_csr: the Vector in row {batch.rows.null.argmax()} is null. Impute its parts first.")
        width = batch.sizes.max(initial=0)
        if (batch.sizes != width).any():
            raise ValueError(f"to_csr: the Vectors have sizes from {batch.sizes.min()} to {width}. Pad them first.")
        return csr_matrix((batch.values, batch.indices, batch.rows.offsets), (len(batch.sizes), width), copy=True)

    def log_to_mlflow(self, name: str = "features", **options: Any) -> Any:
        """Log the plan as a pyfunc model with its signature. `options` go to `mlflow.pyfunc.log_model`."""
        from sparkops.plan.mlflow_model import log_model

        return log_model(self._plan, name, **options)

    @cached_property
    def _shortcuts(self) -> list[tuple[Node, Shortcut | None]]:
        return [(node, node.step.op.shortcut(*self._plan.sources(node))) for node in self._plan.nodes]

    def _through_kernel(self, node: Node, args: list[Any]) -> Any:
        columns = [pa.array([arg], spec.type) for arg, spec in zip(args, self._plan.sources(node), strict=True)]
        return apply_node(node, columns)[0].as_py()

    def _check_free(self, names: Sequence[str]) -> None:
        for name in names:
            if name.lower() in self._new_names:
                raise ColumnError("already exists, and the model would add it. Drop it first.").about(_MODEL, [name])

    def _read(self, data: Any, names: list[str], schema: Schema, path: Path, slot: int) -> pa.Array:
        spec = self._plan.specs[slot]
        try:
            column = tables.read_column(data, names.index(schema.find(path[0])[1].name), spec.type)
            for name in path[1:]:
                if column.null_count < len(column):
                    inside = [field.name for field in column.type] if pa.types.is_struct(column.type) else []
                    position = inside.index(_find(inside, name))
                    column = column.flatten()[position]
            return conform(column, spec, numbers_as_text=slot in self._only_parsed)
        except ColumnError as error:
            raise error.about(_MODEL, [".".join(path)]) from None

    def _read_cell(self, row: Mapping[str, Any], path: Path, slot: int) -> Any:
        """The row's value as training would have read it."""
        spec = self._plan.specs[slot]
        try:
            cell: Any = row
            for name in path:
                if cell is not None:
                    inside = cell if isinstance(cell, Mapping) else {}
                    cell = inside[name if name in inside else _find(list(inside), name)]
            value = conform(from_python([cell], spec.type), spec, numbers_as_text=slot in self._only_parsed)
        except ColumnError as error:
            raise error.about(_MODEL, [".".join(path)]) from None
        return value[0].as_py()


def _find(names: Sequence[Any], name: str) -> str:
    return Schema(Field(str(each)) for each in names).find(name)[1].name


def _parses(node: Node) -> bool:
    return isinstance(node.step.op, Cast) and node.step.op.to != "string"
