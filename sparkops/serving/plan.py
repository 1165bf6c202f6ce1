"""Running a plan without Spark."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any, Self, TypeVar

from sparkops.drift import comparing
from sparkops.drift.result import Drift
from sparkops.ops.arrays.buffers import Flat, single
from sparkops.ops.base import OfTrainingColumns
from sparkops.ops.errors import ColumnError, listing
from sparkops.ops.types import to_ddl
from sparkops.plan import names
from sparkops.plan.binding import Plan
from sparkops.plan.describe import describe
from sparkops.plan.model_file import model_files, model_from_files
from sparkops.plan.storage import write_file
from sparkops.serving import arrays, tables
from sparkops.serving.inputs import LoadOptions
from sparkops.serving.mlflow_logging import log_model
from sparkops.serving.onnx.feed import feed_of
from sparkops.serving.onnx.layout import to_score
from sparkops.serving.runners import Runners
from sparkops.serving.warm_up import warm_up
from sparkops.stats.agenda import in_memory

Table = TypeVar("Table")


class ServingPlan:
    """An exported model, as `sparkops.load` returns it. Threads can share one.

    >>> from sparkops.ml import Assemble, FeaturePipeline, OneHot, Vocabulary, export
    >>> people = spark.createDataFrame([(17, "Oslo"), (39, "Rome"), (71, "Rome")], "age int, city string")
    >>> stages = [
    ...     Vocabulary(inputCol="city", outputCol="city_id"),
    ...     OneHot(inputCol="city_id", outputCol="hot"),
    ...     Assemble(inputCols=["hot", "age"], outputCol="features"),
    ... ]
    >>> export(FeaturePipeline(stages=stages).fit(people), "out/cities", outputs=["city_id", "features"])
    >>> plan = sparkops.load("out/cities")
    >>> plan.sizes, plan.labels("city_id")
    ({'city_id': 4, 'features': 5}, [None, None, 'Rome', 'Oslo'])
    >>> plan.feature_names("features")
    ['city=<null>', 'city=<unseen>', 'city=Rome', 'city=Oslo', 'age']
    >>> plan.to_numpy(plan.transform([{"age": 30, "city": "Oslo"}]))["features"].tolist()
    [[0.0, 0.0, 0.0, 1.0, 30.0]]
    """

    def __init__(self, model: Plan | Mapping[str, bytes], time_zone: str | None = None, missing: str = "error") -> None:
        plan = model if isinstance(model, Plan) else model_from_files(model)
        self._plan, self._options = plan, LoadOptions(time_zone, missing)
        self._runners = Runners(plan, self._options)
        warm_up(plan, self.transform_row)

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that the plan reads, with their Spark SQL types."""
        return {".".join(path): to_ddl(self._plan.specs[slot].type) for path, slot in self._plan.inputs.items()}

    @property
    def optional_inputs(self) -> list[str]:
        """The inputs that rows to score leave out: a TargetEncode's label and foldCols, and what makes only those."""
        return [".".join(path) for path in self._plan.optional_inputs()]

    @property
    def outputs(self) -> dict[str, str]:
        """The columns that the plan adds or replaces, with their Spark SQL types."""
        return {name: to_ddl(self._plan.specs[slot].type) for name, slot in self._plan.outputs.items()}

    @property
    def sizes(self) -> dict[str, int]:
        """For each output that holds ids, how many there are, and for any other of known length, that length."""
        specs = ((name, self._plan.specs[slot]) for name, slot in self._plan.outputs.items())
        return {name: size for name, spec in specs if (size := spec.ids or spec.size)}

    def labels(self, column: str) -> list[Any]:
        """The value that each id of a column stands for, and None for the null and unseen ids."""
        return names.labels(self._plan, column)

    def feature_names(self, column: str) -> list[str]:
        """A unique name for each position of a Vector or a padded array, as `featureNames` gives on Spark."""
        return names.feature_names(self._plan, column)

    def __str__(self) -> str:
        return describe(self._plan)

    def __repr__(self) -> str:
        return f"ServingPlan(inputs=[{listing(self.inputs, 4)}], outputs=[{listing(self.outputs, 4)}])"

    def __reduce__(self) -> tuple[Any, ...]:
        """As the exported model's files, which every later release reads and which hold no code."""
        return ServingPlan, (model_files(self._plan), *astuple(self._options))

    def __deepcopy__(self, memo: object) -> Self:
        """It never changes, and scikit-learn copies it for each fold."""
        return self

    def transform(self, data: Table, *, nan_is_null: bool | None = None) -> Table:
        """Add the outputs to an Arrow table, a pandas frame or a list of dicts, and return a new one of that kind.

        `nan_is_null` says what NaN in a float column means. Unset, it is null in a pandas column that NumPy holds,
        and NaN anywhere else.
        """
        if isinstance(data, list):
            return self._runners.run_rows(data, bool(nan_is_null))  # type: ignore[return-value]
        frames = self._runners.for_table(data)
        frames.inputs.check_free(tables.column_names(data))
        return tables.with_columns(data, frames.outputs(data, nan_is_null), self._plan.key)

    def transform_row(self, row: Mapping[str, Any], *, nan_is_null: bool = False) -> dict[str, Any]:
        """Add the outputs to one row, a dict or a pyspark Row, and return a new dict."""
        return self._runners.run_row(row, nan_is_null)

    def compare(self, data: Any, *, nan_is_null: bool | None = None) -> Drift:
        """How an Arrow table, a pandas frame or a list of dicts differs from the baseline, by Spark's figures.

        An input's NaN counts as null. The steps read it as `transform` does.
        """
        frames = self._runners.for_table(data)
        batches = functools.partial(frames.run, data, nan_is_null)
        return comparing.compare(self._plan, frames.inputs.plan, in_memory(batches, data))

    def to_numpy(self, result: Any, columns: Sequence[str] | None = None) -> dict[str, Flat]:
        """Columns of what `transform` returned, all the outputs by default, as new arrays with a row for each row.

        A Vector is made dense. A null, a ragged column or text is an error.
        """
        found = {}
        for name in [columns] if isinstance(columns, str) else self.outputs if columns is None else columns:
            spec = self._plan.spec_of(name)
            try:
                found[name] = arrays.to_ndarray(tables.column_named(result, name, spec), spec.size if spec else None)
            except ColumnError as error:
                raise error.about("to_numpy", [name]) from None
        return found

    @staticmethod
    def to_csr(vectors: Any) -> Any:
        """A Vector column from `transform` or `toPandas`, or a list of Vectors, as a SciPy CSR matrix."""
        try:
            return arrays.to_csr(tables.as_vectors(vectors))
        except ColumnError as error:
            raise ValueError(f"to_csr: the column {error}") from None

    def to_sklearn(self, column: str, *, sparse: bool | None = None, nan_is_null: bool | None = None) -> Any:
        """A fitted scikit-learn transformer that gives one output as a matrix, and runs only the steps that it needs.

        The matrix is SciPy's CSR where the column can hold sparse Vectors, and otherwise a NumPy array, unless `sparse`
        says which.
        """
        try:
            from sparkops.serving.scikit import PlanTransformer
        except ImportError as error:
            raise ImportError("to_sklearn needs scikit-learn: pip install scikit-learn.") from error
        own = self._plan.only_outputs([column], "to_sklearn")
        return PlanTransformer(
            ServingPlan(own, *astuple(self._options)), *own.outputs, sparse=sparse, nan_is_null=nan_is_null
        )

    def to_onnx(self, path: str | os.PathLike[str], then: Any = None, *, sparse: bool | None = None) -> None:
        """Write the plan as one ONNX file, for services in other languages. It needs the `onnx` extra.

        A step that ONNX cannot do exactly is refused by name.

        Args:
            path: The file: a local path, `dbfs:/...`, or a URI that `pyarrow.fs` knows. One that is there is replaced.
            then: An ONNX classifier or its path, which is fed the plan's one output and gives the file's outputs.
            sparse: Whether an XGBoost classifier was trained on a sparse matrix, where its trees do not show that.
        """
        try:
            from sparkops.serving.onnx.conversion import onnx_model
        except ImportError as error:
            raise ImportError("to_onnx needs the onnx extra: install sparkops[onnx].") from error
        try:
            model = onnx_model(self._scoring, then, sparse)
        except ValueError as error:
            raise ValueError(f"to_onnx: {error}") from None
        write_file(path, model.SerializeToString(), "to_onnx:", "model.onnx")

    def onnx_inputs(self, rows: Any, *, nan_is_null: bool | None = None) -> dict[str, Flat]:
        """An Arrow table, a pandas frame or a list of dicts, read as `transform` reads it, as the graph's inputs."""
        return feed_of(self._scoring, self._runners.for_table(rows), rows, nan_is_null)

    @functools.cached_property
    def _scoring(self) -> Plan:
        return to_score(self._plan)

    def log_to_mlflow(self, name: str = "features", **options: Any) -> Any:
        """Log the plan as a pyfunc model, with its signature and what `load` was given. `options` go to MLflow."""
        return log_model(self._plan, self._options, name, options)

    def _require_labels(self, data: Any, nan_is_null: bool | None) -> None:
        """Of rows to train on. One without its label would get means that hold that label."""
        if leaking := [node.step for node in self._plan.nodes if node.step.op.leaks_labels]:
            raise ValueError(
                f"to_sklearn: the model has no folds for its {leaking[0].stage}, so each row would see its own label. "
                "Fit the pipeline and export it again, or train on Spark's transformTraining."
            )
        for node in self._plan.nodes:
            if isinstance(node.step.op, OfTrainingColumns):
                frames = self._runners.for_table(data)
                folds = frames.run(data, nan_is_null, [frames.inputs.plan.slots_for(self._plan)[node.slot]])
                if count := sum(batch[0].null_count for batch in folds):
                    raise ValueError(
                        f'to_sklearn: {count:,} of the rows to fit on lack the label "{node.step.inputs[0]}". '
                        f"{node.step.stage} would give them means of all the training rows, which hold their own "
                        f"labels. Keep {listing(self.optional_inputs)} in X, and drop the rows that have no label."
                    )

    def _matrix(self, data: Any, column: str, sparse: bool | None, nan_is_null: bool | None) -> Any:
        spec = self._plan.specs[self._plan.written(column, "to_sklearn").slot]
        if isinstance(data, list):
            rows = self._runners.run_rows(data, bool(nan_is_null), overwrite=True)
            if len(rows) == 1 and (matrix := arrays.one_row_matrix(rows[0].get(column), spec, sparse)) is not None:
                return matrix
            cells = tables.column_named(rows, column, spec)
        else:
            cells = single(self._runners.for_table(data).outputs(data, nan_is_null)[column])
        try:
            return arrays.to_matrix(cells, spec, sparse)
        except ColumnError as error:
            raise error.about("to_sklearn", [column]) from None
