"""Running a plan without Spark."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import pyarrow as pa

from sparkops.ops import Op
from sparkops.ops.arrays.buffers import single
from sparkops.ops.arrays.vectors import Vectors
from sparkops.ops.base import RowFunction
from sparkops.ops.errors import ColumnError, subject
from sparkops.ops.types import VECTOR, Spec, element, to_ddl
from sparkops.plan.binding import Node, Plan
from sparkops.plan.describe import describe
from sparkops.plan.kernels import Kernels
from sparkops.plan.schema import Field, Path, Schema
from sparkops.serving import nan_or_null, tables
from sparkops.serving.conform import conform, ready_test
from sparkops.serving.mlflow_logging import log_model
from sparkops.serving.objects import as_mapping, at_path, from_python, spelt_in

Table = TypeVar("Table")
_BATCH_ROWS = 2**17
_MODEL = "Model"


class ServingPlan:
    """An exported model, as `sparkops.load` returns it. Threads can share one."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._outputs = plan.outputs
        self._kernels = Kernels(plan.nodes, list(plan.inputs.values()), list(self._outputs.values()))
        self._inputs = [(path, slot, ready_test(plan.specs[slot])) for path, slot in plan.inputs.items()]
        self._replacing = dict.fromkeys(filter(plan.is_given, self._outputs))
        self._new_names = {name.lower() for name in self._outputs if name not in self._replacing}
        not_cast = {slot for n in plan.nodes if n.step.op.reads_text or not n.step.op.converts for slot in n.args}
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

    def transform(self, data: Table, *, nan_is_null: bool | None = None) -> Table:
        """Add the outputs to an Arrow table or a pandas frame, and return a new one of the same kind.

        `nan_is_null` says what NaN in a float column means. Unset, it is NaN, with a warning where it could be
        pandas' mark for a gap and that would change the result.
        """
        names = tables.column_names(data)
        self._check_free(names)
        schema = Schema(map(Field, names))
        columns, doubtful = {}, []
        for path, slot, _ in self._inputs:
            with _about(path):
                position = names.index(schema.find(path[0])[1].name)
                column = self._conformed(
                    tables.read_column(data, position, path[1:], self._plan.specs[slot].type), slot
                )
            columns[slot] = nan_or_null.nan_as_null(column) if nan_is_null else column
            if nan_is_null is None and nan_or_null.holds_nan(column) and tables.marks_gaps_with_nan(data, position):
                doubtful.append((path, slot))
        results = self._run_doubting_nan(columns, doubtful)
        return tables.with_columns(data, dict(zip(self._outputs, results, strict=True)), self._plan.key)

    def transform_row(self, row: Mapping[str, Any], *, nan_is_null: bool = False) -> dict[str, Any]:
        """Add the outputs to one row, a dict or a pyspark Row, and return a new dict."""
        row = as_mapping(row)
        if not isinstance(row, Mapping):
            raise TypeError(f"transform_row takes a dict, not {type(row).__name__}.")
        result = dict(row)
        if not self._new_names.isdisjoint([str(name).lower() for name in row]):
            self._check_free([str(name) for name in row])
        values: list[Any] = [None] * len(self._plan.specs)
        for path, slot, ready in self._inputs:
            value = row.get(path[0], NotImplemented) if len(path) == 1 else NotImplemented
            is_ready = value is None or (ready(value) and not (nan_is_null and value != value))
            values[slot] = value if is_ready else self._read_cell(row, path, slot, nan_is_null)
        for node, function in self._row_functions:
            try:
                values[node.slot] = function(*map(values.__getitem__, node.args))
            except ColumnError as error:
                raise error.about(node.step.stage, node.step.inputs) from None
        for name in self._replacing:
            if name not in row:  # The column that it replaces is spelt otherwise.
                old = spelt_in(list(result), name)
                result = {name if key == old else key: value for key, value in result.items()}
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
        return log_model(self._plan, name, **options)

    @cached_property
    def _row_functions(self) -> list[tuple[Node, RowFunction]]:
        return [(node, _row_function(node.step.op, self._plan.sources(node))) for node in self._plan.nodes]

    def _check_free(self, names: Sequence[str]) -> None:
        added = {self._plan.key(name) for name in self._outputs if name not in self._replacing}
        for name in names:
            if self._plan.key(name) in added:
                raise ColumnError("already exists, and the model would add it. Drop it first.").about(_MODEL, [name])

    def _conformed(self, column: pa.Array, slot: int) -> pa.Array:
        return conform(column, self._plan.specs[slot], numbers_as_text=slot in self._only_parsed)

    def _read_cell(self, row: Mapping[str, Any], path: Path, slot: int, nan_is_null: bool) -> Any:
        """The row's value as training would have read it."""
        with _about(path):
            value = self._conformed(from_python([at_path(row, path)], self._plan.specs[slot].type), slot)
        return (nan_or_null.nan_as_null(value) if nan_is_null else value)[0].as_py()

    def _run(self, by_slot: dict[int, pa.Array]) -> list[pa.ChunkedArray]:
        columns = list(by_slot.values())
        starts = range(0, len(columns[0]) if columns else 0, _BATCH_ROWS)
        parts = list(self._kernels.run([column[at : at + _BATCH_ROWS] for column in columns] for at in starts))
        return [
            pa.chunked_array([part[at] for part in parts], self._plan.specs[slot].type)
            for at, slot in enumerate(self._outputs.values())
        ]

    def _run_doubting_nan(
        self, columns: dict[int, pa.Array], doubtful: list[tuple[Path, int]]
    ) -> list[pa.ChunkedArray]:
        """Read NaN as NaN, and speak up if null in its place would give something else."""
        telling = {
            slot: ".".join(path)
            for path, slot in doubtful
            if not all(
                nan_or_null.is_indifferent(node, columns[slot]) for node in self._plan.nodes if slot in node.args
            )
        }
        if not telling:
            return self._run(columns)
        complaint = f"{subject(_MODEL, list(telling.values()))} holds NaN, and null would give another result."
        try:
            results = self._run(columns)
        except ValueError as error:
            raise ValueError(f"{error} {nan_or_null.ADVICE}") from None
        with_null = columns | {slot: nan_or_null.nan_as_null(columns[slot]) for slot in telling}
        if not nan_or_null.gives(results, lambda: self._run(with_null)):
            warnings.warn(f"{complaint} {nan_or_null.ADVICE}", stacklevel=3)
        return results


@contextlib.contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except ColumnError as error:
        raise error.about(_MODEL, [".".join(path)]) from None


def _as_column(cell: Any, spec: Spec) -> pa.Array:
    if pa.types.is_timestamp(element(spec.type)):  # It may have no zone.
        return conform(pa.array([cell]), spec, numbers_as_text=False)
    return pa.array([cell], spec.type)


def _row_function(op: Op, sources: Sequence[Spec]) -> RowFunction:
    def by_kernel(*cells: Any) -> Any:
        return op.apply(*map(_as_column, cells, sources))[0].as_py()

    return op.on_row(*sources) or by_kernel
